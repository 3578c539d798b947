import math

import numpy as np
import pytest

from training.synthetic.faces import render_random_face


@pytest.fixture(scope="module")
def faces():
    return [render_random_face(np.random.default_rng(seed)) for seed in range(30)]


def test_eyes_are_ordered_and_inside_the_image(faces):
    for face in faces:
        left, right = (eye.limbus for eye in face.eyes)
        height, width = face.image.shape[:2]
        assert left.major < left.x < right.x < width - right.major
        assert 0 < min(left.y, right.y) <= max(left.y, right.y) < height
        assert 7 < math.hypot(right.x - left.x, right.y - left.y) / right.major < 12.5


def test_faces_cover_eye_states_and_spectra(faces):
    assert {sum(eye.closed for eye in face.eyes) for face in faces} == {0, 1, 2}
    assert {face.image.ndim for face in faces} == {2, 3}


@pytest.mark.parametrize("index", [0, 1])
def test_open_iris_is_darker_than_its_surroundings(faces, index):
    ratios = []
    for face in faces:
        limbus = face.eyes[index].limbus
        y, x = np.indices(face.image.shape[:2])
        distance = np.hypot(x - limbus.x, y - limbus.y) / limbus.major
        if not face.eyes[index].closed:
            ratios.append(np.median(face.image[distance < 0.6]) / np.median(face.image[abs(distance - 1.4) < 0.2]))
    assert np.median(ratios) < 0.65


def test_seed_determines_face(faces):
    repeated = render_random_face(np.random.default_rng(0))
    assert np.array_equal(repeated.image, faces[0].image)
    assert repeated.eyes == faces[0].eyes
