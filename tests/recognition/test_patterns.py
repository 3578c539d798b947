from contextlib import suppress
from itertools import combinations

import numpy as np
import pytest

import limbal
from benchmarks.patterns import PATTERNS, apply_pattern
from limbal.recognition.matching import match_templates
from limbal.recognition.sheets import RAY_COUNT, Sheet
from limbal.schemas.options import WEIGHT_SETS
from tests.recognition.support import GREY, OTHER, encode_fixture, get_encoder, segment_fixture
from tests.support.eyes import SUBJECTS


def build_patterned_image(pattern, name):
    return apply_pattern(pattern, segment_fixture(name), SUBJECTS.index(name))


def get_advice_codes(quality):
    return [advice.code for advice in quality.advice]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_different_irises_with_a_shared_pattern_do_not_match(pattern):
    results = []
    for name in SUBJECTS[:4]:
        with suppress(limbal.NoIris):
            results.append(limbal.segment(build_patterned_image(pattern, name)))
    assert len(results) > 1
    for weights in WEIGHT_SETS:
        templates = map(get_encoder(weights).encode_iris, results)
        assert not any(match_templates(*pair).is_match for pair in combinations(templates, 2))


@pytest.mark.parametrize("pattern", ["printed lens", "overlay"])
def test_a_pattern_that_brings_different_irises_below_the_threshold_is_the_reason(pattern):
    comparison = limbal.compare(*(build_patterned_image(pattern, name) for name in ("subject_1", "subject_9")))
    assert (comparison.match, comparison.reason) == (None, "shared_pattern")
    assert comparison.distance < comparison.threshold


def test_spokes_are_a_pattern_although_they_cover_the_inner_rings():
    generator = np.random.default_rng(0)
    spokes = 128 + 30 * np.sin(np.arange(RAY_COUNT) * (2 * np.pi * 24 / RAY_COUNT))
    templates = [
        get_encoder().encode_sheet(Sheet(generator.normal(spokes, 20, (32, RAY_COUNT)).clip(1, 249).astype(np.uint8)))
        for _ in range(2)
    ]
    assert all(template.has_pattern for template in templates)
    assert match_templates(*templates)[:2] == (None, "shared_pattern")


def test_stripes_are_removed_and_advised_against():
    striped = build_patterned_image("flicker", "subject_1")
    same, different = limbal.compare(GREY, striped), limbal.compare(OTHER, striped)
    assert (same.match, different.match, different.reason) == (True, None, "low_quality")
    assert (same.reference_quality.acceptable, same.probe_quality.acceptable) == (True, False)
    assert get_advice_codes(same.probe_quality)[0] == "remove_pattern"


def test_a_patterned_frame_is_not_enrolled():
    enrollment = limbal.enroll(left=build_patterned_image("flicker", "subject_1"), eyes="left")
    (problem,) = enrollment.problems
    assert (problem.code, get_advice_codes(problem)[0]) == ("quality_too_low", "remove_pattern")
    assert (enrollment.left.record, enrollment.left.result.quality.acceptable) == (None, False)


def test_clean_irises_have_no_pattern():
    names = [*SUBJECTS, "colour", "dilated", "constricted", "half_closed", "off_axis"]
    assert [name for name in names if encode_fixture(name).has_pattern] == []
