"""The fit of the `unsupervised` method's score, on a few rendered eyes."""

import numpy as np

from limbal.methods.unsupervised.coefficients import COEFFICIENTS
from limbal.methods.unsupervised.scoring import MIN_SCORE, Hypothesis
from tests.support.eyes import CLOSED_EYES, SUBJECTS, load_eye
from training.unsupervised.__main__ import format_module
from training.unsupervised.examples import MIN_FALSE_ERROR, measure_example
from training.unsupervised.fitting import fit_score
from training.unsupervised.flash import LabelledEye, render_flash_eye


def test_fitted_score_selects_the_irises_and_is_written_as_a_module():
    rng, colour_eye = np.random.default_rng(0), load_eye("colour")
    dark_image = colour_eye.image.copy()
    dark_image[colour_eye.visible] = (30, 20, 16)
    eyes = [LabelledEye(eye.image, eye.limbus.circle, eye.pupil.circle) for eye in map(load_eye, SUBJECTS)]
    eyes += [LabelledEye(dark_image, colour_eye.limbus.circle, colour_eye.pupil.circle)]
    open_examples = [measure_example(eye) for eye in eyes + [render_flash_eye(rng) for _ in range(5)]]
    closed_examples = [measure_example(LabelledEye(load_eye(name).image)) for name in CLOSED_EYES]

    score = fit_score(open_examples + closed_examples, closed_examples)

    for example in open_examples:
        scores = score.compute_scores(example).max(1)
        assert scores.max() > MIN_SCORE
        assert example.limbus_errors[scores.argmax()] <= MIN_FALSE_ERROR
    assert np.median([score.compute_scores(example).max() for example in closed_examples]) < MIN_SCORE
    constants = {}
    exec(format_module(score), constants)
    assert list(constants["COEFFICIENTS"]) == list(COEFFICIENTS)
    assert constants["COEFFICIENTS"]["pupil_votes"][Hypothesis.DARK_IRIS] == 0
