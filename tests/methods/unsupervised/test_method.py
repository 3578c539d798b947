"""Each step of the paper, through the public call: disconnecting a step fails the test that names it."""

import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest

import limbal
from benchmarks.ablations import VARIANTS, replace_steps
from limbal import Circle, NoIris
from limbal.methods.unsupervised import clustering, eyelids, method, regions
from tests.support.eyes import SUBJECTS, load_eye

ESTIMATE_DENSITY = clustering.estimate_parzen_density


def segment_eye(image):
    return limbal.segment(image, "unsupervised")


def find_limbi():
    return [segment_eye(load_eye(name).image).limbus for name in (*SUBJECTS[:3], "colour")]


def edit_regions(monkeypatch, edit):
    monkeypatch.setattr(method, "segment_regions", lambda *args: edit(regions.segment_regions(*args)))


def shift_right(labels):
    return np.roll(labels, 1, axis=1)


def estimate_uniform_density(*args):
    density = ESTIMATE_DENSITY(*args)
    return replace(density, grid=np.sign(density.grid), values=np.ones_like(density.values))


DISCONNECTED_STEPS = {
    "estimate_parzen_density": estimate_uniform_density,
    "train_competitive_network": clustering.initialize_prototypes,
    "compute_mahalanobis_whitening": lambda points, weights: np.tile(
        np.eye(points.shape[1]), (*weights.shape[:-1], 1, 1)
    ),
    "link_hebbian_modes": lambda _, prototypes, *__: np.arange(len(prototypes)),
    "classify_hypercubes": lambda _, __, groups, distances: groups[distances.argmin(1)],
}


@pytest.fixture(scope="module")
def limbi():
    return find_limbi()


@pytest.mark.parametrize("step", DISCONNECTED_STEPS)
def test_each_clustering_step_affects_the_limbus(monkeypatch, limbi, step):
    monkeypatch.setattr(clustering, step, DISCONNECTED_STEPS[step])
    assert find_limbi() != limbi


def test_no_limbus_equals_that_of_plain_canny_and_hough(limbi):
    with replace_steps(VARIANTS["Plain Canny and Hough"]):
        assert not set(find_limbi()) & set(limbi)


def test_limbus_follows_the_border_of_the_two_regions(monkeypatch, colour_eye):
    expected = segment_eye(colour_eye.image).limbus
    edit_regions(monkeypatch, lambda found: replace(found, iris_mask=shift_right(found.iris_mask)))
    assert segment_eye(colour_eye.image).limbus.x - expected.x == pytest.approx(110 / 28, abs=2)


def test_limbus_follows_the_class_borders_where_two_regions_miss_it(monkeypatch, colour_eye):
    edit_regions(monkeypatch, lambda found: replace(found, iris_mask=np.zeros_like(found.iris_mask)))
    expected = segment_eye(colour_eye.image).limbus
    edit_regions(monkeypatch, lambda found: regions.Regions(shift_right(found.class_ranks), found.iris_mask & False))
    assert expected.compute_max_distance(colour_eye.limbus.circle) < 6
    assert segment_eye(colour_eye.image).limbus.x - expected.x > 1


def test_limbus_is_found_when_no_class_border_follows_it(monkeypatch, eye):
    monkeypatch.setattr(regions, "cluster_observations", lambda observations, *_: np.zeros(observations.shape[1], int))
    assert segment_eye(eye.image).limbus.compute_max_distance(eye.limbus.circle) < 4


def test_two_regions_separate_iris_from_sclera(colour_eye):
    (stage,) = (stage for stage in segment_eye(colour_eye.image).stages if stage.name == "two regions")
    middle_rows = stage.highlight[14:22]
    assert middle_rows[:, 19:65].mean() > 0.9
    assert np.hstack([middle_rows[:, 4:10], middle_rows[:, 74:80]]).mean() < 0.1


def test_clustering_uses_colour_only_where_there_is_some(monkeypatch, eye, colour_eye):
    attribute_counts = []

    def record_attribute_count(observations, *args):
        attribute_counts.append(len(observations))
        return clustering.cluster_observations(observations, *args)

    monkeypatch.setattr(regions, "cluster_observations", record_attribute_count)
    for image in (colour_eye.image, eye.image, cv2.add(np.dstack([eye.image] * 3), (2, 0, 1, 0))):
        segment_eye(image)
    assert attribute_counts == [3, 1, 1]


def test_pupil_transform_finds_a_pupil_off_the_centre():
    eye = load_eye("constricted")
    pupil = Circle(334, 246, 42)
    result = segment_eye(cv2.circle(eye.image.copy(), (pupil.x, pupil.y), pupil.r, 12, cv2.FILLED, cv2.LINE_AA))
    assert result.pupil_visible
    assert result.pupil.compute_max_distance(pupil) < 2


def test_horizontal_cuts_bound_the_mask_under_a_tilted_eyelid():
    image = load_eye("both_lids").image
    rotation = cv2.getRotationMatrix2D((320, 240), -10, 1)
    result = segment_eye(cv2.warpAffine(image, rotation, (640, 480), borderMode=cv2.BORDER_REPLICATE))
    upper, lower = result.eyelids.upper, result.eyelids.lower
    (left_x, left_y), (right_x, right_y) = upper.line
    assert (right_y - left_y) / (right_x - left_x) == pytest.approx(np.tan(np.radians(10)), abs=0.1)
    rows = result.layers.any(1).nonzero()[0]
    assert (rows[0], rows[-1]) == pytest.approx((upper.cut_y, lower.cut_y), abs=1.5)
    assert upper.cut_y > (left_y + right_y) / 2 + 5


def test_eyelid_line_comes_from_the_linear_transform(monkeypatch):
    monkeypatch.setattr(eyelids, "LINE_SLOPES", np.array([0.25]))
    (left_x, left_y), (right_x, right_y) = segment_eye(load_eye("both_lids").image).eyelids.upper.line
    assert (right_y - left_y) / (right_x - left_x) == pytest.approx(0.25)


def test_a_dark_iris_in_colour_gives_the_limbus_and_an_estimated_pupil(colour_eye):
    assert segment_eye(colour_eye.image).pupil_visible
    image = colour_eye.image.copy()
    image[colour_eye.visible & ~colour_eye.reflection] = (30, 20, 16)
    result = segment_eye(image)
    assert not result.pupil_visible
    assert result.limbus.compute_max_distance(colour_eye.limbus.circle) < 8
    assert result.pupil.compute_centre_distance(result.limbus) < 1e-6


def test_both_irises_of_a_two_eye_frame_get_their_sides_despite_unequal_light():
    frame = np.hstack([load_eye("subject_1").image, load_eye("subject_3").image // 3])
    right, left = limbal.irises(frame, "unsupervised")
    assert (right.eye, left.eye) == ("right", "left")
    assert right.limbus.compute_max_distance(Circle(320, 240, 110)) < 7
    assert left.limbus.compute_max_distance(Circle(960, 240, 110)) < 7


def test_a_closed_eye_in_a_two_eye_frame_gives_no_second_iris(eye):
    closed = cv2.resize(load_eye("closed").image, (640, 480))
    (result,) = limbal.irises(np.hstack([eye.image, closed]), "unsupervised")
    assert result.limbus.compute_max_distance(eye.limbus.circle) < 7


def test_a_close_up_gives_one_iris_even_beside_a_copy_of_it(eye):
    image = eye.image.copy()
    image[:, :320], image[:, 320:] = eye.image[:, 160:480], eye.image[:, 160:480]
    (result,) = limbal.irises(cv2.resize(image, (320, 240), interpolation=cv2.INTER_AREA), "unsupervised")
    assert result.eye is None


@pytest.mark.parametrize(
    ("name", "size", "reason"), [("closed", (320, 240), "not_found"), ("grey", (32, 24), "too_small")]
)
def test_a_refusal_states_its_reason(name, size, reason):
    with pytest.raises(NoIris) as error:
        segment_eye(cv2.resize(load_eye(name).image, size, interpolation=cv2.INTER_AREA))
    assert error.value.reason == reason


def test_stages_are_built_from_a_pickled_instance(eye):
    stages = pickle.loads(pickle.dumps(segment_eye(eye.image).iris)).build_stages()
    assert [stage.name for stage in stages][:3] == ["clusters", "two regions", "Canny edges"]
