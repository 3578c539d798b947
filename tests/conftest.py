import httpx
import pytest
from hypothesis import settings

from benchmarks.images import encode_image
from benchmarks.servers import Service
from tests.support.eyes import load_eye

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def eye():
    return load_eye("grey")


@pytest.fixture(scope="session")
def colour_eye():
    return load_eye("colour")


@pytest.fixture(scope="session")
def png(eye):
    return encode_image(eye.image)


@pytest.fixture(scope="session")
def service():
    with Service(workers=2) as running:
        yield running


@pytest.fixture(scope="session")
def http(service):
    with httpx.Client(base_url=service.url, timeout=60, trust_env=False) as client:
        yield client
