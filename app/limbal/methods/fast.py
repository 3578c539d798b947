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

# Of a pixel's grey level to the least in GAP_KERNEL, each plus GAP_BLACK_OFFSET. Above it, the lash logit falls.
MIN_GAP_RATIO, GAP_LOGIT_SLOPE, GAP_BLACK_OFFSET = 1.25, 5.0, 10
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
    """The network joins dense lashes into one region. A pixel far brighter than those near it is a gap between two."""
    ratios = cv2.divide(
        *(cv2.add(levels, GAP_BLACK_OFFSET) for levels in (prediction.crop, cv2.erode(prediction.crop, GAP_KERNEL))),
        dtype=cv2.CV_32F,
    )
    return prediction.lash_logits - GAP_LOGIT_SLOPE * np.maximum(ratios - MIN_GAP_RATIO, 0)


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
