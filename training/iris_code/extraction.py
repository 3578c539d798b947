"""The irises of a labelled directory or of the renderer, cached for each segmentation model."""

import hashlib
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from limbal.errors import ConfigurationError
from limbal.evaluation.datasets import read_dataset
from limbal.formats.files import write_atomically
from limbal.inference.manifest import read_model
from limbal.pipeline import Pipeline
from limbal.recognition.sheets import Sheet
from training.iris_code.imitation import imitate_sensor
from training.iris_code.recipe import Source
from training.iris_crop import IrisCrop, crop_iris
from training.verdict.captures import locate_iris, render_groups


@dataclass(frozen=True)
class IrisSet:
    """N irises of one sensor, and the (N,) identity of each one's eye."""

    crops: list[IrisCrop]
    sheets: list[Sheet]
    eyes: np.ndarray

    @cached_property
    def eye_indices(self) -> list[np.ndarray]:
        """The indices of the irises of each eye that has at least two."""
        groups = (np.flatnonzero(self.eyes == eye) for eye in np.unique(self.eyes))
        return [indices for indices in groups if len(indices) > 1]


def load_irises(source: Source, models_directory: Path, work_directory: Path) -> IrisSet:
    """Of the images that have an `eye` and show an iris."""
    images = _list_files(source) if source.directory else _render_images(source)
    key = read_model(models_directory, "segmenter") + repr(images if source.directory else source).encode()
    path = work_directory / f"irises-{hashlib.sha256(key).hexdigest()[:12]}.pickle"
    if not path.exists():
        pipeline, crops, eyes = Pipeline(models_directory), list[IrisCrop](), []
        for eye, image in images:
            if located := locate_iris(pipeline, image):
                crop = crop_iris(located.source, located.irises[0])
                crops.append(crop if source.directory else imitate_sensor(crop, int(eye), len(crops)))
                eyes.append(eye)
        write_atomically(path, pickle.dumps(IrisSet(crops, [crop.unwrap_iris() for crop in crops], np.array(eyes))))
    irises: IrisSet = pickle.loads(path.read_bytes())
    if len(irises.eye_indices) < 2:
        raise ConfigurationError(f"{source.directory} needs two images each of two eyes: see `eye` in its index.csv.")
    return irises


def _list_files(source: Source) -> list[tuple[str, Path]]:
    assert source.directory
    files = [(entry.eye, entry.path.resolve()) for entry in read_dataset(source.directory) if entry.eye]
    return files[: source.max_images]


def _render_images(source: Source) -> Iterator[tuple[str, np.ndarray]]:
    for index, images in enumerate(render_groups(np.random.default_rng(0), source.rendered_eye_count)):
        yield from ((str(index), image) for image in images)
