"""Print the fraction of flash-lit eyes that the `unsupervised` method locates. None of them was used for fitting."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

import limbal
from limbal.evaluation.datasets import read_dataset
from limbal.evaluation.metrics import MAX_LIMBUS_ERROR, MAX_PUPIL_ERROR
from training.synthetic.fields import Rng
from training.unsupervised.flash import LabelledEye, augment_as_flash_eye, render_flash_eye

SEED = 1
RENDERED_COUNT, AUGMENTATIONS_PER_IMAGE = 200, 3


def is_eye_located(eye: LabelledEye) -> bool:
    assert eye.limbus
    assert eye.pupil
    try:
        result = limbal.segment(eye.image, "unsupervised")
    except limbal.NoIris:
        return False
    return (
        result.limbus.compute_max_distance(eye.limbus) <= MAX_LIMBUS_ERROR * eye.limbus.r
        and result.pupil.compute_max_distance(eye.pupil) <= MAX_PUPIL_ERROR * eye.limbus.r
    )


def augment_dataset(rng: Rng, directory: Path) -> Iterator[LabelledEye]:
    """The circles are the data set's own, and the upper eyelid is that of the `fast` method."""
    for entry in read_dataset(directory):
        if entry.pupil:
            result = limbal.segment(entry.path, "fast")
            eye = LabelledEye(result.pixels, entry.limbus, entry.pupil)
            yield from (augment_as_flash_eye(rng, eye, result.eyelids.upper) for _ in range(AUGMENTATIONS_PER_IMAGE))


def print_located_fraction(name: str, eyes: Iterable[LabelledEye]) -> None:
    outcomes = [is_eye_located(eye) for eye in eyes]
    print(f"{name}: {np.mean(outcomes):.3f} of {len(outcomes)} located")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.unsupervised.evaluate", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of the research sets")
    directory, rng = parser.parse_args().data / "ubiris-v1" / "val", np.random.default_rng(SEED)
    print_located_fraction("rendered", (render_flash_eye(rng) for _ in range(RENDERED_COUNT)))
    print_located_fraction("augmented ubiris-v1", augment_dataset(rng, directory))


if __name__ == "__main__":
    main()
