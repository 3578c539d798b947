import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import limbal
from limbal.errors import ConfigurationError, GalleryDisabled, SubjectExists, SubjectNotFound
from limbal.service.access import check_gallery_exposure
from limbal.settings import load_settings
from tests.gallery.conftest import (
    ALLOWED_ORIGIN,
    FIRST_EYES,
    SECOND_EYES,
    SEGMENTER,
    UNKNOWN_EYE,
    capture_eye,
    capture_eyes,
)
from tests.support.files import BLANK_PNG, assert_problem
from tests.support.services import start_service

METHODS = ("GET", "POST", "DELETE")


def test_without_a_gallery_the_routes_are_disabled(http, service):
    assert http.get("/v1/info").json()["gallery"] is False
    for method, path in (("POST", "identify"), ("GET", "subjects"), *((name, "subjects/S") for name in METHODS)):
        assert_problem(http.request(method, f"/v1/{path}"), 404, "gallery_disabled", "LIMBAL_GALLERY")
    with pytest.raises(GalleryDisabled):
        limbal.Client(service.url).identify(left=BLANK_PNG)


def test_a_subjects_life_through_the_client(served):
    client = limbal.Client(served.service.url)
    assert client.info().gallery
    added = client.add_subject("subject-17", **capture_eyes(FIRST_EYES))
    assert (added.stored, added.accepted, added.candidates, bool(added.left.record)) == (True, True, [], True)
    with pytest.raises(SubjectExists):
        client.add_subject("subject-17", **capture_eyes(SECOND_EYES))
    duplicate = client.add_subject("subject-18", **capture_eyes(FIRST_EYES[::-1], 1))
    assert (duplicate.stored, duplicate.left.record, duplicate.problems[0].code) == (False, None, "duplicate_subject")
    assert client.add_subject("subject-19", **capture_eyes(SECOND_EYES)).stored

    probe = capture_eye(FIRST_EYES[1], 1)
    result = client.identify(images=probe)
    assert (result.candidates[0].subject_id, result.candidates[0].eyes) == ("subject-17", ["right"])
    assert client.identify(right=probe, subject_id="subject-19").candidates == []
    with limbal.Gallery(served.location, SEGMENTER) as gallery:
        assert gallery.identify(images=probe) == result

    first_page = served.http.get("/v1/subjects?limit=1").json()
    last_page = served.http.get("/v1/subjects", params={"limit": 1, "after": first_page["next"]}).json()
    assert (first_page["subject_count"], last_page["next"]) == (2, None)
    assert first_page["subjects"] == [client.get_subject("subject-17").model_dump(mode="json")]
    assert first_page["subjects"][0]["scores"]["left"] == added.left.result.quality.score

    response = served.http.delete("/v1/subjects/subject-17")
    assert (response.status_code, response.content) == (204, b"")
    with pytest.raises(SubjectNotFound):
        client.remove_subject("subject-17")
    assert client.identify(images=probe).candidates == []
    assert [subject.subject_id for subject in client.list_subjects()] == ["subject-19"]
    metrics = served.http.get("/metrics").text
    assert 'route="/v1/subjects/{subject_id}",status="204"' in metrics
    assert "subject-1" not in metrics + served.service.log


@pytest.mark.parametrize(
    ("method", "path", "cause"),
    [
        *((method, "/v1/subjects/-a", "`subject_id`") for method in METHODS),
        ("POST", "/v1/subjects/a%26eyes=left", "`subject_id`"),
        ("POST", "/v1/subjects/a?subject_id=b", "two different values"),
        ("POST", "/v1/identify?subject_id=", "`subject_id`"),
        ("GET", "/v1/subjects?limit=1001", "`limit`"),
        ("GET", f"/v1/subjects?after={10**30}", "`after`"),
        ("GET", "/v1/subjects?page=2", "`page`"),
    ],
)
def test_an_invalid_parameter_is_named(served, method, path, cause):
    assert_problem(served.http.request(method, path), 422, "invalid_parameter", cause)


def test_other_sites_pages_are_refused(served):
    for headers in (
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1", "sec-fetch-site": "same-site"},
        {"sec-fetch-site": "cross-site"},
        {"host": "rebound.example", "origin": "http://rebound.example", "sec-fetch-site": "same-origin"},
    ):
        for method, path in (("GET", "/v1/subjects"), ("POST", "/v1/subjects/a"), ("POST", "/v1/identify")):
            assert_problem(served.http.request(method, path, headers=headers), 403, "forbidden")
    for headers in (
        {"origin": served.service.url},
        {"origin": ALLOWED_ORIGIN, "sec-fetch-site": "cross-site"},
        {"host": "localhost:8000", "sec-fetch-site": "same-origin"},
        {"host": "[::1]"},
    ):
        assert served.http.get("/v1/subjects", headers=headers).status_code == 200
    assert served.http.get("/", headers={"sec-fetch-site": "cross-site"}).status_code == 200  # a link to the page


@pytest.mark.parametrize("setting", [{"host": "0.0.0.0"}, {"host": "::"}, {"host": "name"}, {"cors_origins": ["*"]}])
def test_an_exposed_gallery_needs_api_keys(setting):
    with pytest.raises(ConfigurationError, match="LIMBAL_API_KEYS"):
        check_gallery_exposure(load_settings(gallery="subjects.db", **setting))
    check_gallery_exposure(load_settings(gallery="subjects.db", api_keys=["key"], **setting))
    check_gallery_exposure(load_settings(**setting))


def test_two_replicas_store_a_person_once_and_sigkill_loses_nothing(served):
    with start_service(gallery=served.location) as replica:
        clients = [limbal.Client(target.service.url) for target in (served, replica)]
        with ThreadPoolExecutor(4) as threads:
            futures = [
                threads.submit(clients[number % 2].add_subject, f"S-{number}", **capture_eyes(FIRST_EYES, number))
                for number in range(4)
            ]
        assert sum(future.result().stored for future in futures) == 1
        assert clients[1].add_subject("last", **capture_eyes(SECOND_EYES)).stored
        for process in replica.service.processes:
            process.kill()
    assert clients[0].identify(left=capture_eye(SECOND_EYES[0], 1)).candidates[0].subject_id == "last"
    assert len(list(clients[0].list_subjects())) == 2


def test_single_images_do_not_wait_for_the_gallerys_worker_and_it_is_replaced(served):
    client = limbal.Client(served.service.url)
    client.add_subject("S", **capture_eyes(FIRST_EYES))
    gallery_worker = max(served.service.workers, key=lambda worker: worker.pid)
    gallery_worker.suspend()
    listing = served.threads.submit(served.http.get, "/v1/subjects")
    assert client.segment(capture_eye(UNKNOWN_EYE)).quality.acceptable
    assert not listing.done()
    gallery_worker.kill()
    assert listing.result().status_code in (200, 500)
    assert client.identify(left=capture_eye(FIRST_EYES[0], 1)).candidates[0].subject_id == "S"


def test_the_parent_process_imports_no_array_or_database_library():
    code = "import sys, limbal.service.server; print({'numpy', 'sqlalchemy', 'psycopg'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
