"""Ohmaid, Eddarouich, Bourouhou and Timouyas (2020): neural clustering, then Canny and Hough."""

import math
from functools import partial

import cv2
import numpy as np

from limbal.detection.eye_pairs import MIN_TWO_EYE_ASPECT_RATIO, is_close_up, is_eye_pair
from limbal.errors import NoIris
from limbal.geometry import Circle, Ellipse, Eyelids
from limbal.imaging.colour import compute_red_weighted_grey
from limbal.imaging.eyelids import LOWER, UPPER
from limbal.imaging.masks import compose_label_map, compute_circle_distance_map
from limbal.imaging.polar import is_pupil_edge_visible, trace_pupil_contour
from limbal.imaging.sampling import CropSpec, Window
from limbal.imaging.source import SourceImage
from limbal.methods import SegmentIrises
from limbal.methods.unsupervised.eyelids import compute_eyelid_edge_weights, find_eyelid
from limbal.methods.unsupervised.glints import find_central_glint, remove_glints
from limbal.methods.unsupervised.hough import Edges
from limbal.methods.unsupervised.limbus import find_limbus
from limbal.methods.unsupervised.occluders import compute_occluder_maps
from limbal.methods.unsupervised.proposals import build_overview_window
from limbal.methods.unsupervised.pupil import find_constricted_pupil, find_pupil
from limbal.methods.unsupervised.regions import Regions, segment_regions
from limbal.methods.unsupervised.sampler import ContentSampler
from limbal.methods.unsupervised.scoring import Candidate, find_candidates, suppress_conflicts
from limbal.methods.unsupervised.sectors import measure_eye_levels
from limbal.results import IrisInstance, Layer, Stage

# The clustering sees a band across the iris and the sclera on both sides, and little of the eyelids.
CLUSTERING_CROP, CLUSTERING_TOP, CLUSTERING_HEIGHT = CropSpec(84, 28.0), 26, 40
FINE_CROP = CropSpec(132, 54.0)
MIN_RADIUS = 6.0  # image pixels
ESTIMATED_PUPIL_RATIO = 0.35  # of the limbus's radius
MAX_PAIR_SLOPE = 0.6  # of the line through two irises
SCORE_TEMPERATURE = 3.0


def build_method() -> SegmentIrises:
    return lambda image, _: segment_irises(image)


def segment_irises(image: SourceImage) -> list[IrisInstance]:
    sampler = ContentSampler(image)
    candidates = _search_image(image, sampler)
    if not candidates:
        raise NoIris(
            "No iris was found. `unsupervised` needs a close-up of one or both eyes: use method=fast for a face."
        )
    if (radius := candidates[0].limbus.r) < MIN_RADIUS:
        raise NoIris(f"The iris radius, about {radius:.1f} px, is below the minimum of {MIN_RADIUS} px.", "too_small")
    return [_build_instance(image, sampler, candidate) for candidate in candidates]


def _search_image(image: SourceImage, sampler: ContentSampler) -> list[Candidate]:
    is_other_eye, (rows, columns) = partial(_is_other_eye, image), image.content_box
    candidates = find_candidates(sampler, build_overview_window(rows, columns), is_other_eye)
    is_wide = columns.stop - columns.start >= MIN_TWO_EYE_ASPECT_RATIO * (rows.stop - rows.start)
    if not is_wide or any(is_close_up(candidate.limbus, image) for candidate in candidates):
        return candidates
    # In a two-eye frame the clearer eye may take most proposals, so a half without an iris is searched on its own.
    middle = (columns.start + columns.stop) // 2
    for half in (slice(columns.start, middle), slice(middle, columns.stop)):
        if not any(half.start <= candidate.limbus.x < half.stop for candidate in candidates):
            candidates += find_candidates(sampler, build_overview_window(rows, half), is_other_eye)
    return suppress_conflicts(candidates, is_other_eye)


def _is_other_eye(image: SourceImage, limbus: Circle, other: Circle) -> bool:
    """A false second iris would give both a side, so none is accepted in a close-up or far from the horizontal."""
    is_level = abs(other.y - limbus.y) < MAX_PAIR_SLOPE * abs(other.x - limbus.x)
    return is_level and is_eye_pair(limbus, other) and not is_close_up(limbus, image)


def _build_instance(image: SourceImage, sampler: ContentSampler, candidate: Candidate) -> IrisInstance:
    # Section 2.1: classes of pixels, then two regions. Section 2.2: the limbus, from their border.
    band_window = CLUSTERING_CROP.build_window(candidate.limbus)
    band_window = band_window.crop(0, CLUSTERING_TOP, band_window.width, CLUSTERING_HEIGHT)
    band = cv2.medianBlur(sampler.sample_compressed(band_window), 5)
    band_limbus = band_window.map_circle_from_image(candidate.limbus)
    band_pupil = band_window.map_circle_from_image(candidate.pupil) if candidate.pupil else None
    regions = segment_regions(band, band_limbus)
    fit = find_limbus(compute_red_weighted_grey(band), regions, band_limbus, band_pupil)
    limbus = band_window.map_circle_to_image(fit.limbus)

    # Section 3: the pupil, inside the limbus.
    window = FINE_CROP.build_window(limbus)
    crop, crop_limbus = compute_red_weighted_grey(sampler.sample(window)), window.map_circle_from_image(limbus)
    crop_pupil, is_pupil_visible = _measure_pupil(crop, window, crop_limbus, candidate)
    pupil = window.map_circle_to_image(crop_pupil)
    iris_level = measure_eye_levels(crop, crop_pupil, crop_limbus).iris.median

    # Sections 2.2 and 3: the eyelids, and the ring between their horizontal cuts.
    edge_weights = compute_eyelid_edge_weights(crop, crop_pupil, crop_limbus, iris_level)
    eyelids = Eyelids(*(find_eyelid(edge_weights, window, crop_limbus, side) for side in (UPPER, LOWER)))
    visible, pupil_map = compute_circle_distance_map(limbus, window), compute_circle_distance_map(pupil, window)
    for eyelid, side in ((eyelids.upper, UPPER), (eyelids.lower, LOWER)):
        if eyelid:
            visible = np.minimum(visible, side * (window.grid[1] - eyelid.cut_y))
    ring = np.minimum(visible, -pupil_map)
    lashes, reflections = compute_occluder_maps(crop, ring, FINE_CROP.radius, iris_level)
    occluders = [(Layer.PUPIL, pupil_map), (Layer.REFLECTION, reflections), (Layer.LASH, lashes)]
    box, label_map = compose_label_map(
        image.grey.shape, (visible, window), [(layer, (values, window)) for layer, values in occluders]
    )
    pupil_ellipse = Ellipse.from_circle(pupil)
    return IrisInstance(
        pupil=pupil,
        limbus=limbus,
        eyelids=eyelids,
        confidence=1 / (1 + math.exp(-candidate.score / SCORE_TEMPERATURE)),
        pupil_visible=is_pupil_visible,
        pupil_ellipse=pupil_ellipse,
        limbus_ellipse=Ellipse.from_circle(limbus),
        pupil_outline=trace_pupil_contour(image.grey, pupil_ellipse, eyelids),
        box=box,
        label_map=label_map,
        build_stages=partial(
            _build_stages,
            band,
            regions,
            fit.edges,
            crop,
            window,
            edge_weights,
            (crop_pupil, crop_limbus),
            eyelids,
            ring,
            (lashes, reflections),
        ),
    )


def _measure_pupil(crop: np.ndarray, window: Window, limbus: Circle, candidate: Candidate) -> tuple[Circle, bool]:
    """The pupil, and whether its edge shows. It and `limbus` are in the pixels of `crop`, sampled on `window`."""
    concentric = Circle(limbus.x, limbus.y, ESTIMATED_PUPIL_RATIO * limbus.r)
    if not candidate.pupil:
        return concentric, False
    without_glints = remove_glints(crop, limbus)
    if candidate.is_constricted:
        glint, _ = find_central_glint(crop, without_glints, limbus)
        pupil, votes = find_constricted_pupil(without_glints, limbus, glint)
    else:
        pupil, votes = find_pupil(without_glints, limbus, window.map_circle_from_image(candidate.pupil))
    is_visible = votes > 0 and is_pupil_edge_visible(without_glints, pupil, limbus)
    # The priors keep a constricted pupil plausible even where its edge is too faint to count as visible.
    return pupil if is_visible or (candidate.is_constricted and votes > 0) else concentric, is_visible


def _build_stages(
    band: np.ndarray,
    regions: Regions,
    limbus_edges: Edges,
    crop: np.ndarray,
    window: Window,
    eyelid_edge_weights: np.ndarray,
    circles: tuple[Circle, Circle],
    eyelids: Eyelids,
    ring: np.ndarray,
    occluder_maps: tuple[np.ndarray, np.ndarray],
) -> list[Stage]:
    ranks = regions.class_ranks
    return [
        Stage("clusters", (ranks * 255 // max(ranks.max(), 1)).astype(np.uint8)),
        Stage("two regions", compute_red_weighted_grey(band), regions.iris_mask),
        Stage("Canny edges", (255 * limbus_edges.draw_weights(ranks.shape)).astype(np.uint8)),
        Stage("horizontal edges", crop, eyelid_edge_weights > 0.05),
        Stage("Hough circles and lids", crop, None, circles, window.map_eyelids_from_image(eyelids)),
        Stage("between the cuts", crop, np.minimum(ring, -np.maximum(*occluder_maps))),
    ]
