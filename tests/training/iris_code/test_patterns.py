from functools import cache
from itertools import combinations

import numpy as np
import pytest

from limbal.inference.perceptron import Perceptron
from limbal.recognition.matching import MATCH_THRESHOLD, match_templates
from limbal.schemas.options import WEIGHT_SETS
from tests.recognition.support import get_encoder, segment_fixture
from tests.support.eyes import SUBJECTS
from training.iris_code.pattern_model import EYES_PER_PATTERN, Pair, fit_pattern_model
from training.iris_code.patterns import sample_pattern
from training.iris_code.recipe import load_recipe
from training.iris_crop import crop_iris


@cache
def build_patterned_sheets(seed):
    rng = np.random.default_rng([1, seed])
    pattern, results = sample_pattern(rng), map(segment_fixture, SUBJECTS)
    return [pattern.apply_to(rng, crop_iris(result.source, result.iris)).unwrap_iris() for result in results]


@pytest.mark.parametrize("weights", WEIGHT_SETS)
def test_random_patterns_bring_different_irises_together_and_none_matches(weights):
    matches = [
        match_templates(*pair)
        for seed in range(40)
        for pair in combinations(map(get_encoder(weights).encode_sheet, build_patterned_sheets(seed)), 2)
    ]
    assert sum(match.distance < MATCH_THRESHOLD for match in matches) > 20
    assert not any(match.is_match for match in matches)


def test_the_fitted_model_passes_the_stated_fraction_of_patterned_pairs():
    rng, recipe = np.random.default_rng(0), load_recipe("research").model_copy(update={"pattern_count": 200})
    pairs = [Pair(is_genuine, 10, {"inner_score": rng.normal(4 * is_genuine)}) for is_genuine in [True, False] * 2000]
    model = Perceptron(fit_pattern_model(pairs, recipe, 7))
    passed = [pair.is_genuine for pair in pairs if model.compute_outputs(pair.features)[0] > 0]
    pair_count = recipe.pattern_count * EYES_PER_PATTERN * (EYES_PER_PATTERN - 1) / 2
    assert passed.count(False) == pytest.approx(recipe.pattern_false_match_rate * pair_count, abs=2)
    assert passed.count(True) > 1800
