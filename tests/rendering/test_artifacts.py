import cv2
import numpy as np
import pytest

import limbal
from limbal.formats.images.decoding import decode_image
from limbal.formats.images.png import BAND_PIXELS
from limbal.recognition.normalization import normalize_iris
from limbal.rendering.artifacts import build_irises_document, encode_overlay_png
from limbal.rendering.overlays import draw_overlay


def test_the_rubber_sheet_runs_from_the_pupil_clockwise(eye):
    result = limbal.segment(eye.image)
    y, x = np.indices(eye.image.shape)
    rings = np.hypot(x - result.pupil.x, y - result.pupil.y).clip(0, 255).astype(np.uint8)
    sheet, mask = normalize_iris(rings, result.iris)
    assert sheet.shape == mask.shape == (64, 512)
    assert (sheet[0].mean(), sheet[-1].mean()) == pytest.approx((result.pupil.r, result.limbus.r), abs=2)
    assert (mask[4:52, 112:144] > 0).mean() > 0.95  # six o'clock is clear
    assert not mask[55:, 384].any()  # the upper lid hides twelve o'clock


def test_the_overlay_tints_the_mask_and_leaves_the_rest(eye):
    result = limbal.segment(eye.image)
    red, green, _ = draw_overlay(result.pixels, [result.iris]).astype(int).transpose(2, 0, 1)
    assert (green - red > 60)[result.mask].mean() > 0.95
    assert np.array_equal(green[:100], eye.image[:100])


def test_a_large_overlay_is_the_same_when_drawn_in_bands(eye):
    result = limbal.segment(cv2.resize(eye.image, None, fx=4, fy=4))
    banded, whole = (
        decode_image(encode_overlay_png(result.pixels, [result.iris])).pixels,
        draw_overlay(result.pixels, [result.iris]),
    )
    differing = (banded != whole).any(2)
    # A smoothed line may differ by a few pixels where it crosses from one band to the next.
    assert differing.sum() < 2e-4 * differing.size
    assert differing.size > 4 * BAND_PIXELS


def test_an_overlay_draws_every_iris(eye):
    results = limbal.irises(np.hstack([eye.image, eye.image[:, ::-1]]))
    png = encode_overlay_png(results[0].pixels, [result.iris for result in results])
    red, green, _ = decode_image(png).pixels.astype(int).transpose(2, 0, 1)
    assert [(green - red > 60)[result.mask].mean() > 0.95 for result in results] == [True, True]


def test_an_image_is_not_repeated_for_many_irises_past_the_limit(eye, monkeypatch):
    results = limbal.irises(eye.image) * 3
    monkeypatch.setattr("limbal.rendering.artifacts.MAX_REPEATED_PIXELS", 2 * eye.image.size)
    assert len(build_irises_document(results, ["layers"]).irises) == 3
    with pytest.raises(limbal.InputError, match="3 irises"):
        build_irises_document(results, ["image"])
