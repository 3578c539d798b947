"""Verifies a proposal, and refines its geometry, by running a segmentation model on a crop about it."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from limbal.geometry import Circle, Ellipse
from limbal.imaging.fitting import CONTOUR_INSET, fit_circle, fit_moment_ellipse
from limbal.imaging.masks import compute_expected_iou, compute_sigmoid, keep_largest_component
from limbal.imaging.sampling import CropSpec, Window
from limbal.imaging.source import SourceImage
from limbal.inference.session import ModelSession

# In iris radii, from the crop's expected circle to the fitted limbus. Between the two distances the next crop moves
# only part of the way, so that the result is a continuous function of the proposal.
MIN_RECROP_DISTANCE, FULL_RECROP_DISTANCE = 0.2, 0.32
REJECTED_RECROP_DISTANCE = 0.05
RECROP_TOLERANCE = 1.5  # image pixels, which matter only on a small iris
MAX_RECROP_GAIN = 6.0  # the most by which a better crop raises the objectness logit
MAX_PASS_COUNT = 3
MIN_CONTOUR_LENGTH = 20
CONTOUR_LOGIT_MARGIN, OCCLUDED_CONTOUR_WEIGHT = 3.0, 0.03
MIN_VISIBLE_FRACTION = 0.1  # of the limbus's area
# A dark or half-occluded pupil may be overestimated. It is shrunk to this fraction of the distance to the limbus,
# unless that scales its radius by less than MIN_PUPIL_SCALE.
MAX_PUPIL_EXTENT, MIN_PUPIL_SCALE = 0.95, 0.75


@dataclass(frozen=True, eq=False)
class CropPrediction:
    """A segmentation model's float32 logits for the uint8 `crop`, which was sampled on `window`.

    The lash and reflection logits lie on `window`. The other maps and the (N, 2) contours lie on
    `region_window`, which has half the resolution.
    """

    window: Window
    region_window: Window
    crop: np.ndarray
    visible_logits: np.ndarray
    pupil_logits: np.ndarray
    limbus_logits: np.ndarray
    limbus_contour: np.ndarray
    visible_contour: np.ndarray
    lash_logits: np.ndarray
    reflection_logits: np.ndarray
    objectness_logit: float


@dataclass(frozen=True, eq=False)
class IrisDetection:
    """A verified iris. The shapes are in image pixels."""

    prediction: CropPrediction
    pupil: Ellipse
    limbus: Circle
    limbus_ellipse: Ellipse
    confidence: float
    closed_partner: Circle | None = None


def predict_crop(model: ModelSession, image: SourceImage, window: Window) -> CropPrediction:
    crop = image.sample_grey(window)
    chroma = image.sample_chroma(window.resize(model.chroma_scale)) if model.chroma_scale else None
    regions, (lash, reflection), objectness = _predict_upright(model, crop, chroma, image.quarter_turns)
    (visible, visible_contour), (pupil, _), (limbus, contour) = (
        keep_largest_component(cv2.resize(region, None, fx=2, fy=2)) for region in regions
    )
    return CropPrediction(
        window,
        window.resize(0.5),
        crop,
        visible,
        pupil,
        limbus,
        contour,
        visible_contour,
        lash,
        reflection,
        objectness.item(),
    )


def _predict_upright(
    model: ModelSession, crop: np.ndarray, chroma: np.ndarray | None, quarter_turns: int
) -> list[np.ndarray]:
    if not quarter_turns:
        return model.predict(crop, chroma)

    def rotate_planes(planes: np.ndarray, count: int) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(planes, count, (-2, -1)))

    upright_chroma = None if chroma is None else rotate_planes(chroma, quarter_turns)
    *maps, objectness = model.predict(rotate_planes(crop, quarter_turns), upright_chroma)
    return [*(rotate_planes(planes, -quarter_turns) for planes in maps), objectness]


def refine_proposal(
    model: ModelSession, image: SourceImage, crop_spec: CropSpec, estimate: Circle, min_objectness: float
) -> IrisDetection | None:
    prediction, limbus = refine_crop(model, image, crop_spec, estimate, min_objectness)
    return validate_geometry(prediction, limbus) if limbus and prediction.objectness_logit >= min_objectness else None


def refine_crop(
    model: ModelSession, image: SourceImage, crop_spec: CropSpec, estimate: Circle, min_objectness: float
) -> tuple[CropPrediction, Circle | None]:
    """Move the crop until it is about the limbus. Returns the last prediction, and its limbus if it has one."""
    for _ in range(MAX_PASS_COUNT):
        prediction = predict_crop(model, image, crop_spec.build_window(estimate))
        if len(prediction.limbus_contour) < MIN_CONTOUR_LENGTH:
            return prediction, None
        limbus = _fit_limbus(prediction)
        is_iris = prediction.objectness_logit >= min_objectness
        distance = (limbus.compute_max_distance(estimate) - RECROP_TOLERANCE) / estimate.r
        # A misaligned crop lowers the objectness, so a rejected iris is recropped at a smaller distance.
        if distance < (MIN_RECROP_DISTANCE if is_iris else REJECTED_RECROP_DISTANCE):
            break
        if prediction.objectness_logit < min_objectness - MAX_RECROP_GAIN:
            break
        step = min((distance - MIN_RECROP_DISTANCE) / (FULL_RECROP_DISTANCE - MIN_RECROP_DISTANCE), 1) if is_iris else 1
        estimate = Circle(
            estimate.x + step * (limbus.x - estimate.x),
            estimate.y + step * (limbus.y - estimate.y),
            estimate.r + step * (limbus.r - estimate.r),
        )
    return prediction, limbus


def _fit_limbus(prediction: CropPrediction) -> Circle:
    """Contour points under an eyelid are extrapolated by the network, so they get a low weight."""
    contour = prediction.limbus_contour
    visible_logits = prediction.visible_logits.take(contour[:, 1] * prediction.region_window.width + contour[:, 0])
    circle = fit_circle(contour, compute_sigmoid(visible_logits + CONTOUR_LOGIT_MARGIN) + OCCLUDED_CONTOUR_WEIGHT)
    return prediction.region_window.map_circle_to_image(Circle(circle.x, circle.y, circle.r + CONTOUR_INSET))


def validate_geometry(prediction: CropPrediction, limbus: Circle) -> IrisDetection | None:
    pupil_probabilities, window = compute_sigmoid(prediction.pupil_logits), prediction.region_window
    pupil, ellipse = fit_moment_ellipse(pupil_probabilities), fit_moment_ellipse(prediction.limbus_contour)
    if pupil is None or ellipse is None or not len(prediction.visible_contour):
        return None
    pupil = window.map_ellipse_to_image(pupil)
    visible_area = cv2.contourArea(prediction.visible_contour) * window.scale**2
    if visible_area < MIN_VISIBLE_FRACTION * math.pi * limbus.r**2:
        return None
    pupil_scale = MAX_PUPIL_EXTENT * (limbus.r - pupil.circle.compute_centre_distance(limbus)) / pupil.circle.r
    if pupil_scale < MIN_PUPIL_SCALE:
        return None
    if pupil_scale < 1:
        pupil = replace(pupil, major=pupil_scale * pupil.major, minor=pupil_scale * pupil.minor)
    iris_logits = cv2.min(prediction.visible_logits, -prediction.pupil_logits)
    expected_iou = compute_expected_iou(compute_sigmoid(iris_logits)) * compute_expected_iou(pupil_probabilities)
    ellipse = Ellipse(ellipse.x, ellipse.y, ellipse.major + CONTOUR_INSET, ellipse.minor + CONTOUR_INSET, ellipse.angle)
    confidence = expected_iou / (1 + math.exp(-prediction.objectness_logit))
    return IrisDetection(prediction, pupil, limbus, window.map_ellipse_to_image(ellipse), confidence)
