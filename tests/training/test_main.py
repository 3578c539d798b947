import subprocess
import sys

import pytest

import limbal
from benchmarks.servers import REPOSITORY_ROOT
from limbal.inference.manifest import REQUIRED_MODELS, get_bundled_models_directory, read_manifest
from limbal.schemas.options import METHODS
from tests.support.files import write_labelled_directory
from training.__main__ import main
from training.checkpoints import load_checkpoint

RECIPE = """
name = "small"
sources = [{ directory = "eyes/train" }]
synthetic_eye_count = 8
synthetic_fractions = { close_up = 0.5, face = 0.5, background = 0.5, iris = 0.5, negative = 0.5 }
[[rounds]]
[rounds.stages.locator-1]
model = "locator"
architecture = { name = "detection", widths = [8, 8, 8, 8, 8], output_channels = 5 }
steps = 2
learning_rate = 0.01
batch_size = 2
[rounds.stages.segmenter-1]
model = "segmenter"
architecture = { name = "patch_segmentation", widths = [8, 8, 8, 8], bottleneck_widths = [8, 8, 8, 8] }
steps = 2
learning_rate = 0.01
batch_size = 2
[rounds.stages.hybrid-mask]
model = "hybrid_mask"
start = "segmenter-1"
architecture.name = "patch_segmentation"
architecture.widths = [8, 8, 8, 8]
architecture.bottleneck_widths = [8, 8, 8, 8]
architecture.has_chroma = false
steps = 1
learning_rate = 0.01
batch_size = 1
[[rounds]]
stages.locator-2 = { model = "locator", start = "locator-1", steps = 2, learning_rate = 0.01, batch_size = 2 }
"""


def run_training(directory, *arguments):
    main([*map(str, (*arguments, "--work", directory / "work", "--out", directory / "out", "--threads", 1))])
    return directory / "out"


def test_recipe_trains_from_scratch_and_records_its_data(tmp_path, capsys):
    (tmp_path / "recipe.toml").write_text(RECIPE)
    source = write_labelled_directory(tmp_path / "eyes/train", 2)
    (source / "labels/1.png").unlink()
    arguments = ("--recipe", tmp_path / "recipe.toml", "--data", tmp_path, "--effort", 0.001, "--seed", 3)
    manifest = read_manifest(run_training(tmp_path, *arguments, "--jobs", 2))
    first_round = read_manifest(tmp_path / "work/small-round-1").models
    assert (manifest.name, manifest.models["locator"].trained_on) == ("small", ["eyes-train", "synthetic"])
    assert manifest.models["segmenter"] == first_round["segmenter"]
    assert manifest.models["locator"] != first_round["locator"]
    assert manifest.models["hybrid_mask"].architecture["has_chroma"] is False
    checkpoint = load_checkpoint(tmp_path / "work/locator-2.pt")
    assert checkpoint.architecture == manifest.models["locator"].architecture
    assert (checkpoint.settings["recipe"], checkpoint.settings["seed"]) == ("small", 3)

    assert read_manifest(run_training(tmp_path, *arguments)) == manifest
    (source / "images/0.png").write_bytes((source / "images/1.png").read_bytes())
    with pytest.raises(SystemExit):
        run_training(tmp_path, *arguments)
    assert "another data: use a new --work" in capsys.readouterr().err


def test_documented_fine_tuning_command_writes_models_that_serve(tmp_path, eye):
    source, output = write_labelled_directory(tmp_path / "eyes", 3), tmp_path / "models"
    arguments = (source, "--fine-tune", "models", "--work", tmp_path / "work", "--out", output, "--effort", 0.0005)
    subprocess.run(
        [sys.executable, "-m", "training", *map(str, arguments), "--threads", "1"],
        cwd=REPOSITORY_ROOT,
        check=True,
    )
    base, tuned = read_manifest(get_bundled_models_directory()).models, read_manifest(output).models
    for name in REQUIRED_MODELS:
        assert tuned[name].sha256 != base[name].sha256
        assert set(tuned[name].trained_on) >= {*base[name].trained_on, f"{tmp_path.name}-eyes"}
    assert tuned["segmenter"].crop == base["segmenter"].crop
    assert tuned["locator"].verifier not in (None, base["locator"].verifier)
    for method in METHODS[:2]:
        assert limbal.Segmenter(output).segment(eye.image, method).limbus.compute_max_distance(eye.limbus.circle) < 6


def test_models_directory_of_0_4_1_is_refused_with_the_reason(tmp_path, capsys):
    with pytest.raises(SystemExit):
        run_training(tmp_path, "--fine-tune", REPOSITORY_ROOT / "tests/fixtures/models-0.4.1", "--effort", 0.0005)
    assert "states no architecture for `locator`" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("--stages", "segmenter-9"), "the stages are locator-1"), (("--recipe", "absent"), "absent cannot be loaded")],
)
def test_invalid_option_is_explained(tmp_path, capsys, arguments, message):
    with pytest.raises(SystemExit):
        run_training(tmp_path, *arguments)
    assert message in capsys.readouterr().err
