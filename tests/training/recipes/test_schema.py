from typing import get_args

import pytest

from limbal.errors import ConfigurationError
from limbal.inference.manifest import get_bundled_models_directory, read_manifest
from limbal.schemas.options import WEIGHT_SETS
from training.recipes.schema import ModelName, load_recipe
from training.verifier import TERMS

OPEN_DATA = {"synthetic", "public-portraits-train", "generated-portraits-train"}


def list_stages(name):
    return [item for training_round in load_recipe(name).rounds for item in training_round.stages.items()]


def list_source_names(name):
    recipe = load_recipe(name)
    return {source.name for training_round in recipe.rounds for source in training_round.sources or recipe.sources}


@pytest.mark.parametrize("names", [["open"], ["open", "research"], ["scratch"]])
def test_recipes_train_every_network_from_random_weights(names):
    stages = {}
    for stage_name, stage in (item for name in names for item in list_stages(name)):
        trained_models = {earlier.model for earlier in stages.values()}
        assert stage.start in stages if stage.start else stage.architecture or stage.model in trained_models
        stages[stage_name] = stage
    assert {stage.model for _, stage in list_stages(names[-1])} == set(get_args(ModelName))


def test_research_recipe_names_the_data_of_its_weights():
    manifest = read_manifest(get_bundled_models_directory("research"))
    assert list_source_names("research") <= set(manifest.models["segmenter"].trained_on)


@pytest.mark.parametrize("weights", WEIGHT_SETS)
def test_bundled_networks_have_an_architecture_and_a_verifier(weights):
    models = read_manifest(get_bundled_models_directory(weights)).models
    assert all(models[name].architecture for name in get_args(ModelName))
    assert list(models["locator"].verifier) == list(TERMS)


def test_open_recipe_and_weights_use_only_open_data():
    manifest = read_manifest(get_bundled_models_directory("open"))
    assert list_source_names("open") | {"synthetic"} == OPEN_DATA
    assert {name for entry in manifest.models.values() for name in entry.trained_on} == OPEN_DATA


def test_unknown_key_is_named(tmp_path):
    (tmp_path / "recipe.toml").write_text('name = "x"\nstep_count = 3\n')
    with pytest.raises(ConfigurationError, match="step_count"):
        load_recipe(str(tmp_path / "recipe.toml"))
