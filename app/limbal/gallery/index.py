"""The descriptors of all stored irises, in memory, and the scan that shortlists them."""

import bisect
from collections.abc import Callable, Iterable, Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from limbal.gallery.descriptors import PHASORS, QUANTIZED_LENGTH, SHAPE

# Irises. As float32, a block fits in a core's cache.
BLOCK_SIZE = 512
BLOCKS_PER_TASK = 32
REMOVED = -1  # in place of an eye's index

# (2, rotations, frequencies): the cosines and the sines of half a turn.
_HALF_TURN = np.stack([PHASORS.real, PHASORS.imag])[:, : len(PHASORS) // 2 + 1] / np.float32(QUANTIZED_LENGTH)

type MapFunction = Callable[..., Iterable[Any]]


class ShortlistEntry(NamedTuple):
    probe_index: int
    subject_key: int
    eye_index: int


class _Block:
    def __init__(self) -> None:
        self.count = 0
        self.keys = np.zeros(BLOCK_SIZE, np.int64)
        self.eyes = np.full(BLOCK_SIZE, REMOVED, np.int8)
        self.values = np.zeros((*SHAPE, BLOCK_SIZE), np.int8)

    def get_last_key(self) -> int:
        return self.keys.item(self.count - 1)


class DescriptorIndex:
    """Irises are in the order of their subjects' keys, and never move, so growth copies nothing.

    Only one thread may append, but any may meanwhile search or remove.
    """

    def __init__(self) -> None:
        self._blocks: list[_Block] = []

    def append_irises(self, keys: Sequence[int], eye_indices: Sequence[int], descriptors: bytes) -> None:
        """`descriptors` holds the quantized descriptor of each. No key may be less than an earlier one."""
        values, start = np.frombuffer(descriptors, np.int8).reshape(-1, *SHAPE), 0
        while start < len(keys):
            block = self._blocks[-1] if self._blocks and self._blocks[-1].count < BLOCK_SIZE else _Block()
            count = min(BLOCK_SIZE - block.count, len(keys) - start)
            source, target = slice(start, start + count), slice(block.count, block.count + count)
            block.values[..., target] = values[source].transpose(1, 2, 0)
            block.keys[target], block.eyes[target] = keys[source], eye_indices[source]
            block.count += count
            if block.count == count:
                self._blocks.append(block)
            start += count

    def remove_subject(self, key: int) -> None:
        """Overwrite the subject's descriptors with zeros."""
        first = bisect.bisect_left(self._blocks, key, key=_Block.get_last_key)
        for block in self._blocks[first : first + 2]:
            is_removed = block.keys == key
            block.eyes[is_removed], block.values[..., is_removed] = REMOVED, 0

    def select_shortlist(
        self, probes: np.ndarray, size: int, after_key: int = 0, map_tasks: MapFunction = map
    ) -> list[ShortlistEntry]:
        """For each probe, the `size` irises that correlate best with it, among the subjects after `after_key`.

        Args:
            probes: (probes, frequencies, components) complex64 descriptors.
        """
        blocks = self._blocks[bisect.bisect_right(self._blocks, after_key, key=_Block.get_last_key) :]
        if not blocks:
            return []
        # (probes, 2, frequencies, 1, 2 components): the real and the imaginary part of a product with the conjugate.
        weights = np.stack([probes, 1j * probes], 1).view(np.float32)[..., None, :]
        tasks = batched(blocks, BLOCKS_PER_TASK, strict=False)
        scores = np.hstack(list(map_tasks(lambda task: _score_blocks(weights, task), tasks)))
        scores[:, :BLOCK_SIZE][:, blocks[0].keys <= after_key] = -np.inf
        size = min(size, scores.shape[1])
        entries = []
        for probe_index, probe_scores in enumerate(scores):
            for position in np.argpartition(probe_scores, -size)[-size:].tolist():
                block, column = blocks[position // BLOCK_SIZE], position % BLOCK_SIZE
                key, eye_index = block.keys.item(column), block.eyes.item(column)
                if key > after_key and eye_index != REMOVED:
                    entries.append(ShortlistEntry(probe_index, key, eye_index))
        return entries


def _score_blocks(weights: np.ndarray, blocks: Sequence[_Block]) -> np.ndarray:
    """(probes, irises) float32: the correlation at the best rotation. An unused or removed column scores 0."""
    scores = np.empty((len(weights), len(blocks), BLOCK_SIZE), np.float32)
    values = np.empty((*SHAPE, BLOCK_SIZE), np.float32)
    for index, block in enumerate(blocks):
        values[:] = block.values
        # Opposite rotations share the cosine term and negate the sine term, which halves the inverse transform.
        even, odd = (_HALF_TURN @ (weights @ values)[..., 0, :]).swapaxes(0, 1)
        even += np.abs(odd, out=odd)
        even.max(1, out=scores[:, index])
    return scores.reshape(len(weights), -1)
