import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch

import limbal
from benchmarks.degradations import add_noise
from limbal.inference.manifest import get_bundled_models_directory, read_manifest, read_model
from limbal.recognition.encoding import IrisEncoder
from limbal.recognition.matching import MATCH_THRESHOLD, match_templates
from limbal.recognition.sheets import Sheet
from tests.recognition.support import encode_fixture, get_encoder, segment_fixture
from tests.support.eyes import SUBJECTS, load_eye
from training.iris_code import trainer
from training.iris_code.__main__ import main
from training.iris_code.extraction import IrisSet
from training.iris_code.recipe import Source, load_recipe


@pytest.fixture
def models_directory(tmp_path):
    return shutil.copytree(get_bundled_models_directory(), tmp_path / "models")


def write_dataset(directory, image_count):
    (directory / "images").mkdir(parents=True)
    rows = ["file,eye"]
    for name in SUBJECTS[:3]:
        for seed in range(image_count):
            cv2.imwrite(directory / f"images/{name}_{seed}.bmp", add_noise(load_eye(name).image, 10, seed))
            rows.append(f"{name}_{seed}.bmp,{name}")
    (directory / "index.csv").write_text("\n".join(rows))
    return directory


def run_training(models_directory, *arguments):
    main(
        [
            *map(
                str,
                ["--models", models_directory, "--work", models_directory.parent / "work", "--patterns", 6, *arguments],
            )
        ]
    )


def test_the_open_recipe_reads_no_image_and_gives_a_working_encoder(models_directory, tmp_path):
    recipe = Path(trainer.__file__).with_name("open.toml").read_text()
    (tmp_path / "small.toml").write_text(re.sub(r"rendered_eye_count = \d+", "rendered_eye_count = 3", recipe))
    run_training(models_directory, "--recipe", tmp_path / "small.toml", "--steps", 2)
    assert read_manifest(models_directory).models["iris_code"].trained_on == ["synthetic"]
    encoder = limbal.Segmenter(models_directory).pipeline.iris_encoder
    first, second = (encoder.encode_iris(segment_fixture(name)) for name in SUBJECTS[:2])
    assert first.shape == encode_fixture("grey", "open").shape
    assert match_templates(first, first).distance < MATCH_THRESHOLD < match_templates(first, second).distance


def test_an_encoder_trained_on_a_directory_is_served(models_directory, tmp_path):
    previous = read_manifest(models_directory)
    run_training(models_directory, write_dataset(tmp_path / "sensor/train", 2), "--steps", 2)
    manifest = read_manifest(models_directory)
    assert manifest.models["iris_code"].trained_on == ["sensor-train"]
    assert (manifest.name, manifest.models["segmenter"]) == (previous.name, previous.models["segmenter"])
    first, second = (load_eye(name).image for name in SUBJECTS[:2])
    segmenter = limbal.Segmenter(models_directory)
    assert [segmenter.compare(first, probe).match for probe in (add_noise(first), second)] == [True, False]


def test_an_encoder_without_a_pattern_model_takes_that_of_the_open_weights():
    model = onnx.load_from_string(read_model(get_bundled_models_directory(), "iris_code"))
    onnx.helper.set_model_props(model, {"threshold_score": "7.44"})
    assert IrisEncoder(model.SerializeToString()).calibration == (7.44, get_encoder("open").calibration.pattern_model)


def test_a_directory_without_genuine_pairs_is_refused(models_directory, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run_training(models_directory, write_dataset(tmp_path / "sensor", 1))
    assert "needs two images each of two eyes" in capsys.readouterr().err


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    recipe = load_recipe("research").model_copy(update={"steps": 4, "sources": [Source(directory=tmp_path)]})
    sheets = [
        IrisSet(
            [], list(map(Sheet, np.random.default_rng(0).integers(1, 250, (4, 32, 256), np.uint8))), np.arange(4) // 2
        )
    ]
    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL", 2)
    expected = trainer.train_network(recipe, sheets, tmp_path / "whole.pt").state_dict()
    write_checkpoint = trainer.write_atomically

    def write_and_interrupt(path, content):
        write_checkpoint(path, content)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "write_atomically", write_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            trainer.train_network(recipe, sheets, tmp_path / "resumed.pt")
    torch.testing.assert_close(trainer.train_network(recipe, sheets, tmp_path / "resumed.pt").state_dict(), expected)
