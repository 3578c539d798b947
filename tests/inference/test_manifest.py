import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import limbal
from limbal.errors import ConfigurationError
from limbal.inference.manifest import get_bundled_models_directory, load_model, read_manifest
from limbal.schemas.options import DEFAULT_WEIGHTS, SHARED_MODELS, WEIGHT_SETS

RELEASED_MODELS = Path(__file__).parents[1] / "fixtures/models-0.4.1"


@pytest.mark.parametrize("method", ["fast", "hybrid"])
def test_a_models_directory_of_0_4_1_serves(eye, method):
    result = limbal.Segmenter(RELEASED_MODELS).segment(eye.image, method)
    assert result.limbus.compute_max_distance(eye.limbus.circle) < 5
    assert "+custom." in result.model_version


@pytest.mark.parametrize("weights", WEIGHT_SETS)
def test_the_argument_and_the_variable_select_a_weight_set(eye, weights, monkeypatch):
    by_argument = limbal.Segmenter(weights=weights).segment(eye.image)
    monkeypatch.setenv("LIMBAL_WEIGHTS", weights)
    assert limbal.Segmenter().segment(eye.image).model_version == by_argument.model_version
    assert f"+{weights}." in by_argument.model_version
    assert by_argument.limbus.compute_max_distance(eye.limbus.circle) < 5


def test_the_model_version_changes_with_the_verdict(eye, tmp_path):
    shutil.copytree(get_bundled_models_directory("research"), tmp_path, dirs_exist_ok=True)
    original_version, manifest = limbal.Segmenter(tmp_path).segment(eye.image).model_version, read_manifest(tmp_path)
    del manifest.models["verdict"]
    (tmp_path / "manifest.json").write_text(manifest.model_dump_json())
    assert limbal.Segmenter(tmp_path).segment(eye.image).model_version != original_version


def test_the_models_directory_overrides_the_default_weight_set(eye, monkeypatch):
    monkeypatch.setenv("LIMBAL_MODELS_DIR", str(RELEASED_MODELS))
    assert "+custom." in limbal.Segmenter().segment(eye.image).model_version


def test_a_directory_of_weight_sets_means_the_default_set(eye):
    segmenter = limbal.Segmenter(get_bundled_models_directory().parent)
    assert f"+{DEFAULT_WEIGHTS}." in segmenter.segment(eye.image).model_version


def test_an_unknown_weight_set_is_refused():
    with pytest.raises(ConfigurationError, match="'open' or 'research'"):
        limbal.Segmenter(weights="free")


def test_a_directory_takes_only_the_added_models_from_the_open_set(tmp_path):
    open_directory = get_bundled_models_directory("open")
    for name in SHARED_MODELS:
        assert load_model(RELEASED_MODELS, name) == load_model(tmp_path, name) == load_model(open_directory, name)
    assert load_model(RELEASED_MODELS, "locator").entry.verifier == load_model(open_directory, "locator").entry.verifier
    assert load_model(RELEASED_MODELS, "segmenter").entry.crop == (160, 66)
    with pytest.raises(ConfigurationError, match="no valid manifest"):
        load_model(tmp_path, "segmenter")


def test_a_model_that_differs_from_its_hash_is_refused(tmp_path):
    shutil.copytree(RELEASED_MODELS, tmp_path, dirs_exist_ok=True)
    shutil.copy(tmp_path / "hybrid_mask.onnx", tmp_path / "segmenter.onnx")
    with pytest.raises(ConfigurationError, match="does not match its hash"):
        limbal.Segmenter(tmp_path).load(["fast"])


def test_telemetry_is_disabled_when_onnxruntime_was_imported_first():
    code = (
        "import onnxruntime; onnxruntime.disable_telemetry_events = lambda: print('disabled');"
        "import limbal; limbal.Segmenter().load(['fast'])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "disabled\n"
