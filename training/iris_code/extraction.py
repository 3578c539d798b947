"""The sheets of a labelled directory, cached for each segmentation model."""

import hashlib
import io
from contextlib import suppress
from pathlib import Path

import numpy as np

import limbal
from limbal.errors import ConfigurationError
from limbal.evaluation.datasets import read_dataset
from limbal.formats.files import write_atomically
from limbal.inference.manifest import read_model
from limbal.recognition.sheets import extract_sheet
from training.iris_code.batches import SheetSet
from training.iris_code.recipe import Source


def load_sheets(source: Source, models_directory: Path, work_directory: Path) -> SheetSet:
    """Of the images that have an `eye` and show an iris."""
    entries = [entry for entry in read_dataset(source.directory) if entry.eye][: source.max_images]
    key = (
        read_model(models_directory, "segmenter")
        + repr([(entry.path.resolve(), entry.eye) for entry in entries]).encode()
    )
    path = work_directory / f"sheets-{hashlib.sha256(key).hexdigest()[:12]}.npz"
    if not path.exists():
        segmenter, levels, eyes = limbal.Segmenter(models_directory), [], []
        for entry in entries:
            with suppress(limbal.NoIris):
                levels.append(extract_sheet(segmenter.segment(entry.path)).levels)
                eyes.append(entry.eye)
        content = io.BytesIO()
        np.savez(content, levels=np.array(levels), eyes=np.array(eyes))
        write_atomically(path, content.getvalue())
    with np.load(path) as arrays:
        sheets = SheetSet(arrays["levels"], arrays["eyes"])
    if len(sheets.eye_indices) < 2:
        raise ConfigurationError(f"{source.directory} needs two images each of two eyes: see `eye` in its index.csv.")
    return sheets
