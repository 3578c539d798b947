import torch

from limbal.inference.manifest import get_bundled_models_directory
from training.recipes.schema import VerifierFit
from training.verifier import TERMS, fit_coefficients, fit_verifier


def test_logistic_regression_recovers_the_coefficients():
    torch.manual_seed(0)
    terms, expected = torch.randn(20_000, len(TERMS)).double(), torch.linspace(-1, 1, len(TERMS)).double()
    coefficients = fit_coefficients(terms, torch.bernoulli((terms @ expected).sigmoid()))
    assert list(coefficients) == list(TERMS)
    assert (torch.tensor(list(coefficients.values())) - expected).abs().max() < 0.1


def test_cost_of_a_false_positive_lowers_only_the_constant(sampler):
    neutral, strict = (
        fit_verifier(get_bundled_models_directory(), sampler, VerifierFit(frame_count=8, false_positive_cost=cost), 0)
        for cost in (1, 4)
    )
    assert neutral["is_close_up"] != 0
    assert strict["constant"] < neutral["constant"] - 1
    assert strict | {"constant": 0} == neutral | {"constant": 0}
