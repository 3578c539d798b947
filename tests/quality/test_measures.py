from dataclasses import replace

import cv2
import numpy as np
import pytest

import limbal
from benchmarks.degradations import add_noise, blur_iris, scale_image
from limbal import Circle, Layer
from limbal.imaging.paint import PAINTED_LID, PAINTED_SCLERA
from limbal.imaging.source import SourceImage
from limbal.quality import measures
from limbal.quality.focus import compute_interlace_comb
from limbal.quality.frame import QUARTER_KERNEL, compute_entropy, compute_sharpness
from limbal.schemas.measures import Precondition
from tests.quality.verdicts import assess_quality
from tests.support.eyes import SUBJECTS, load_eye
from tests.support.flat_eye import ANGLES, build_flat_eye, build_outline

VGA_BOX = (slice(0, 480), slice(0, 640))


def compute_values(source, iris):
    return measures.compute_measures(source, iris).values


def test_measures_follow_from_the_construction():
    source, iris = build_flat_eye()
    probabilities = np.bincount(iris.label_map.ravel()) / source.grey.size
    expected = {
        "usable_iris_area": 100,
        "iris_sclera_contrast": 100 * 80 / 240,
        "iris_pupil_contrast": 100 * 2 / 2.75,
        "pupil_circularity": 100,
        "grey_scale_utilisation": -probabilities @ np.log2(probabilities),
        "iris_radius": 100,
        "pupil_dilation": 40,
        "concentricity": 95,
        "margin_adequacy": 50,
        "iris_brightness": 100,
        "glare": 0,
        "clear_iris_area": 100,
        "iris_in_frame": 100,
    }
    values = compute_values(source, iris)
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=0.002)


def test_a_glint_over_most_of_the_pupil_does_not_change_its_contrast():
    source, iris = build_flat_eye()
    expected = compute_values(source, iris)
    source.grey[184:224, 178:228] = 255
    values = compute_values(source, iris)
    assert all(values[name] == expected[name] for name in ("iris_pupil_contrast", "iris_sclera_contrast"))


def test_an_eyelid_or_the_frame_costs_the_area_of_a_circular_segment():
    segment_area = 100**2 * (np.arccos(0.5) - 0.5 * np.sqrt(0.75))
    usable = compute_values(*build_flat_eye(first_visible_row=150))["usable_iris_area"]
    assert usable == pytest.approx(100 - 100 * segment_area / (np.pi * (100**2 - 40**2)), abs=0.5)
    in_frame = measures.compute_area_in_frame(Circle(590, 240, 100), VGA_BOX)
    assert in_frame == pytest.approx(100 - 100 * segment_area / (np.pi * 100**2))


def test_eyelashes_count_twice_against_the_clear_area():
    source, iris = build_flat_eye()
    iris.label_map[(iris.label_map == Layer.USABLE) & (np.arange(330) % 5 == 0)] = Layer.LASH
    values = compute_values(source, iris)
    assert (values["usable_iris_area"], values["clear_iris_area"]) == pytest.approx((80, 60), abs=1)


def test_saturation_is_glare_even_if_it_is_labelled_as_iris():
    source, iris = build_flat_eye()
    source.grey[:, :200] = 255
    assert compute_values(SourceImage(np.minimum(source.grey, 247)), iris)["glare"] == pytest.approx(50, abs=3)


def test_a_pupil_brighter_than_the_iris_has_no_sclera_contrast():
    assert compute_values(*build_flat_eye(pupil_level=120))["iris_sclera_contrast"] == 0


def test_a_measure_of_an_occluded_region_is_null_with_a_reason():
    contrast = assess_quality(*build_flat_eye(first_visible_row=260)).measures.iris_pupil_contrast
    assert (contrast.value, contrast.passed, contrast.reason) == (None, None, Precondition.VISIBLE_REGIONS.value)


@pytest.mark.parametrize(("sclera_level", "is_masked"), [(PAINTED_SCLERA, False), (180, True)])
def test_a_masked_image_has_no_entropy_or_sclera_contrast(sclera_level, is_masked):
    source, iris = build_flat_eye(sclera_level=sclera_level)
    source.grey[:150][iris.label_map[:150] == Layer.BACKGROUND] = PAINTED_LID
    actual = assess_quality(source, iris, "iso", is_masked=is_masked).measures
    for measure in (actual.grey_scale_utilisation, actual.iris_sclera_contrast):
        assert (measure.value, measure.passed, measure.reason) == (None, None, Precondition.UNMASKED.value)


def test_an_estimated_pupil_has_no_shape_measures():
    source, iris = build_flat_eye()
    values = compute_values(source, replace(iris, pupil_visible=False))
    assert [values[name] for name in ("pupil_circularity", "pupil_dilation", "concentricity")] == [None] * 3


def test_circularity_subtracts_the_power_of_a_harmonic():
    outline = build_outline(40 + 1.5 * np.cos(3 * ANGLES))
    assert measures.compute_circularity(outline) == pytest.approx(100 - (32 * 1.5) ** 2 / 64)


@pytest.mark.parametrize(
    ("x", "y", "expected"), [(130, 240, 50), (510, 240, 50), (320, 105, 25), (320, 375, 25), (50, 240, 0)]
)
def test_every_margin_counts_from_the_content_box(x, y, expected):
    assert measures.compute_margin_adequacy(Circle(x, y, 100), VGA_BOX) == pytest.approx(expected)
    padded_box = (slice(30, 510), slice(70, 710))
    assert measures.compute_margin_adequacy(Circle(x + 70, y + 30, 100), padded_box) == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(9, 9), (64, 67), (481, 642), (1200, 1003)])
def test_sharpness_equals_the_direct_convolution(shape):
    grey = np.random.default_rng(0).integers(0, 2, shape, np.uint8) * np.uint8(255)
    kernel = np.pad(np.array(QUARTER_KERNEL, float), (0, 4), "reflect")
    power = (cv2.filter2D(grey.astype(float), -1, kernel)[4:-4:4, 4:-4:4] ** 2).mean()
    assert kernel.sum() == 0
    assert compute_sharpness(grey) == pytest.approx(100 * power**2 / (power**2 + 1_800_000**2), rel=1e-9)


@pytest.mark.parametrize("shape", [(9, 9), (11, 2000), (479, 637), (2399, 3199)])
def test_the_sampled_measures_are_close_to_the_exact_ones(shape):
    grey = np.tile(load_eye("grey").image, (5, 5))[: shape[0], : shape[1]]
    probabilities = np.unique_counts(grey).counts / grey.size
    assert compute_entropy(grey) == pytest.approx(-probabilities @ np.log2(probabilities), rel=0.01)
    assert compute_sharpness(grey, is_exact=False) == pytest.approx(compute_sharpness(grey), abs=1)


def test_the_sharpness_of_a_large_frame_is_estimated_from_strips():
    grey = add_noise(scale_image(load_eye("grey").image, 4.5), 6)
    assert compute_sharpness(grey, is_exact=False) == pytest.approx(compute_sharpness(grey), abs=1)


@pytest.mark.parametrize("name", SUBJECTS)
def test_iris_sharpness_falls_with_blur_and_ignores_size_and_noise(name):
    grey = load_eye(name).image
    result = limbal.segment(grey)
    sharpness = result.quality.measures.iris_sharpness.value
    assert (
        compute_values(SourceImage(add_noise(blur_iris(grey, result), 4)), result.iris)["iris_sharpness"]
        < 0.36
        < sharpness
    )
    assert limbal.segment(scale_image(grey, 3)).quality.measures.iris_sharpness.value == pytest.approx(
        sharpness, rel=0.15
    )


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_moderate_blur_without_noise_fails_whatever_the_texture(name):
    quality = limbal.segment(cv2.GaussianBlur(load_eye(name).image, (0, 0), 4), profile="iso").quality
    assert quality.measures.iris_sharpness.passed is False


def test_noise_and_flat_area_follow_from_the_construction():
    source, iris = build_flat_eye()
    assert [compute_values(source, iris)[name] for name in ("iris_noise", "flat_iris_area")] == pytest.approx(
        [0, 99], abs=1.5
    )
    # At half the resolution, a pixel is the mean of four.
    noisy = compute_values(SourceImage(add_noise(source.grey, 12)), iris)
    assert (noisy["iris_noise"], noisy["flat_iris_area"]) == pytest.approx((6, 0), abs=1)


def test_the_comb_of_shading_and_of_noise_follows_from_its_definition():
    ramp = np.repeat(np.arange(200, dtype=np.uint8)[:, None], 200, 1)
    assert compute_interlace_comb(ramp) == pytest.approx(0.5)
    assert compute_interlace_comb(add_noise(np.full((200, 200), 100), 10)) == pytest.approx(1, abs=0.03)
    line_doubled = np.repeat(add_noise(np.full((70, 200), 100), 10), 2, 0)
    for rows in (line_doubled, line_doubled[1:]):
        assert compute_interlace_comb(rows) == pytest.approx(0.5**0.5, abs=0.03)
    assert compute_interlace_comb(ramp[:2]) is None
