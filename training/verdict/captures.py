"""Groups of captures of one eye, unchanged and under each condition, and their segmentations."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched, chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from limbal.errors import ConfigurationError, NoIris
from limbal.evaluation.datasets import read_dataset
from limbal.formats.capture import Capture
from limbal.formats.containers import read_captures
from limbal.pipeline import LocatedIrises, Pipeline
from limbal.schemas.parameters import ImageParameters
from training.synthetic.eyes import render_eye
from training.synthetic.fields import Rng, sample_log_uniform
from training.synthetic.specs import EyeSpec, sample_eye_spec
from training.verdict.degradations import Frame, degrade_frame, sample_faults, warp_texture
from training.verdict.recipe import Condition, Source

GROUP_SIZE = 4
UNCHANGED = "unchanged"
STRETCH_FACTOR = 1.15
# In iris radii. The renderer repeats a texture exactly, which no real eye does.
TEXTURE_DISPLACEMENTS = 0.004, 0.016


class Variant(NamedTuple):
    """`origin` is the index in its group of the capture that it was made from. `result` is None without an iris."""

    origin: int
    condition: str
    faults: list[str]
    result: LocatedIrises | None


def iterate_groups(source: Source, pipeline: Pipeline) -> Iterator[list[Variant]]:
    rng = np.random.default_rng([source.seed, *source.sensor.encode()])
    groups: Iterable[Iterable[Path | np.ndarray]] = (
        _select_files(rng, source) if source.directory else render_groups(rng, source.group_count)
    )
    for images in groups:
        variants = []
        for origin, image in enumerate(images):
            original = locate_iris(pipeline, image)
            variants.append(Variant(origin, UNCHANGED, [], original))
            for condition in source.conditions if original else ():
                assert original
                faults = sample_faults(rng) if condition == "degraded" else []
                pixels = _apply_condition(rng, original, condition, faults)
                variants.append(Variant(origin, condition, faults, locate_iris(pipeline, pixels)))
        yield variants


def locate_iris(pipeline: Pipeline, image: Path | np.ndarray) -> LocatedIrises | None:
    capture = read_captures(image.read_bytes())[0] if isinstance(image, Path) else Capture(image)
    try:
        return pipeline.locate_irises(capture, ImageParameters(), max_count=1)
    except NoIris:
        return None


def _apply_condition(rng: Rng, original: LocatedIrises, condition: Condition, faults: list[str]) -> np.ndarray:
    pixels, iris = original.source.pixels, original.irises[0]
    if condition == "stretched":
        return cv2.resize(pixels, None, None, STRETCH_FACTOR, 1, cv2.INTER_CUBIC)
    if condition == "half exposure":
        return pixels // 2
    return degrade_frame(rng, Frame.from_pixels(pixels, iris.pupil, iris.limbus), faults)


def _select_files(rng: Rng, source: Source) -> list[tuple[Path, ...]]:
    assert source.directory
    paths_by_eye = defaultdict(list)
    entries = [entry for entry in read_dataset(source.directory) if entry.eye and entry.path.match(source.pattern)]
    for index in rng.permutation(len(entries)):
        paths_by_eye[entries[index].eye].append(entries[index].path)
    rounds = zip_longest(*(batched(paths, GROUP_SIZE, strict=False) for paths in paths_by_eye.values()), fillvalue=())
    groups: list[tuple[Path, ...]] = [group for group in chain.from_iterable(rounds) if len(group) > 1]
    if not groups:
        raise ConfigurationError(f"{source.directory} needs an index.csv whose `eye` column gives an eye two images.")
    # A complete group has more references for each capture.
    return sorted(groups, key=len, reverse=True)[: source.group_count]


def render_groups(rng: Rng, group_count: int) -> Iterator[list[np.ndarray]]:
    for _ in range(group_count):
        eye = sample_eye_spec(rng)
        eye = replace(eye, colour=eye.colour and rng.random() < 0.5, dim_light=False)
        eye = replace(eye, dilation=sample_log_uniform(rng, 0.27, 0.5))
        yield [_render_capture(rng, eye) for _ in range(GROUP_SIZE - 1)]


def _render_capture(rng: Rng, eye: EyeSpec) -> np.ndarray:
    """The same iris in another pose, with other eyelids and another pupil."""
    pose, radius = sample_eye_spec(rng, off_axis_probability=0), rng.uniform(55, 100)
    spec = replace(
        eye,
        width=math.ceil(3.8 * radius),
        height=math.ceil(2.9 * radius),
        limbus=replace(pose.limbus, x=rng.normal(1.9, 0.05) * radius, y=rng.normal(1.45, 0.05) * radius, r=radius),
        dilation=eye.dilation * math.exp(rng.normal(0, 0.12)),
        pupil_shift=pose.pupil_shift,
        upper_opening=max(pose.upper_opening, 0.45),
        lower_opening=max(pose.lower_opening, 0.7),
        corner_level=0.25,
        gaze=pose.gaze,
        foreshortening=pose.foreshortening,
        roll_degrees=pose.roll_degrees,
        yaw_degrees=pose.yaw_degrees,
        lash_count=pose.lash_count,
    )
    rendered = render_eye(spec)
    frame = Frame.from_pixels(rendered.image, rendered.pupil.circle, rendered.limbus.circle)
    warp_texture(rng, frame, rng.uniform(*TEXTURE_DISPLACEMENTS))
    return frame.build_pixels()
