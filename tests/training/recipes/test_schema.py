import pytest

from benchmarks.servers import REPOSITORY_ROOT
from limbal.errors import ConfigurationError
from limbal.inference.manifest import get_bundled_models_directory, read_manifest
from training.recipes.schema import load_recipe

OPEN_DATA = {"synthetic", "public-portraits-train", "generated-portraits-train"}


@pytest.mark.parametrize("name", ["open", "scratch"])
def test_recipe_trains_every_model_from_random_weights(name):
    stages = {}
    for each in load_recipe(name).rounds:
        for stage_name, stage in each.stages.items():
            assert stage.start in stages if stage.start else stage.architecture
            stages[stage_name] = stage
    assert len({stage.model for stage in stages.values()}) == 4


def test_research_recipe_names_the_data_of_its_weights():
    manifest = read_manifest(get_bundled_models_directory("research"))
    assert {source.name for source in load_recipe("research").sources} <= set(manifest.models["locator"].trained_on)


def test_research_recipe_fine_tunes_the_last_stage_of_each_open_network():
    def get_stages(name):
        return {key: stage for each in load_recipe(name).rounds for key, stage in each.stages.items()}

    last_open_stages = {stage.model: name for name, stage in get_stages("open").items()}
    last_stages, stages = dict(last_open_stages), get_stages("research")
    for name, stage in stages.items():
        assert stage.start == last_stages[stage.model]
        last_stages[stage.model] = name
    assert set(last_stages.values()) <= set(stages)


def test_research_weights_have_the_files_that_their_recipe_replaces_and_no_other_of_that_release():
    replacements = load_recipe("research").replacements
    released = read_manifest(REPOSITORY_ROOT / replacements["segmenter"]).models
    models = read_manifest(get_bundled_models_directory("research")).models
    assert {name for name, entry in models.items() if entry == released[name]} == set(replacements)


def test_open_recipe_and_weights_use_only_open_data():
    recipe = load_recipe("open")
    manifest = read_manifest(get_bundled_models_directory("open"))
    assert {source.name for source in recipe.sources} | {"synthetic"} == OPEN_DATA
    assert (manifest.name, len(manifest.models)) == ("open", 4)
    expected = dict.fromkeys(manifest.models, OPEN_DATA) | {"hybrid_enlarged": {"synthetic"}}
    assert {name: set(entry.trained_on) for name, entry in manifest.models.items()} == expected


def test_unknown_key_is_named(tmp_path):
    (tmp_path / "recipe.toml").write_text('name = "x"\nstep_count = 3\n')
    with pytest.raises(ConfigurationError, match="step_count"):
        load_recipe(str(tmp_path / "recipe.toml"))
