"""Geometry validation. The real networks run, and the pupil's logits are then replaced."""

import numpy as np
import pytest

from limbal import NoIris
from limbal.detection.detector import IrisDetector
from limbal.imaging.source import SourceImage
from limbal.inference.manifest import get_bundled_models_directory, load_model
from limbal.inference.session import ModelSession


def detect_with_oversized_pupil(eye, cell_offset):
    class OversizedPupilModel(ModelSession):
        def predict(self, crop, chroma=None):
            (visible, _, limbus), *others = super().predict(crop, chroma)
            return [(visible, np.roll(limbus, cell_offset, 1), limbus), *others]

    locator, segmenter = (load_model(get_bundled_models_directory(), name) for name in ("locator", "segmenter"))
    return IrisDetector(ModelSession(locator), OversizedPupilModel(segmenter)).detect_irises(SourceImage(eye.image))[0]


def test_a_pupil_that_extends_beyond_the_limbus_is_shrunk_to_fit(eye):
    detection = detect_with_oversized_pupil(eye, 2)
    pupil = detection.pupil.circle
    assert 0.9 < (pupil.compute_centre_distance(detection.limbus) + pupil.r) / detection.limbus.r < 1


def test_a_pupil_far_out_of_the_limbus_is_no_eye(eye):
    with pytest.raises(NoIris):
        detect_with_oversized_pupil(eye, 6)
