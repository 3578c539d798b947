"""The counts of verdicts and enrollments, and the log lines, by the name of the API key."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.degradations import scale_image
from benchmarks.images import encode_image
from limbal.errors import ConfigurationError
from limbal.settings import load_settings
from tests.support.files import wait_until
from tests.support.services import start_service

KEYS = {"north": "first-secret", "south": "second-secret"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with start_service(
        api_keys=",".join(KEYS.values()),
        api_key_names=",".join(KEYS),
        quality__iris_radius=90,
        gallery=str(tmp_path_factory.mktemp("gallery") / "subjects.db"),
    ) as running:
        yield running


def build_headers(key_name):
    return {"authorization": f"Bearer {KEYS[key_name]}"}


def read_counts(server, key_name):
    families = text_string_to_metric_families(server.http.get("/metrics", headers=build_headers("north")).text)
    return {
        (family.name.removeprefix("limbal_"), sample.labels.get("code") or sample.labels["outcome"]): sample.value
        for family in families
        for sample in family.samples
        if sample.labels.get("key_name") == key_name and sample.name.endswith("_total")
    }


def test_each_verdict_and_enrollment_is_counted_once_under_its_key(server, eye, png):
    small = encode_image(scale_image(eye.image, 0.7))
    for key_name, path, files in (
        ("north", "/v1/segment", [("image", png)]),
        ("north", "/v1/batch", [("image", png), ("image", small)]),
        ("north", "/v1/compare", [("reference", png), ("probe", small)]),
        ("south", "/v1/enroll?eyes=left", [("left", small)]),
        ("south", "/v1/subjects/one?eyes=left", [("left", png)]),
        ("south", "/v1/subjects/two?eyes=left", [("left", png)]),
    ):
        assert server.http.post(path, files=files, headers=build_headers(key_name)).is_success
    refused = server.http.post("/v1/iso?profile=mosip-authentication", content=small, headers=build_headers("north"))
    assert refused.json()["code"] == "quality_too_low"
    assert read_counts(server, "north") == {
        ("verdicts", "accepted"): 3,
        ("verdicts", "rejected"): 3,
        ("advice", "move_closer"): 3,
    }
    assert read_counts(server, "south") == {
        ("verdicts", "accepted"): 2,
        ("verdicts", "rejected"): 1,
        ("advice", "move_closer"): 1,
        ("enrollments", "accepted"): 1,
        ("enrollments", "rejected"): 2,
        ("enrollment_problems", "quality_too_low"): 1,
        ("enrollment_problems", "duplicate_subject"): 1,
    }


def test_a_log_line_has_the_name_of_a_valid_key_and_never_the_key(server):
    server.http.get("/v1/info", headers={"x-request-id": "anonymous"})
    server.http.get("/v1/info", headers=build_headers("south") | {"x-request-id": "named"})
    wait_until(lambda: '"named"' in server.service.log)
    lines = {line.get("request_id"): line for line in map(json.loads, server.service.log.splitlines())}
    assert (lines["named"]["key_name"], "key_name" in lines["anonymous"]) == ("south", False)
    assert "secret" not in server.service.log


@pytest.mark.parametrize("names", ["north", "north,second-secret"])
def test_the_names_must_be_one_for_each_key_and_not_keys(names):
    with pytest.raises(ConfigurationError, match="LIMBAL_API_KEY_NAMES"):
        load_settings(api_keys=",".join(KEYS.values()), api_key_names=names)
