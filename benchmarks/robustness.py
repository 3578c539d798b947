"""Measures whether the circles follow an image that is shifted, scaled, rotated, mirrored or padded."""

import argparse
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from limbal import Circle, NoIris, Segmentation, segment
from limbal.evaluation.datasets import read_dataset
from limbal.schemas.options import METHODS, Method

TRANSFORMS = ("shifted by 1", "scaled by 0.4", "scaled by 4", "rotated by 25", "rotated by -25", "mirrored", "padded")
TOLERANCE = 0.06  # iris radii


def transform_image(pixels: np.ndarray, transform: str) -> tuple[np.ndarray, np.ndarray]:
    """The transformed (H, W) or (H, W, 3) image, and the (2, 3) affine matrix from the original to it."""
    height, width = pixels.shape[:2]
    if transform == "mirrored":
        return cv2.flip(pixels, 1), np.array([[-1, 0, width - 1], [0, 1, 0]])
    if transform == "padded":
        left, top = round(0.85 * width), round(0.2 * height)
        borders = top, height - top, left, width - left
        padded = cv2.copyMakeBorder(pixels, *borders, cv2.BORDER_CONSTANT, value=cv2.mean(pixels))
        return padded, np.array([[1, 0, left], [0, 1, top]])
    amount = float(transform.split()[-1])
    matrix: np.ndarray
    if transform.startswith("shifted"):
        matrix = np.array([[1, 0, amount], [0, 1, amount]])
        return cv2.warpAffine(pixels, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE), matrix
    if transform.startswith("rotated"):
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), amount, 1)
        return cv2.warpAffine(pixels, matrix, (width, height)), matrix
    scaled = cv2.resize(pixels, None, None, amount, amount, cv2.INTER_AREA if amount < 1 else cv2.INTER_CUBIC)
    return scaled, np.array([[amount, 0, (amount - 1) / 2], [0, amount, (amount - 1) / 2]])


def measure_drift(original: Segmentation, transform: str) -> float:
    """The larger distance of the two circles from their expected positions, in iris radii; infinite for `NoIris`."""
    pixels, matrix = transform_image(original.pixels, transform)
    scale = float(np.hypot(*matrix[0, :2]))
    try:
        result = segment(pixels, original.method)
    except NoIris:
        return np.inf

    def transform_circle(circle: Circle) -> Circle:
        x, y = matrix @ (circle.x, circle.y, 1)
        return Circle(x, y, scale * circle.r)

    pairs = (result.pupil, original.pupil), (result.limbus, original.limbus)
    distance = max(actual.compute_max_distance(transform_circle(expected)) for actual, expected in pairs)
    return distance / (scale * original.limbus.r)


def measure_stable_fractions(directory: Path, method: Method, image_count: int) -> np.ndarray:
    """For each transform, the fraction of images whose drift is within TOLERANCE."""
    entries, drifts = read_dataset(directory), []
    for entry in entries[:: max(len(entries) // image_count, 1)]:
        with suppress(NoIris):
            original = segment(entry.path, method)
            drifts.append([measure_drift(original, transform) for transform in TRANSFORMS])
    return (np.array(drifts) <= TOLERANCE).mean(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--method", choices=METHODS, default="fast")
    parser.add_argument("--count", type=int, default=100, help="about how many images to take from each directory")
    arguments = parser.parse_args()
    print("| |", *(f"{transform} |" for transform in TRANSFORMS), "\n" + "|---" * (len(TRANSFORMS) + 1) + "|")
    for directory in arguments.directories:
        fractions = measure_stable_fractions(directory, arguments.method, arguments.count)
        print(f"| {directory} |", *(f"{fraction:.0%} |" for fraction in fractions), flush=True)


if __name__ == "__main__":
    main()
