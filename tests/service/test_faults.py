"""Real processes that die, hang, overload and shut down."""

import fcntl
import shutil
import subprocess
import sys

import psutil
import pytest

from benchmarks.images import encode_image
from benchmarks.servers import LIMBAL_COMMAND, HttpConnection, encode_form, find_free_port
from limbal.inference.manifest import get_bundled_models_directory
from tests.support.eyes import load_eye
from tests.support.files import assert_problem, wait_until
from tests.support.services import format_post, open_connection, start_service

OK_IMAGES = 'images_total{method="fast",outcome="ok"}'


@pytest.fixture(scope="module")
def models_directory(tmp_path_factory):
    return shutil.copytree(get_bundled_models_directory(), tmp_path_factory.mktemp("faults") / "models")


@pytest.fixture(scope="module")
def server(models_directory):
    with start_service(queue_size=2, models_dir=models_directory) as running:
        yield running


def test_a_dead_worker_fails_only_its_request_and_its_replacement_loads_the_same_models(server, models_directory, png):
    expected_version = server.http.post("/v1/segment", content=png).json()["model_version"]
    shutil.rmtree(models_directory)
    worker, running = server.stall_worker(png)
    waiting = server.submit_post("/v1/segment", content=png)
    wait_until(lambda: server.read_metric("queue_depth") == 1)
    worker.kill()
    assert_problem(running.result(), 500, "worker_crashed")
    assert waiting.result().json()["model_version"] == expected_version
    server.service.workers[0].kill()
    wait_until(lambda: server.read_metric("worker_restarts_total") == 2)
    assert server.http.post("/v1/segment", content=png).status_code == 200


def test_an_enrollment_fails_if_a_worker_dies_on_one_of_its_parts(server, png):
    files = [("left", encode_image(load_eye("subject_1").image)), ("left", png)]
    (worker,) = server.service.workers
    worker.suspend()
    enrollment = server.submit_post("/v1/enroll?eyes=left", files=files)
    wait_until(lambda: server.read_metric("bytes_in_flight") > sum(len(file) for _, file in files))
    waiting = server.submit_post("/v1/mask", content=png)
    wait_until(lambda: server.read_metric("queue_depth") == 1)
    worker.kill()
    assert_problem(enrollment.result(), 500, "worker_crashed")
    assert waiting.result().status_code == 200
    retried = server.http.post("/v1/enroll?eyes=left", files=files).json()
    assert [problem["code"] for problem in retried["problems"]] == ["frames_differ"]


def test_bursts_queue_one_frame_for_each_worker_and_a_full_queue_is_refused(server, png):
    worker, single = server.stall_worker(png)
    batch, enrollment = (server.submit_post(f"/v1/{path}", files=[("image", png)] * 5) for path in ("batch", "enroll"))
    wait_until(lambda: server.read_metric("bytes_in_flight") > 11 * len(png))
    assert server.read_metric("queue_depth") == 1
    refused = server.http.post("/v1/segment", content=png)
    assert_problem(refused, 503, "overloaded")
    assert (refused.headers["retry-after"], server.http.get("/healthz").status_code) == ("1", 200)
    worker.resume()
    assert (len(batch.result().json()["results"]), len(enrollment.result().json()["frames"])) == (5, 5)
    assert single.result().status_code == 200


@pytest.mark.parametrize(("route", "file_count"), [("segment", 1), ("batch", 10), ("enroll", 10)])
def test_the_queued_jobs_of_a_disconnected_client_never_run(server, png, route, file_count):
    initial_count, (worker, running) = server.read_metric(OK_IMAGES), server.stall_worker(png)
    body, content_type = encode_form([("image", png)] * file_count)
    with open_connection(server.service.port, format_post(f"/v1/{route}", body, f"Content-Type: {content_type}")):
        wait_until(lambda: server.read_metric("queue_depth") == 1)
    wait_until(lambda: server.read_metric("queue_depth") == 0 and server.read_metric("bytes_in_flight") == len(png))
    worker.resume()
    assert running.result().status_code == server.http.post("/v1/mask", content=png).status_code == 200
    assert (server.read_metric(OK_IMAGES), server.service.workers) == (initial_count + 2, [worker])
    assert server.read_metric(f'requests_total{{route="/v1/{route}",status="499"}}') == 1


def test_the_result_of_a_disconnected_client_reaches_no_other(server, png, two_eye_png):
    (worker,) = server.service.workers
    worker.suspend()
    with open_connection(server.service.port, format_post("/v1/segment", two_eye_png)):
        wait_until(lambda: server.read_metric("bytes_in_flight") == len(two_eye_png))
    waiting = server.submit_post("/v1/segment", content=png)
    wait_until(lambda: server.read_metric("bytes_in_flight") == len(png))
    worker.resume()
    assert (waiting.result().json()["image"]["width"], server.service.workers) == (640, [worker])


def test_a_hung_worker_is_killed_at_the_deadline_and_no_worker_outlives_the_parent(png):
    def has_exited(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    with start_service(deadline_seconds=1.5) as server:
        worker, hung = server.stall_worker(png)
        assert_problem(hung.result(), 504, "deadline_exceeded")
        wait_until(lambda: not worker.is_running() and server.http.get("/readyz").is_success)
        assert server.http.post("/v1/segment", content=png).status_code == 200
        (replacement,) = server.service.workers
        server.service.process.kill()
        wait_until(lambda: has_exited(replacement))


def test_sigterm_finishes_running_requests_and_ends_the_rest_with_a_problem(png):
    with start_service(drain_seconds=3) as server:
        worker, running = server.stall_worker(png)
        with open_connection(server.service.port, format_post("/v1/mask", b"abc", length=99)) as unfinished:
            wait_until(lambda: server.read_metric("bytes_in_flight") == len(png) + 3)
            server.service.process.terminate()
            worker.terminate()
            wait_until(lambda: "Waiting for connections" in server.service.log)
            worker.resume()
            assert (running.result().status_code, running.result().headers["connection"]) == (200, "close")
            response = unfinished.makefile("rb").read()
        assert response.startswith(b"HTTP/1.1 503")
        assert b'"code":"overloaded"' in response
        assert (server.service.process.wait(30), worker.is_running()) == (0, False)


@pytest.mark.skipif(sys.platform != "linux", reason="resizes a pipe")
@pytest.mark.parametrize("redirection", ["", "<&- >&- 2>&-"], ids=["full, then broken", "closed"])
def test_the_service_does_not_depend_on_standard_error(png, redirection):
    port = find_free_port()
    script = f'export LIMBAL_METHODS=fast; exec "$@" serve --workers 1 --port {port} {redirection}'
    with subprocess.Popen(["sh", "-c", script, "sh", *LIMBAL_COMMAND], stderr=subprocess.PIPE) as process:
        try:
            fcntl.fcntl(process.stderr, fcntl.F_SETPIPE_SZ, 4096)
            connection = HttpConnection(port, timeout=10)
            wait_until(lambda: connection.request("/readyz")[0] == 200)
            assert {connection.request("/v1/info")[0] for _ in range(500)} == {200}
            assert connection.request("/v1/mask", png)[0] == 200
            process.stderr.close()
            assert {connection.request("/v1/mask", png)[0] for _ in range(20)} == {200}
        finally:
            process.terminate()
    assert process.returncode == 0
