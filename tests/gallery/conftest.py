import uuid
from functools import cache

import psycopg
import pytest

import limbal
from benchmarks.degradations import add_noise, rotate_image
from benchmarks.gallery.synthetic import generate_sheet
from benchmarks.images import encode_image
from limbal.gallery.registry import Registry
from limbal.gallery.values import EyeFrames
from tests.commands.conftest import run_command  # noqa: F401
from tests.support.eyes import load_eye
from tests.support.postgresql import INITDB, run_postgresql
from tests.support.services import start_service

ALLOWED_ORIGIN = "https://allowed.example"
SEGMENTER = limbal.Segmenter()
# The left and the right eye of two subjects, and an eye of neither.
FIRST_EYES, SECOND_EYES, UNKNOWN_EYE = ("subject_1", "subject_3"), ("subject_5", "subject_9"), "grey"


@cache
def capture_eye(name, capture=0):
    """A JPEG file. Each `capture` has its own rotation and noise."""
    return encode_image(add_noise(rotate_image(load_eye(name).image, 3 * capture), seed=capture), "JPEG", quality=95)


def capture_eyes(names, capture=0):
    return {side: capture_eye(name, capture) for side, name in zip(("left", "right"), names, strict=True)}


@cache
def encode_noise(seed, noise=0.0, shift=0):
    return SEGMENTER.pipeline.iris_encoder.encode_sheet(generate_sheet(seed, noise, shift))


def build_frames(eye, seed):
    return EyeFrames(eye, 80, [generate_sheet(seed).to_bytes()], [encode_noise(seed)])


def add_noise_subject(registry, seed, subject_id=None):
    """The subject's left iris has the texture `seed`, and its right iris `seed` + 1000."""
    eyes = [build_frames("left", seed), build_frames("right", seed + 1000)]
    return registry.add_subject(subject_id or f"S-{seed}", eyes, [frames.templates[0] for frames in eyes])


def find_ids(registry, *probes):
    return [candidate.subject_id for candidate in registry.search_subjects(probes).candidates]


@pytest.fixture(scope="session")
def postgresql_url():
    if not INITDB:
        pytest.skip("PostgreSQL is not installed")
    with run_postgresql() as url:
        yield url


def create_location(request, directory):
    """An empty gallery of the backend `request.param`."""
    if request.param == "sqlite":
        return str(directory / "subjects.db")
    url, schema = request.getfixturevalue("postgresql_url"), f"gallery_{uuid.uuid4().hex}"
    with psycopg.connect(url) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    return f"{url}?options=-csearch_path%3D{schema}"


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    return create_location(request, tmp_path)


@pytest.fixture
def open_registry():
    registries = []

    def open_location(location, encoder=None):
        registries.append(Registry(str(location), lambda: encoder or SEGMENTER.pipeline.iris_encoder))
        return registries[-1]

    yield open_location
    for registry in registries:
        registry.close()


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def gallery_service(request, tmp_path_factory):
    location = create_location(request, tmp_path_factory.mktemp("service"))
    with start_service(gallery=location, cors_origins=ALLOWED_ORIGIN) as started:
        started.location = location
        yield started


@pytest.fixture
def served(gallery_service):
    """A service whose gallery is empty."""
    for subject in gallery_service.http.get("/v1/subjects").json()["subjects"]:
        gallery_service.http.delete(f"/v1/subjects/{subject['subject_id']}")
    return gallery_service
