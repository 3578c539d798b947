"""The metrics of one image. An image in which no iris was found is scored as an empty mask."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from limbal.evaluation.datasets import LabelledImage
from limbal.geometry import Eyelids
from limbal.imaging.eyelids import compute_aperture_mask
from limbal.imaging.masks import compute_circle_distance_map
from limbal.imaging.sampling import Window
from limbal.results import Layer, Segmentation

RING_LAYERS = (Layer.USABLE, Layer.LASH, Layer.REFLECTION)
LAYERS_BY_KIND = {
    "ring": RING_LAYERS,
    "usable": (Layer.USABLE,),
    "classes": (*RING_LAYERS, Layer.PUPIL),
    "pupil": (Layer.PUPIL,),
}
FIRST_IRIS_CLASS = 2
# Tolerances, in labelled limbus radii: the Hausdorff distance of a circle, and the match of one iris of two.
MAX_PUPIL_ERROR, MAX_LIMBUS_ERROR = 0.1, 0.2
MAX_CENTRE_ERROR, MAX_RADIUS_ERROR = 0.5, 0.3
MAX_PUPIL_CENTRE_ERROR = 5.0  # pixels, as in the pupillometry literature


def read_ground_truth(entry: LabelledImage, shape: tuple[int, ...]) -> np.ndarray | None:
    """(H, W) bool, True on the labelled region; None if `entry` has no mask."""
    if entry.kind not in LAYERS_BY_KIND:
        return None
    return entry.read_mask(shape) >= (FIRST_IRIS_CLASS if entry.kind == "classes" else 1)


def compute_image_metrics(
    entry: LabelledImage, ground_truth: np.ndarray | None, results: Sequence[Segmentation]
) -> dict[str, float]:
    """Every metric that the labels of `entry` allow. Labels of a single iris are compared with `results[0]`."""
    result = results[0] if results else None
    if entry.is_blink or (entry.kind == "pupil" and ground_truth is not None and not ground_truth.any()):
        return {"blinks_answered": float(bool(result))}
    metrics = {"answered": float(bool(result)), "accepted": float(bool(result and result.quality.acceptable))}
    if result and (ring_area := np.isin(result.iris.label_map, RING_LAYERS).sum()):
        metrics["kept"] = np.count_nonzero(result.iris.label_map == Layer.USABLE) / ring_area
    if ground_truth is not None and entry.kind:
        prediction = (
            result.pad_to_image(np.isin(result.iris.label_map, LAYERS_BY_KIND[entry.kind]))
            if result
            else np.zeros_like(ground_truth)
        )
        metrics |= compute_mask_metrics(prediction, ground_truth)
        if entry.kind == "ring":
            for name, use_lines in (("curve_iou", False), ("line_iou", True)):
                ring = _draw_ring(result, use_lines=use_lines) if result else prediction
                metrics[name] = compute_mask_metrics(ring, ground_truth)["iou"]
        if entry.kind == "pupil":
            metrics |= _compute_pupil_centre_metrics(ground_truth, result)
    if entry.box:
        metrics["box_iou"] = _compute_box_iou(result, entry.box) if result else 0.0
    return metrics | _compute_circle_metrics(entry, result) | _compute_eye_pair_metrics(entry, results)


def compute_mask_metrics(prediction: np.ndarray, ground_truth: np.ndarray) -> dict[str, float]:
    """Compare two bool masks. E1 and E2 are the NICE.I errors: the pixel error rate, and the mean of FPR and FNR."""
    true_positives, predicted_area, expected_area = (
        int(np.count_nonzero(mask)) for mask in (prediction & ground_truth, prediction, ground_truth)
    )
    false_positives, false_negatives = predicted_area - true_positives, expected_area - true_positives
    false_positive_rate = false_positives / max(ground_truth.size - expected_area, 1)
    return {
        "iou": true_positives / max(true_positives + false_positives + false_negatives, 1),
        "precision": true_positives / max(predicted_area, 1),
        "recall": true_positives / max(expected_area, 1),
        "f1": 2 * true_positives / max(predicted_area + expected_area, 1),
        "e1": (false_positives + false_negatives) / ground_truth.size,
        "e2": (false_positive_rate + false_negatives / max(expected_area, 1)) / 2,
    }


def _compute_pupil_centre_metrics(ground_truth: np.ndarray, result: Segmentation | None) -> dict[str, float]:
    """The reference is the centroid of the (H, W) bool mask."""
    if not result:
        return {"pupil_within_5px": 0.0}
    y, x = (indices.mean() for indices in np.nonzero(ground_truth))
    error = math.hypot(result.pupil.x - x, result.pupil.y - y)
    return {"pupil_within_5px": float(error <= MAX_PUPIL_CENTRE_ERROR), "pupil_centre_error_px": error}


def _compute_circle_metrics(entry: LabelledImage, result: Segmentation | None) -> dict[str, float]:
    if not entry.limbus:
        return {}
    if not result:
        return {"limbus_located": 0.0} | ({"located": 0.0} if entry.pupil else {})
    limbus_error = result.limbus.compute_max_distance(entry.limbus)
    is_limbus_located = limbus_error <= MAX_LIMBUS_ERROR * entry.limbus.r
    metrics = {"limbus_located": float(is_limbus_located), "limbus_error_px": limbus_error}
    if entry.pupil:
        pupil_error = result.pupil.compute_max_distance(entry.pupil)
        is_located = is_limbus_located and pupil_error <= MAX_PUPIL_ERROR * entry.limbus.r
        metrics |= {"located": float(is_located), "pupil_error_px": pupil_error}
    return metrics


def compute_centre_errors(entry: LabelledImage, results: Sequence[Segmentation]) -> dict[str, float]:
    """For each labelled eye that a result of that side matches: the distance of the centres, in labelled radii."""
    errors: dict[str, float] = {}
    for eye, expected in (("left", entry.left_iris), ("right", entry.right_iris)):
        for result in results:
            if expected and result.eye == eye and abs(result.limbus.r / expected.r - 1) <= MAX_RADIUS_ERROR:
                error = result.limbus.compute_centre_distance(expected) / expected.r
                errors |= {eye: error} if error <= MAX_CENTRE_ERROR else {}
    return errors


def _compute_eye_pair_metrics(entry: LabelledImage, results: Sequence[Segmentation]) -> dict[str, float]:
    if not (label_count := bool(entry.left_iris) + bool(entry.right_iris)):
        return {}
    match_count = len(compute_centre_errors(entry, results))
    return {"both_eyes": float(match_count == label_count), "extra_irises": len(results) - match_count}


def _draw_ring(result: Segmentation, *, use_lines: bool) -> np.ndarray:
    """The (H, W) bool ring that a caller gets from the circles and the eyelids' curves or lines alone."""
    window = Window(0, 0, 1, *result.pixels.shape[1::-1])
    eyelids = result.eyelids
    if use_lines:
        eyelids = Eyelids(*(replace(lid, curve=lid.line) if lid else None for lid in (eyelids.upper, eyelids.lower)))
    return (
        (compute_circle_distance_map(result.limbus, window) >= 0)
        & (compute_circle_distance_map(result.pupil, window) < 0)
        & compute_aperture_mask(eyelids, *window.grid)
    )


def _compute_box_iou(result: Segmentation, box: tuple[float, ...]) -> float:
    left, top, width, height = cv2.boundingRect(result.layers)
    x0, y0, x1, y1 = (max(round(edge), 0) for edge in box)
    prediction, ground_truth = np.zeros((2, *result.layers.shape), bool)
    prediction[top : top + height, left : left + width] = ground_truth[y0:y1, x0:x1] = True
    return compute_mask_metrics(prediction, ground_truth)["iou"]
