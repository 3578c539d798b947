"""Tikhonova and Pavelyeva (2020): two UNets, principal curvatures, and a modified Daugman operator."""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from limbal.detection.detector import IrisDetector
from limbal.detection.refinement import IrisDetection
from limbal.geometry import Circle, Ellipse
from limbal.imaging.eyelids import fit_eyelids
from limbal.imaging.fitting import estimate_off_axis_degrees, fit_ellipse
from limbal.imaging.masks import BACKGROUND_LOGIT, compose_label_map, compute_circle_distance_map
from limbal.imaging.polar import OUTLINE_POINTS, get_unit_vectors, is_pupil_edge_visible
from limbal.imaging.source import SourceImage
from limbal.inference.session import ModelSession
from limbal.methods import SegmentIrises
from limbal.methods.hybrid import curvature, daugman
from limbal.results import IrisInstance, Layer, Stage


class EdgeCheck(NamedTuple):
    """`max_distance` and `offset` are in crop pixels, and `min_advantage` in log grey levels."""

    max_distance: float
    offset: float
    min_advantage: float


PUPIL_CHECK = EdgeCheck(max_distance=8, offset=3, min_advantage=0.2)
LIMBUS_CHECK = EdgeCheck(max_distance=10, offset=6, min_advantage=0.06)
# In iris radii from the centre. A "pupil" that extends further is the limbus of a dark iris.
MAX_PUPIL_EXTENT = 0.85


def build_method(detection_model: ModelSession, first_unet: ModelSession, second_unet: ModelSession) -> SegmentIrises:
    detector = IrisDetector(detection_model, first_unet)
    return lambda image, _: [_build_instance(image, found, second_unet) for found in detector.detect_irises(image)]


def predict_thin_lashes(second_unet: ModelSession, crop: np.ndarray) -> np.ndarray:
    """Section 3.1: the (H, W) bool eyelashes that the second UNet finds in a bicubic 2x enlargement of `crop`."""
    logits = second_unet.predict(cv2.resize(crop, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC))[1][0]
    is_lash = logits > 0
    return (is_lash[::2] | is_lash[1::2]).view(np.uint16) > 0  # any pixel of each 2x2 block


def _build_instance(image: SourceImage, detection: IrisDetection, second_unet: ModelSession) -> IrisInstance:
    prediction = detection.prediction
    window, crop = prediction.window, prediction.crop

    # Section 3.1: the detector has run the first UNet on the iris at the paper's scale.
    visible = cv2.resize(prediction.visible_logits, crop.shape)
    ring = (visible > 0) & (cv2.resize(prediction.pupil_logits, crop.shape) < 0)
    coarse_lashes, thin_lashes = (prediction.lash_logits > 0) & ring, predict_thin_lashes(second_unet, crop) & ring

    # Sections 3.2 and 3.3.
    levels = np.sort(crop[ring], kind="stable").tobytes()
    iris_level = (
        (levels[len(levels) // 2] + levels[~(len(levels) // 2)]) / 2 if levels else curvature.REFERENCE_IRIS_LEVEL
    )
    staged_lashes = curvature.run_curvature_stages(crop, iris_level, coarse_lashes, thin_lashes)

    # Section 2, and the end of section 3.3: only what lies between Daugman's boundaries is kept.
    crop_pupil, crop_limbus, pupil_radii, has_pupil_edge = _locate_boundaries(detection)
    pupil, limbus = window.map_circle_to_image(crop_pupil), window.map_circle_to_image(crop_limbus)
    visible = np.minimum(visible, compute_circle_distance_map(limbus, window))
    pupil_map = _compute_outline_distance_map(crop_pupil, pupil_radii, crop.shape)
    box, label_map = compose_label_map(
        image.grey.shape,
        (visible, window),
        [
            (Layer.PUPIL, (pupil_map, window)),
            (Layer.REFLECTION, (prediction.reflection_logits, window)),
            (Layer.LASH, (staged_lashes[-1] - np.float32(0.5), window)),
        ],
    )
    outline = (np.array(get_unit_vectors(len(pupil_radii))) * pupil_radii).T * window.scale + (pupil.x, pupil.y)
    # Where the operator and the first UNet disagree, the mask and the circles do not fit each other.
    disagreement = max(
        limbus.compute_max_distance(detection.limbus), pupil.compute_max_distance(detection.pupil.circle)
    )
    return IrisInstance(
        pupil=pupil,
        limbus=limbus,
        eyelids=fit_eyelids(prediction.visible_logits, prediction.limbus_logits, prediction.region_window, limbus),
        confidence=detection.confidence * max(1 - disagreement / limbus.r, 0),
        pupil_visible=has_pupil_edge and is_pupil_edge_visible(image.grey, pupil, limbus),
        # The operator's limbus is a circle, so the gaze angle comes from the first UNet's ellipse.
        off_axis_degrees=estimate_off_axis_degrees(detection.limbus_ellipse),
        closed_partner=detection.closed_partner,
        pupil_ellipse=fit_ellipse(outline),
        limbus_ellipse=Ellipse.from_circle(limbus),
        pupil_outline=outline[:: len(outline) // OUTLINE_POINTS],
        box=box,
        label_map=label_map,
        build_stages=partial(
            _build_stages,
            crop,
            ring,
            prediction.reflection_logits,
            [coarse_lashes, thin_lashes, *staged_lashes],
            visible,
            pupil_map,
            (crop_pupil, crop_limbus),
        ),
    )


def _locate_boundaries(detection: IrisDetection) -> tuple[Circle, Circle, np.ndarray, bool]:
    """In crop pixels: the pupil, the limbus, the pupil's (OUTLINE_RAY_COUNT,) radii, and whether it has an edge."""
    image, window = daugman.remove_glints(detection.prediction.crop), detection.prediction.window
    network_pupil, network_limbus = map(window.map_circle_from_image, (detection.pupil.circle, detection.limbus))
    pupil = daugman.locate_pupil(image)
    is_pupil = pupil.r + pupil.compute_centre_distance(network_limbus) < MAX_PUPIL_EXTENT * network_limbus.r
    if not (is_pupil and _is_supported(image, pupil, network_pupil, daugman.WHOLE_CIRCLE, PUPIL_CHECK)):
        pupil = network_pupil
    side_arcs = daugman.compute_side_arcs(image, pupil)
    limbus = daugman.locate_limbus(image, pupil, (network_limbus.x, network_limbus.y), side_arcs)
    encloses_pupil = pupil.r + pupil.compute_centre_distance(limbus) < limbus.r
    if not (encloses_pupil and _is_supported(image, limbus, network_limbus, side_arcs, LIMBUS_CHECK)):
        limbus = network_limbus
    if not is_pupil_edge_visible(image, pupil, limbus):
        return pupil, limbus, np.full(daugman.OUTLINE_RAY_COUNT, pupil.r), False
    return pupil, limbus, daugman.refine_pupil_boundary(image, pupil), True


def _is_supported(
    image: np.ndarray, circle: Circle, network_circle: Circle, angles: np.ndarray, check: EdgeCheck
) -> bool:
    """Whether the operator's `circle` is near the first UNet's `network_circle`, or lies on a clearly stronger edge.

    The operator has a maximum even where no boundary shows, as in a dark iris or beside a shaded sclera.
    """
    if circle.compute_max_distance(network_circle) < check.max_distance:
        return True
    step, network_step = (
        daugman.measure_edge_step(image, candidate, angles, check.offset) for candidate in (circle, network_circle)
    )
    return step > network_step + check.min_advantage


def _compute_outline_distance_map(centre: Circle, radii: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The float32 signed radial distance to an outline of (N,) `radii` on evenly spaced rays, in pixels."""
    extent = radii.max() + 3
    rows, columns = (slice(max(int(value - extent), 0), int(value + extent) + 1) for value in (centre.y, centre.x))
    x = np.arange(shape[1], dtype=np.float32)[columns] - centre.x
    y = np.arange(shape[0], dtype=np.float32)[rows, None] - centre.y
    lengths, angles = cv2.cartToPolar(*np.array(np.broadcast_arrays(x, y)))
    ray_indices = np.rint(angles * (len(radii) / (2 * np.pi))).astype(int)
    distances = np.full(shape, BACKGROUND_LOGIT, np.float32)
    distances[rows, columns] = radii.take(ray_indices, mode="wrap") - lengths
    return distances


def _build_stages(
    crop: np.ndarray,
    ring: np.ndarray,
    reflections: np.ndarray,
    lash_masks: list[np.ndarray],
    visible: np.ndarray,
    pupil_map: np.ndarray,
    circles: tuple[Circle, Circle],
) -> list[Stage]:
    """The panels of the paper's figure 7."""
    is_unoccluded = reflections <= 0
    names = ["first network", "second network", "curvature stage 1", "curvature stage 2", "curvature stage 3"]
    return [
        Stage("source", crop),
        *(Stage(name, crop, ring & is_unoccluded & ~lashes) for name, lashes in zip(names, lash_masks, strict=True)),
        Stage("modified Daugman", crop, pupil_map, circles),
        Stage("result", crop, (visible > 0) & (pupil_map <= 0) & is_unoccluded & ~lash_masks[-1]),
    ]
