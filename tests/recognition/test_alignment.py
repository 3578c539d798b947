from dataclasses import replace

import numpy as np
import pytest

from limbal.recognition.alignment import align_templates, compute_rigid_score_matrix
from limbal.recognition.sheets import RAY_COUNT, extract_sheet
from limbal.schemas.options import WEIGHT_SETS
from tests.recognition.support import encode_fixture, get_encoder, segment_fixture


def encode_shifted_rays(shifts, weights="research"):
    sheet = extract_sheet(segment_fixture("subject_1"))
    rays = np.arange(RAY_COUNT) - np.rint(shifts).astype(int)
    return get_encoder(weights).encode_sheet(replace(sheet, levels=sheet.levels.take(rays, 1, mode="wrap")))


@pytest.mark.parametrize("weights", WEIGHT_SETS)
def test_sectors_that_an_off_centre_boundary_has_turned_are_aligned(weights):
    reference = encode_fixture("subject_1", weights)
    probe = encode_shifted_rays(3 * np.sin(np.arange(RAY_COUNT) * 2 * np.pi / RAY_COUNT), weights)
    assert align_templates(reference, probe).score > 1.4 * compute_rigid_score_matrix([reference, probe])[0, 1]


def test_the_cells_of_a_rigid_match_sum_to_its_score():
    reference, probe = encode_fixture("subject_1"), encode_shifted_rays(2)
    alignment = align_templates(reference, probe)
    assert alignment.rotation == 2
    assert alignment.cell_scores.sum() == pytest.approx(compute_rigid_score_matrix([reference, probe])[0, 1], rel=0.05)
    assert alignment.cell_bit_counts.sum() == np.count_nonzero(reference.code)


def test_a_rolled_capture_scores_a_little_less_than_an_upright_one():
    upright, rolled = (align_templates(encode_fixture("subject_1"), encode_shifted_rays(shift)) for shift in (2, 64))
    assert 1 < upright.score - rolled.score < 2
