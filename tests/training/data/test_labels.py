import numpy as np
import pytest

from limbal.imaging.fitting import fit_moment_ellipse
from training.data.labels import label_from_box, label_from_limbus
from training.data.mask_fitting import fit_mask
from training.data.samples import LIMBUS, PUPIL, VISIBLE, get_unknown_bits


def measure_circle(sample, bits):
    ellipse = fit_moment_ellipse((sample.labels & bits > 0).astype(np.float32))
    return sample.label_window.map_circle_to_image(ellipse.circle)


@pytest.mark.parametrize("kind", ["ring", "usable", "classes"])
def test_whole_pupil_and_limbus_are_fitted_to_a_partial_mask(eye, kind):
    classes = np.select([eye.ring, eye.visible, eye.sclera], [2, 3, 1])
    mask = {"ring": eye.ring, "usable": eye.usable, "classes": classes}[kind]
    sample = fit_mask(eye.image, mask.astype(np.uint8), kind)
    assert measure_circle(sample, PUPIL).compute_max_distance(eye.pupil.circle) < 2
    assert sample.limbus.compute_max_distance(eye.limbus.circle) < 4


def test_pupil_label_that_crosses_the_limbus_is_unknown(eye):
    y, x = np.indices(eye.visible.shape)
    limbus = eye.limbus.circle
    pupil = eye.visible & (np.hypot(x - limbus.x - 0.4 * limbus.r, y - limbus.y) < 0.9 * limbus.r)
    mask = np.select([pupil, eye.visible, eye.sclera], [3, 2, 1]).astype(np.uint8)
    labels = fit_mask(eye.image, mask, "classes").labels
    assert np.any(labels & get_unknown_bits(PUPIL))
    assert np.count_nonzero(labels & PUPIL) < 0.1 * np.count_nonzero(labels & LIMBUS)


def test_box_and_limbus_labels_leave_the_pupil_unknown(eye):
    for sample in (label_from_box(eye.image, (210, 154, 430, 342)), label_from_limbus(eye.image, eye.limbus, 0.1)):
        assert sample.labels[144, 144] & get_unknown_bits(PUPIL)
        assert not np.any(sample.labels & PUPIL)
        assert not sample.labels[0, 0] & (VISIBLE | get_unknown_bits(VISIBLE))


def test_cropping_and_rescaling_keep_the_labels_on_the_image(iris):
    reduced = iris.crop(1.5).rescale(0.4)
    pupil = measure_circle(reduced, PUPIL)
    y, x = np.indices(reduced.image.shape)
    distance = np.hypot(x - pupil.x, y - pupil.y) - pupil.r
    assert reduced.limbus.r == pytest.approx(0.4 * iris.limbus.r)
    inside, outside = (
        np.percentile(reduced.image[abs(distance - offset) < 0.5], q) for offset, q in ((-2, 80), (2, 20))
    )
    assert inside < 0.7 * outside
