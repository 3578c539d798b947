import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as reference

from limbal.formats.coco import RunLengths, decode_segmentation, encode_polygons, encode_run_lengths
from tests.support.files import compute_iou

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def decode_with_reference(segmentation, height, width):
    encoded = reference.frPyObjects(segmentation, height, width)
    return reference.decode(reference.merge(encoded) if isinstance(encoded, list) else encoded) > 0


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_any_mask_survives_both_encodings_here_and_in_pycocotools(mask):
    polygons, run_lengths = encode_polygons(mask), encode_run_lengths(mask)
    compressed = RunLengths(**reference.encode(np.asfortranarray(mask, np.uint8)))
    for segmentation in (polygons, run_lengths, compressed):
        assert np.array_equal(decode_segmentation(segmentation, *mask.shape), mask)
    assert np.array_equal(decode_with_reference(run_lengths.model_dump(), *mask.shape), mask)
    assert not mask.any() or np.array_equal(decode_with_reference(polygons, *mask.shape), mask)


def test_long_runs_and_nested_holes_survive():
    mask = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(200, 300)), (0, 0), 3) > -0.03
    assert np.array_equal(decode_with_reference(encode_polygons(mask), 200, 300), mask)
    mask[:, 100:200] = False
    compressed = RunLengths(**reference.encode(np.asfortranarray(mask, np.uint8)))
    assert np.array_equal(decode_segmentation(compressed, 200, 300), mask)


def test_drawn_polygons_cover_the_pixels_that_pycocotools_gives():
    polygons = [[-20.3, 10.2, 80.7, 5.5, 130.1, 90.9, 40.4, 50.6, 10, 120.8], [90, 0, 100, 0, 100, 20, 90, 20]]
    assert compute_iou(decode_segmentation(polygons, 100, 120), decode_with_reference(polygons, 100, 120)) > 0.99


@pytest.mark.parametrize(("size", "counts"), [((4, 4), [3, 2]), ((2, 8), [16]), ((4, 4), "o" * 99), ((4, 4), "")])
def test_run_lengths_that_do_not_fit_are_refused(size, counts):
    with pytest.raises(ValueError, match="run length"):
        decode_segmentation(RunLengths(size=size, counts=counts), 4, 4)
