"""The default method: detect each iris, segment one crop of it, and fit the geometry to the logits."""

from functools import partial

import cv2
import numpy as np

from limbal.detection.detector import IrisDetector
from limbal.detection.refinement import CropPrediction, IrisDetection
from limbal.geometry import Eyelids
from limbal.imaging.eyelids import fit_eyelids
from limbal.imaging.fitting import estimate_off_axis_degrees
from limbal.imaging.masks import compose_label_map, snap_to_ellipse
from limbal.imaging.polar import is_pupil_edge_visible, trace_pupil_contour
from limbal.imaging.source import SourceImage
from limbal.inference.session import ModelSession
from limbal.methods import SegmentIrises
from limbal.results import IrisInstance, Layer, Stage

# A gap's least grey level, over the iris's median and over the least in GAP_KERNEL, each plus GAP_BLACK_OFFSET.
MIN_GAP_LEVEL, MIN_GAP_RATIO, GAP_BLACK_OFFSET = 0.75, 1.25, np.float32(10)
# The most that a gap lowers the logit. That of an opaque object is higher.
MAX_GAP_LOGIT = 5.0
GAP_KERNEL = np.ones((5, 5), np.uint8)


def build_method(detection_model: ModelSession, segmentation_model: ModelSession) -> SegmentIrises:
    detector = IrisDetector(detection_model, segmentation_model)
    return lambda image, needs_contours: [
        _build_instance(image, detection, needs_contours) for detection in detector.detect_irises(image)
    ]


def _build_instance(image: SourceImage, detection: IrisDetection, needs_contours: bool) -> IrisInstance:
    prediction = detection.prediction
    window, region_window = prediction.window, prediction.region_window
    eyelids, outline = Eyelids(), np.empty((0, 2))
    if needs_contours:
        eyelids = fit_eyelids(prediction.visible_logits, prediction.limbus_logits, region_window, detection.limbus)
        outline = trace_pupil_contour(image.grey, detection.pupil, eyelids)
    box, label_map = compose_label_map(
        image.grey.shape,
        (prediction.visible_logits, region_window),
        [
            (Layer.PUPIL, (snap_to_ellipse(prediction.pupil_logits, detection.pupil, region_window), region_window)),
            (Layer.REFLECTION, (prediction.reflection_logits, window)),
            (Layer.LASH, (_open_lash_gaps(prediction), window)),
        ],
    )
    return IrisInstance(
        pupil=detection.pupil.circle,
        limbus=detection.limbus,
        eyelids=eyelids,
        confidence=detection.confidence,
        pupil_visible=is_pupil_edge_visible(image.grey, detection.pupil.circle, detection.limbus),
        off_axis_degrees=estimate_off_axis_degrees(detection.limbus_ellipse),
        closed_partner=detection.closed_partner,
        pupil_ellipse=detection.pupil,
        limbus_ellipse=detection.limbus_ellipse,
        pupil_outline=outline,
        box=box,
        label_map=label_map,
        build_stages=partial(_build_stages, prediction),
    )


def _open_lash_gaps(prediction: CropPrediction) -> np.ndarray:
    """The network joins dense lashes. A pixel of the iris's level beside a far darker one is a gap between two."""
    crop, logits = prediction.crop, prediction.lash_logits
    if logits.max() <= 0:
        return logits
    is_clear = (prediction.visible_logits > 0) & (prediction.pupil_logits < 0) & (logits[::2, ::2] < 0)
    if not (clear_levels := np.sort(crop[::2, ::2][is_clear], kind="stable").tobytes()):
        return logits
    levels = crop + GAP_BLACK_OFFSET
    excess_ratios = (levels / (cv2.erode(crop, GAP_KERNEL) + GAP_BLACK_OFFSET) - MIN_GAP_RATIO).clip(0, 1)
    is_bright = levels > MIN_GAP_LEVEL * (clear_levels[len(clear_levels) // 2] + GAP_BLACK_OFFSET)
    return logits - MAX_GAP_LOGIT * excess_ratios * is_bright


def _build_stages(prediction: CropPrediction) -> list[Stage]:
    logit_maps = {
        "located crop": None,
        "whole limbus disc": prediction.limbus_logits,
        "whole pupil": prediction.pupil_logits,
        "between the lids": prediction.visible_logits,
        "lashes": prediction.lash_logits,
        "reflections": prediction.reflection_logits,
    }
    return [Stage(name, prediction.crop, logits) for name, logits in logit_maps.items()]
