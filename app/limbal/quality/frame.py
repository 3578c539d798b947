"""The two ISO/IEC 29794-6 measures of the whole frame. `grey` is (H, W) uint8."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

ENTROPY_SAMPLE_COUNT = 2**15
# The top left quarter of the sharpness kernel, which is symmetric about its middle row and column.
QUARTER_KERNEL = (
    (0, 1, 1, 2, 2),
    (1, 2, 4, 5, 5),
    (1, 4, 5, 3, 0),
    (2, 5, 3, -12, -24),
    (2, 5, 0, -24, -40),
)
KERNEL_SIZE = 9
HALF_POWER = 1_800_000
BAND_PIXELS = 2**19
# A large frame's estimate uses the first rows of each band, if three standard errors about it span less than this
# much sharpness. A small frame cannot be sampled: a few reflections hold most of its power.
MIN_STRIP_COUNT, STRIP_ROWS, MAX_STRIP_ERROR = 8, 4, 1.0

_LEFT_HALF = np.pad(QUARTER_KERNEL, ((0, 4), (0, 0)), "reflect")
_POSITIONS_BY_WEIGHT = {
    weight: np.argwhere(weight == _LEFT_HALF).tolist() for weight in set(_LEFT_HALF.ravel().tolist()) - {0}
}


def compute_entropy(grey: np.ndarray) -> float:
    """In bits, from a regular sample of the pixels."""
    # An odd stride visits both fields of an interlaced frame, and every position in a JPEG block.
    stride = math.isqrt(grey.size // ENTROPY_SAMPLE_COUNT) | 1
    sample = grey[stride // 2 :: stride, stride // 2 :: stride] if min(grey.shape) > stride else grey
    counts = cv2.calcHist([sample], [0], None, [256], [0, 256])
    probabilities = counts[counts > 0] / sample.size
    return abs(float(probabilities.dot(np.log2(probabilities))))


def compute_sharpness(grey: np.ndarray, *, is_exact: bool = True) -> float | None:
    """0 to 100, from the kernel's power at every fourth row and column. None if the kernel does not fit.

    Unless `is_exact`, the power of a frame of over MIN_STRIP_COUNT bands may be estimated from strips.
    """
    if min(grey.shape) < KERNEL_SIZE:
        return None
    row_count, column_count = ((side - 5) // 4 for side in grey.shape)
    band_rows = max(BAND_PIXELS // (16 * column_count), 8)
    grey = grey[: 4 * row_count + 5, : 4 * column_count + 5]
    if not is_exact and row_count > MIN_STRIP_COUNT * band_rows:
        powers = _compute_strip_powers(grey, band_rows)
        power, margin = float(powers.mean()), 3 * float(powers.std()) / math.sqrt(len(powers))
        if _map_power_to_sharpness(power + margin) - _map_power_to_sharpness(max(power - margin, 0)) < MAX_STRIP_ERROR:
            return _map_power_to_sharpness(power)
    total = sum(cv2.norm(band, cv2.NORM_L2SQR) for band in _iterate_response_bands(grey, band_rows))
    return _map_power_to_sharpness(total / (row_count * column_count))


def _compute_strip_powers(grey: np.ndarray, band_rows: int) -> np.ndarray:
    """The mean power of the first STRIP_ROWS responses of each band but the last."""
    # The strips are filtered as one image, in which two rows of responses straddle each seam.
    period = STRIP_ROWS + 2
    tops = range(0, len(grey) - 5, 4 * band_rows)[:-1]
    stacked = np.concatenate([grey[top : top + 4 * period] for top in tops])[:-3]
    responses = np.concatenate(list(_iterate_response_bands(stacked, band_rows)))
    strips = (responses[top : top + STRIP_ROWS] for top in range(0, len(responses), period))
    return np.array([cv2.norm(strip, cv2.NORM_L2SQR) / strip.size for strip in strips])


def _iterate_response_bands(grey: np.ndarray, band_rows: int) -> Iterator[np.ndarray]:
    """`grey` has 4 n + 5 rows and columns."""
    for top in range(0, len(grey) - 5, 4 * band_rows):
        yield _compute_responses(grey[top : top + 4 * band_rows + 5])


def _map_power_to_sharpness(power: float) -> float:
    return 100 * power**2 / (power**2 + HALF_POWER**2)


def _compute_responses(band: np.ndarray) -> np.ndarray:
    """The uint16 magnitudes, by a polyphase convolution, whose positive and negative sums each fit 16 bits."""
    blocks = cv2.copyMakeBorder(band, 0, 3, 0, 3, cv2.BORDER_CONSTANT).view("<u4")
    height, width = len(blocks) // 4, blocks.shape[1]
    blocks = blocks.reshape(height, 4, width).swapaxes(0, 1)
    # One buffer for the large arrays: as several, glibc would return them to the system after every image.
    buffer = np.empty((8, 4 * height * width), np.uint16)
    # Sixteen flat images, one for each column and row of a 4x4 block, so that every operand below is contiguous.
    phases, pair_sums = buffer[:4], buffer[4:, :-2]
    phases[0].reshape(blocks.shape)[:] = blocks  # truncates each word of four pixels to its first two
    blocks >>= 16
    phases[2].reshape(blocks.shape)[:] = blocks
    for even, odd in (phases[:2], phases[2:]):
        np.right_shift(even, 8, odd)
        even &= 255
    # The kernel's columns 0 and 8, 1 and 7, 2 and 6, and 3 and 5 have the same weights.
    columns = [
        np.add(phases[left, :-2], phases[right % 4, right // 4 :][: pair_sums.shape[1]], pair_sums[left])
        for left, right in enumerate((8, 7, 6, 5))
    ]
    columns.append(phases[0, 1:])
    starts = [(row % 4 * height + row // 4) * width for row in range(KERNEL_SIZE)]
    sums = np.zeros((2, (height - 2) * width), np.uint16)
    length = sums.shape[1] - 2
    for weight, positions in _POSITIONS_BY_WEIGHT.items():
        first, *others = [columns[column][starts[row] : starts[row] + length] for row, column in positions]
        total = first + others.pop() if others else first.copy()
        for tap in others:
            total += tap
        total *= abs(weight)
        sums[int(weight < 0), :length] += total
    return cv2.absdiff(*sums.reshape(2, -1, width))[:, :-2]
