"""The OpenAPI document, and a client that is generated from it."""

import importlib
import io
import json
import re
import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from limbal.formats.containers import read_captures
from limbal.schemas.service import Batch, BatchProblem, BatchResult
from tests.support.files import BLANK_PNG

GENERATOR = shutil.which("openapi-python-client")


@pytest.fixture(scope="module")
def document(http):
    return http.get("/openapi.json").json()


@pytest.fixture(scope="module")
def operations(document):
    return {operation["operationId"]: operation for path in document["paths"].values() for operation in path.values()}


def test_every_reference_resolves(document):
    referenced_names = set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(document)))
    assert referenced_names == set(document["components"]["schemas"])


def test_operations_have_readable_ids_and_one_body_type(document, operations):
    assert (len(operations), len(document["paths"])) == (17, 15)
    assert [name for name in operations if not re.fullmatch(r"[a-z]+_[a-z]+", name)] == []
    bodies = [operation["requestBody"]["content"] for operation in operations.values() if "requestBody" in operation]
    assert [list(body) for body in bodies] == [["multipart/form-data"]] * 10


def test_kind_tells_a_batchs_result_from_its_problem(document, http, png):
    entry_schema = document["components"]["schemas"]["Batch"]["properties"]["results"]["items"]
    assert entry_schema["discriminator"]["propertyName"] == "kind"
    response = http.post("/v1/batch", files=[("image", file) for file in (png, BLANK_PNG, b"IIR\0")])
    entries = Batch.model_validate_json(response.content).results
    assert [type(entry) for entry in entries] == [BatchResult, BatchProblem, BatchProblem]


@pytest.mark.skipif(not GENERATOR, reason="openapi-python-client is not installed")
def test_a_generated_client_calls_every_route(service, document, operations, png, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    configuration = {"content_type_overrides": {"image/png": "application/octet-stream"}, "post_hooks": []}
    (tmp_path / "config.json").write_text(json.dumps(configuration))
    options = "--path openapi.json --config config.json --meta none --output-path limbal_api --fail-on-warning"
    subprocess.run([GENERATOR, "generate", *options.split()], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    package, models, types = (importlib.import_module(f"limbal_api{name}") for name in ("", ".models", ".types"))
    client, uncalled_names = package.Client(service.url, httpx_args={"trust_env": False}), set(operations)

    def call_operation(name, **arguments):
        uncalled_names.discard(name)
        return importlib.import_module(f"limbal_api.api.default.{name}").sync(client=client, **arguments)

    def open_file(content=png):
        return types.File(io.BytesIO(content))

    def upload_image(name, **arguments):
        return call_operation(name, body=models.ImageForm(open_file()), **arguments)

    include = [models.IncludeOption.LAYERS, models.IncludeOption.CONTOURS]
    result = upload_image("segment_iris", include=include, mirrored=True)
    assert (len(result.contours.pupil_outline), result.layers_png[:5]) == (64, "iVBOR")
    assert upload_image("segment_irises").irises[0].limbus == result.limbus
    assert {upload_image(name).payload.read(4) for name in ("render_mask", "render_overlay")} == {b"\x89PNG"}
    record = upload_image("build_record", type_=models.TypeOption(7), captured_at=datetime(2020, 2, 3, tzinfo=UTC))
    assert read_captures(record.payload.read())[0].captured_at.year == 2020
    batch = call_operation("segment_batch", body=models.BatchForm([open_file(), open_file(BLANK_PNG)]))
    assert [type(entry) for entry in batch.results] == [models.BatchResult, models.BatchProblem]
    assert call_operation("compare_irises", body=models.CompareForm(open_file(), open_file())).match is True
    assert call_operation("enroll_eyes", body=models.EnrollForm(left=[open_file()])).left.index == 0
    assert call_operation("segment_iris", body=models.ImageForm(open_file(BLANK_PNG))).code == "no_iris"
    assert call_operation("get_info").limits["max_batch_images"] == 64
    assert {call_operation(name).status for name in ("check_liveness", "check_readiness")} == {"ok"}
    assert "limbal_workers" in call_operation("get_metrics")
    gallery_problems = [
        call_operation("add_subject", subject_id="S-17", body=models.SubjectsForm(left=[open_file()])),
        call_operation("identify_subject", body=models.IdentifyForm(left=[open_file()])),
        call_operation("list_subjects", limit=1),
        *(call_operation(name, subject_id="S-17") for name in ("get_subject", "remove_subject")),
    ]
    assert {problem.code for problem in gallery_problems} == {"gallery_disabled"}
    assert uncalled_names == set()
