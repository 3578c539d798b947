from collections import Counter

import cv2
import numpy as np
import pytest

from benchmarks.images import encode_image
from limbal.geometry import Circle
from limbal.inference.manifest import get_bundled_models_directory
from tests.support.eyes import load_eye
from tests.support.files import write_labelled_directory
from training.data.extraction import Annotation, extract_samples
from training.data.pseudo_labels import PseudoLabeler
from training.data.real_sources import prepare_real_source
from training.data.sampler import CATEGORIES, DatasetSampler
from training.data.samples import Eye, EyeState
from training.data.synthetic_sources import prepare_synthetic_sources
from training.recipes.schema import Source


@pytest.fixture(scope="module")
def labeler():
    return PseudoLabeler(get_bundled_models_directory())


def test_cache_is_keyed_by_content(tmp_path):
    source = Source(directory=write_labelled_directory(tmp_path / "eyes", 1))

    def prepare_directory():
        return prepare_real_source(tmp_path / "cache", source, "ring", None, 0).directory

    original = prepare_directory()
    assert prepare_directory() == original
    (tmp_path / "eyes/images/0.png").write_bytes(encode_image(load_eye("subject_1").image // 2))
    assert prepare_directory() != original


def test_unlabelled_image_is_used_only_with_a_teacher(tmp_path):
    source = Source(directory=write_labelled_directory(tmp_path / "eyes", 2))
    (tmp_path / "eyes/labels/1.png").unlink()
    for teacher, expected_count in ((None, 1), (get_bundled_models_directory(), 2)):
        assert len(prepare_real_source(tmp_path, source, "ring", teacher, 0).list_samples("iris")) == expected_count


def test_sampler_follows_the_synthetic_fraction(tmp_path, rng):
    source = Source(directory=write_labelled_directory(tmp_path / "eyes", 1))
    sources = [prepare_real_source(tmp_path, source, "ring", None, 0), *prepare_synthetic_sources(tmp_path, 2, [0], 0)]
    sampler = DatasetSampler(sources, dict.fromkeys(CATEGORIES, 0.2))
    counts = Counter(sampler.draw_sample(rng, "iris").limbus.r > 100 for _ in range(300))
    assert counts[True] / 300 == pytest.approx(0.8, abs=0.07)
    assert len(sampler.draw_sample(rng, "face").eyes) == 2


def test_close_up_is_model_labelled(labeler, eye):
    (iris,) = labeler.annotate_close_up(eye.image).irises
    assert iris.limbus.compute_max_distance(eye.limbus.circle) < 6
    assert labeler.annotate_close_up(np.full((200, 200), 90, np.uint8)) is None


def test_face_needs_two_irises_at_a_plausible_distance(labeler, eye):
    def join_eyes(padding):
        half = np.pad(eye.image[::4, ::4], ((40, 40), (padding, padding)), "edge")
        return np.hstack([half, half[:, ::-1]])

    assert [iris.limbus.r for iris in labeler.annotate_face(join_eyes(70)).irises] == pytest.approx([27.5] * 2, abs=2)
    assert labeler.annotate_face(join_eyes(0)) is None


def test_dark_spot_below_the_eyes_of_a_face_is_a_negative(rng):
    image = np.full((300, 300), 180, np.uint8)
    cv2.circle(image, (165, 185), 8, 20, cv2.FILLED)
    eyes = [Eye(Circle(x, 100, 10), EyeState.CLOSED) for x in (95, 205)]
    *_, (category, negative) = extract_samples(rng, Annotation(image, other_eyes=eyes, category="face"))
    assert (category, negative.image[round(negative.limbus.y), round(negative.limbus.x)]) == ("negative", 20)


def test_proposal_on_an_iris_is_no_negative(iris, rng):
    limbus = iris.limbus
    proposals = [Circle(limbus.x + 20, limbus.y, 77.0), Circle(40, 40, 33.0)]
    samples = extract_samples(rng, Annotation(iris.image, [iris], hard_negatives=proposals))
    assert [sample.limbus.r for category, sample in samples if category == "negative"] == [33.0]
