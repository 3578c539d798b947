from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from limbal.gallery import index as index_module
from limbal.gallery.descriptors import PHASORS, SHAPE, compute_descriptor, fit_projection, quantize_descriptor
from limbal.gallery.index import BLOCK_SIZE, DescriptorIndex
from tests.gallery.conftest import SEGMENTER, encode_noise

IRIS_COUNT = 2 * BLOCK_SIZE + 7


@pytest.fixture(scope="module")
def descriptors():
    values = np.random.default_rng(0).standard_normal((IRIS_COUNT, *SHAPE), np.float32).view(np.complex64)
    return values / np.linalg.norm(values, axis=(1, 2), keepdims=True)


@pytest.fixture
def index(descriptors):
    """Iris i is eye (i + 1) % 2 of subject (i + 1) // 2 + 1, so that a subject spans two blocks."""
    index = DescriptorIndex()
    for positions in np.split(np.arange(IRIS_COUNT), [1, BLOCK_SIZE - 3]):
        content = b"".join(map(quantize_descriptor, descriptors[positions]))
        index.append_irises((positions + 1) // 2 + 1, (positions + 1) % 2, content)
    return index


def list_positions(entries):
    return sorted(2 * (entry.subject_key - 1) + entry.eye_index - 1 for entry in entries)


def test_the_scan_ranks_as_the_correlation_at_every_rotation_does(index, descriptors, monkeypatch):
    probe = descriptors[:8].sum(0) * PHASORS[100, :, None]
    scores = (np.einsum("fc,nfc->nf", probe.conj(), descriptors) @ PHASORS.T).real.max(1)
    expected = sorted(np.argsort(scores)[-8:])
    assert list_positions(index.select_shortlist(probe[None], 8)) == expected
    monkeypatch.setattr(index_module, "BLOCKS_PER_TASK", 1)
    with ThreadPoolExecutor(2) as threads:
        assert list_positions(index.select_shortlist(probe[None], 8, map_tasks=threads.map)) == expected


@pytest.mark.parametrize("rotation", [0, 1, 37, 64, 127])
def test_each_probe_finds_its_iris_at_any_rotation(index, descriptors, rotation):
    entries = index.select_shortlist(descriptors[[5, -1]] * PHASORS[rotation, :, None], 1)
    assert [(entry.probe_index, *list_positions([entry])) for entry in entries] == [(0, 5), (1, IRIS_COUNT - 1)]


def test_a_removed_subject_is_erased_in_both_blocks(index, descriptors):
    index.remove_subject(BLOCK_SIZE // 2 + 1)
    remaining = list_positions(index.select_shortlist(descriptors[:1], 10 * IRIS_COUNT))
    assert set(range(IRIS_COUNT)) - set(remaining) == {BLOCK_SIZE - 1, BLOCK_SIZE}
    assert not index._blocks[0].values[..., -1].any()
    assert not index._blocks[1].values[..., 0].any()


def test_earlier_subjects_take_no_room_in_a_search_of_later_ones(index, descriptors):
    entries = index.select_shortlist(descriptors[-4:-3], 2, after_key=IRIS_COUNT // 2)
    assert list_positions(entries) == [IRIS_COUNT - 2, IRIS_COUNT - 1]
    assert index.select_shortlist(descriptors[:1], 2, after_key=IRIS_COUNT) == []


def test_the_frames_of_an_eye_are_aligned_before_they_are_summed():
    projection = fit_projection(SEGMENTER.pipeline.iris_encoder)
    codes = [encode_noise(1).code, encode_noise(1, shift=10).code]
    first, both = compute_descriptor(projection, codes[:1]), compute_descriptor(projection, codes)
    assert np.vdot(first, both).real > 0.98
    assert not compute_descriptor(projection, [0 * codes[0]]).any()
