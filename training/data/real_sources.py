"""Labelled directories as training sources."""

import random
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

import numpy as np

from limbal.evaluation.datasets import LabelledImage, read_dataset
from limbal.formats.images.decoding import decode_image
from limbal.geometry import Ellipse
from limbal.imaging.colour import compute_chroma, convert_to_grey
from limbal.imaging.fitting import fit_moment_ellipse
from limbal.inference.manifest import read_manifest
from training.data.cache import compute_cache_key, fill_cache
from training.data.extraction import Annotation, extract_samples
from training.data.labels import label_from_box, label_from_limbus
from training.data.mask_fitting import fit_mask
from training.data.pseudo_labels import TEACHER_MODELS, PseudoLabeler
from training.data.sampler import Category, PreparedSource
from training.data.samples import Sample
from training.recipes.schema import Source

# Each worker process loads a teacher once.
_load_labeler = cache(PseudoLabeler)


def prepare_real_source(
    cache_directory: Path, source: Source, default_kind: str | None, teacher: Path | None, worker_count: int
) -> PreparedSource:
    """`teacher` is the models directory that labels the images that have no mask. Without one, they are left out."""
    entries = read_dataset(source.directory, default_kind)
    if source.max_images:
        entries = random.Random(0).sample(entries, min(source.max_images, len(entries)))
    if teacher is None:
        entries = [entry for entry in entries if entry.kind not in (None, "pupil") or entry.box or entry.limbus]
    paths = [path for entry in entries for path in (entry.path, entry.mask_path) if path]
    if teacher and not all(map(_has_mask, entries)):
        paths += [teacher / read_manifest(teacher).models[name].file for name in TEACHER_MODELS]
    labels = [(entry.kind, entry.box, entry.limbus) for entry in entries]
    directory = cache_directory / f"{source.name}-{compute_cache_key(paths, labels, source.eye_count)}"
    factory = partial(_load_samples, entries, source.eye_count, teacher)
    fill_cache(directory, factory, len(entries), worker_count if entries else 0)
    frame_weight = source.weight if source.frame_weight is None else source.frame_weight
    return PreparedSource(source.name, directory, source.weight, frame_weight)


def _has_mask(entry: LabelledImage) -> bool:
    return entry.kind not in (None, "none", "pupil")


def _load_samples(
    entries: list[LabelledImage], eye_count: int | None, teacher: Path | None, index: int
) -> Iterable[tuple[Category, Sample]]:
    annotation = _annotate_image(entries[index], eye_count, teacher)
    return extract_samples(np.random.default_rng(index), annotation) if annotation else ()


def _annotate_image(entry: LabelledImage, eye_count: int | None, teacher: Path | None) -> Annotation | None:
    image = decode_image(entry.path.read_bytes()).pixels
    if image.ndim == 3 and not compute_chroma(image).any():  # grey and colour images are augmented differently
        image = convert_to_grey(image)
    if entry.kind and _has_mask(entry):
        iris = fit_mask(image, entry.read_mask(image.shape[:2]), entry.kind)
        return Annotation(image, [iris]) if iris else None
    labeler = _load_labeler(teacher) if teacher else None
    if entry.kind == "none":
        if labeler:
            return labeler.annotate_without_iris(image, eye_count or 0)
        return Annotation(image, category="background", has_closed_labels=False)
    if entry.box:
        iris = label_from_box(image, entry.box)
        return Annotation(image, [labeler.refine_box_label(iris, entry.box) if labeler else iris])
    if entry.limbus:
        iris = label_from_limbus(image, Ellipse.from_circle(entry.limbus), 0.03)
        return Annotation(image, [labeler.refine_limbus_label(iris) if labeler else iris])
    assert labeler is not None
    if entry.kind == "pupil":
        return _annotate_about_pupil(labeler, image, entry.read_mask(image.shape[:2]))
    return labeler.annotate_face(image) if eye_count == 2 else labeler.annotate_close_up(image)


def _annotate_about_pupil(labeler: PseudoLabeler, image: np.ndarray, pupil_mask: np.ndarray) -> Annotation | None:
    """A mask of the visible pupil does not outline the iris, so it only confirms the teacher's label."""
    pupil, annotation = fit_moment_ellipse(pupil_mask.astype(np.float32)), labeler.annotate_close_up(image)
    if pupil is None or annotation is None:
        return None
    limbus = annotation.irises[0].limbus
    return annotation if pupil.circle.compute_max_distance(limbus) < limbus.r and pupil.major < 0.8 * limbus.r else None
