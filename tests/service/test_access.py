"""API keys, CORS, and the settings that change what the service offers."""

import pytest

from limbal.schemas.options import SHARED_MODELS
from tests.support.files import assert_problem
from tests.support.services import format_post, open_connection, read_response, start_service

KEY = {"authorization": "Bearer second"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with start_service(
        api_keys="first, second",
        cors_origins="http://a.test",
        methods="unsupervised",
        models_dir=tmp_path_factory.mktemp("empty"),
        quality_profile="iso",
        quality__iris_radius=200,
    ) as running:
        yield running


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer firs", "Basic first", "first"])
def test_a_wrong_key_is_refused_before_the_body_is_read(server, authorization):
    request = format_post("/v1/enroll", b"", f"Authorization: {authorization}", length=5000)
    with open_connection(server.service.port, request) as connection:
        assert_problem(read_response(connection), 401, "unauthorized")


def test_keys_protect_the_api_and_the_metrics_only(server):
    paths = ("/metrics", "/v1/info", "/%761/info", "/healthz", "/", "/openapi.json")
    assert [server.http.get(path).status_code for path in paths] == [401, 401, 401, 200, 200, 200]
    assert server.http.get("/metrics", headers=KEY).status_code == 200
    assert server.http.get("/openapi.json").json()["paths"]["/v1/enroll"]["post"]["security"] == [{"key": []}]
    assert "second" not in server.service.log


@pytest.mark.parametrize(("origin", "status"), [("http://a.test", 200), ("http://b.test", 400)])
def test_a_preflight_succeeds_for_listed_origins(server, origin, status):
    response = server.http.options("/v1/iso", headers={"origin": origin, "access-control-request-method": "POST"})
    assert response.status_code == status
    assert response.headers.get("access-control-allow-origin") == (origin if status == 200 else None)


def test_cors_exposes_the_verdict_and_the_file_name(server, png):
    response = server.http.post("/v1/iso?method=unsupervised", content=png, headers=KEY | {"origin": "http://a.test"})
    exposed_names = response.headers["access-control-expose-headers"].split(", ")
    for name in ("Limbal-Quality-Acceptable", "Limbal-Quality-Score", "Content-Disposition", "X-Request-ID"):
        assert name in exposed_names
        assert name in response.headers


def test_cors_is_off_by_default(http):
    assert "access-control-allow-origin" not in http.get("/healthz", headers={"origin": "http://a.test"}).headers


def test_the_unsupervised_method_serves_without_model_files(server, png):
    response = server.http.post("/v1/mask", files={"image": png}, data={"method": "unsupervised"}, headers=KEY)
    assert response.status_code == 200
    assert_problem(
        server.http.post("/v1/mask", content=png, headers=KEY), 422, "invalid_parameter", "only unsupervised"
    )
    info = server.http.get("/v1/info", headers=KEY).json()
    assert (info["weights"], set(info["models"])) == (None, set(SHARED_MODELS))


@pytest.mark.parametrize(("query", "expected_profile"), [("", "iso"), ("&profile=recognition", "recognition")])
def test_the_configured_profile_and_limits_apply(server, png, query, expected_profile):
    quality = server.http.post(f"/v1/segment?method=unsupervised{query}", content=png, headers=KEY).json()["quality"]
    assert (quality["profile"], quality["measures"]["iris_radius"]["minimum"]) == (expected_profile, 200)
    info = server.http.get("/v1/info", headers=KEY).json()
    assert (info["quality_profile"], info["quality_thresholds"]["iris_radius"]) == ("iso", 200)
