import shutil

import cv2
import numpy as np
import pytest

import limbal
from limbal.inference.manifest import get_bundled_models_directory, load_model
from limbal.quality.model import VerdictModel
from limbal.schemas.quality import QualityLimits
from tests.support.eyes import load_eye
from training.verdict.__main__ import main
from training.verdict.degradations import CAUSES, FAULTS, Frame, degrade_frame
from training.verdict.fitting import fit_weights
from training.verdict.recipe import Recipe, load_recipe
from training.verdict.samples import LabelledSample, Sample

RECIPE = """
steps = 20
sources = [{ sensor = "synthetic", group_count = 2, conditions = ["degraded"] }]
validation = [{ sensor = "synthetic", group_count = 2, conditions = ["degraded"] }]
"""


def test_every_cause_is_a_limit_and_the_open_recipe_reads_no_image():
    assert set(CAUSES) <= set(QualityLimits.model_fields)
    assert not any(source.directory for source in load_recipe("open").sources)
    assert {source.directory.name for source in load_recipe("research").sources if source.directory} == {"train"}


@pytest.mark.parametrize("name", ["grey", "colour"])
def test_every_fault_gives_an_image_and_leaves_the_frame(name):
    eye, rng = load_eye(name), np.random.default_rng(0)
    frame = Frame.from_pixels(eye.image, eye.pupil.circle, eye.limbus.circle)
    levels = frame.levels.copy()
    for fault in FAULTS:
        assert degrade_frame(rng, frame, [fault]).dtype == np.uint8
    assert np.array_equal(frame.levels, levels)


def test_the_stored_model_predicts_the_match_and_names_the_fault():
    samples = []
    for blur, noise in np.random.default_rng(0).uniform(0, 100, (500, 2)):
        cost, fault = max(blur, noise) / 400, "defocus" if blur > noise else "noise"
        sample = Sample(0, "degraded", [fault], {"blur": blur, "noise": noise}, None)
        samples.append(LabelledSample("sensor", sample, 0.25 + cost, float(cost < 0.15), cost))
    model = VerdictModel(fit_weights(samples, Recipe(sources=[], steps=250)).model_dump_json().encode())
    good, blurred, noisy = (model.predict_match({"blur": b, "noise": n}) for b, n in ((9, 9), (90, 9), (9, 1000)))
    assert good.probability > 0.9 > 0.1 > max(blurred.probability, noisy.probability)
    assert (blurred.causes, noisy.causes) == (["iris_sharpness"], ["iris_noise_max"])


def test_the_command_writes_a_model_that_serves(tmp_path, capsys):
    models = shutil.copytree(get_bundled_models_directory("open"), tmp_path / "models")
    previous = load_model(models, "verdict")
    (tmp_path / "recipe.toml").write_text(RECIPE)
    main(["--models", str(models), "--recipe", str(tmp_path / "recipe.toml"), "--work", str(tmp_path / "work")])
    assert "synthetic, unchanged: accepted" in capsys.readouterr().out
    assert load_model(models, "verdict").content != previous.content
    blurred = cv2.GaussianBlur(load_eye("grey").image, (0, 0), 4)
    fitted, bundled = (
        segmenter.segment(blurred).quality.measures.match_probability.value
        for segmenter in (limbal.Segmenter(models), limbal.Segmenter(weights="open"))
    )
    assert 0 <= fitted <= 1
    assert fitted != bundled
