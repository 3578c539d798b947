import os
import shutil

import pytest

import limbal
from limbal.errors import ConfigurationError
from limbal.inference.manifest import get_bundled_models_directory
from limbal.schemas.options import WEIGHT_SETS
from limbal.settings import MIB, count_usable_cpus, load_settings
from tests.support.files import run_limbal

KUBERNETES_SERVICE_LINKS = {
    "LIMBAL_SERVICE_HOST": "192.0.2.1",
    "LIMBAL_SERVICE_PORT": "80",
    "LIMBAL_SERVICE_PORT_HTTP": "80",
    "LIMBAL_PORT": "tcp://192.0.2.1:80",
    "LIMBAL_PORT_80_TCP": "tcp://192.0.2.1:80",
    "LIMBAL_PORT_80_TCP_ADDR": "192.0.2.1",
    "LIMBAL_API_CANARY_PORT": "tcp://192.0.2.2:80",
    "LIMBAL_API_CANARY_SERVICE_HOST": "192.0.2.2",
}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LIMBAL_KEYS", "hunter2"),
        ("LIMBAL_API_KEY", "hunter2"),
        ("LIMBAL_API_KEYS__0", "hunter2"),
        ("LIMBAL_TOKENS", "hunter2"),
        ("limbal_password", "hunter2"),
        ("LIMBAL_HTTP_PORT", "80"),
        ("LIMBAL_API_KEYS", " , "),
        ("LIMBAL_API_KEY_NAMES", "hunter2"),
        ("LIMBAL_API_KEY_NAMES", 'hunter2"'),
        ("LIMBAL_QUEUE_SIZE", "hunter2"),
        ("LIMBAL_METHODS", "fast,slow"),
        ("LIMBAL_WEIGHTS", "heavy"),
        ("LIMBAL_QUALITY_PROFILE", "strict"),
        ("LIMBAL_QUALITY__SHARP", "3"),
        ("LIMBAL_QUALITY__SHARPNESS", "nan"),
        ("LIMBAL_QUALITY_SHARPNESS", "3"),
        ("LIMBAL_MAX_BYTES_IN_FLIGHT", "10"),
        ("LIMBAL_MEMORY_BUDGET_BYTES", "10"),
    ],
)
def test_an_invalid_or_unknown_variable_is_named_without_its_value(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ConfigurationError, match=name) as error:
        load_settings()
    assert "hunter2" not in str(error.value)


def test_the_variables_of_kubernetes_and_of_our_tools_change_nothing(monkeypatch):
    expected = load_settings()
    for name, value in (
        KUBERNETES_SERVICE_LINKS | {"LIMBAL_DATA": "a", "LIMBAL_TOKEN": "b", "LIMBAL_HOST": ""}
    ).items():
        monkeypatch.setenv(name, value)
    assert load_settings() == expected


@pytest.mark.parametrize("weights", WEIGHT_SETS)
def test_weights_selects_the_bundled_set(monkeypatch, weights):
    monkeypatch.setenv("LIMBAL_WEIGHTS", weights)
    assert load_settings().models_dir == get_bundled_models_directory(weights)


def test_a_weights_argument_beats_the_models_directory_of_the_environment(monkeypatch, tmp_path):
    research, expected = (get_bundled_models_directory(weights) for weights in ("research", "open"))
    monkeypatch.setenv("LIMBAL_MODELS_DIR", str(research))
    assert limbal.Segmenter().pipeline.models_directory == research
    assert limbal.Segmenter(weights="open").pipeline.models_directory == expected
    (tmp_path / "open").symlink_to(expected)
    monkeypatch.setenv("LIMBAL_MODELS_DIR", str(tmp_path))
    assert limbal.Segmenter(weights="open").pipeline.models_directory == tmp_path / "open"


def test_the_research_weights_never_replace_the_open_ones(monkeypatch):
    research = get_bundled_models_directory("research")
    with pytest.raises(ConfigurationError, match="holds the research weights"):
        limbal.Segmenter(research, weights="open")
    monkeypatch.setenv("LIMBAL_WEIGHTS", "open")
    assert limbal.Segmenter(research).pipeline.models_directory == research
    monkeypatch.setenv("LIMBAL_MODELS_DIR", str(research))
    with pytest.raises(ConfigurationError, match="holds the research weights"):
        load_settings()


def test_the_library_ignores_the_settings_of_a_service_and_names_an_invalid_argument(monkeypatch):
    monkeypatch.setenv("LIMBAL_KEYS", "a")
    monkeypatch.setenv("LIMBAL_QUALITY_PROFILE", "iso")
    assert limbal.Segmenter().pipeline.quality_profile == "iso"
    with pytest.raises(ConfigurationError, match="`weights`"):
        limbal.Segmenter(weights="heavy")


@pytest.mark.parametrize(
    ("overrides", "expected_mib"),
    [({"workers": 1}, 1408), ({"workers": 4}, 2304), ({"workers": 2, "max_pixels": 128_000_000}, 2304)],
)
def test_the_memory_budget_follows_the_other_limits(overrides, expected_mib):
    assert load_settings(**overrides).memory_budget_bytes == expected_mib * MIB


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "99900000 100000"}, 8),
        ("0::/a/b", {"a/b/cpu.max": "300000 100000", "other/cpu.max": "100000 100000"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "600000 100000", "a/cpu.max": "400000 100000"}, 4),
        ("3:cpu,cpuacct:/a/b\n0::/", {"cpu/a/cpu.cfs_quota_us": "500000", "cpu/a/cpu.cfs_period_us": "100000"}, 5),
        ("3:cpu:/docker/id", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_the_least_cpu_quota_of_the_cgroup_and_its_ancestors_applies(
    monkeypatch, tmp_path, membership, files, expected
):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": membership}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert count_usable_cpus(tmp_path) == expected


@pytest.mark.parametrize(("name", "value"), [("LIMBAL_KEYS", "hunter2"), ("LIMBAL_MODELS_DIR", "/no/such/directory")])
def test_a_bad_setting_stops_the_start_with_one_line(name, value):
    process = run_limbal("serve", "--port", 0, **{name: value})
    assert (process.returncode, process.stderr.count("\n"), name in process.stderr) == (2, 1, True)


def test_a_changed_model_stops_the_start(tmp_path):
    models = shutil.copytree(get_bundled_models_directory(), tmp_path / "models")
    (models / "segmenter.onnx").write_bytes((models / "locator.onnx").read_bytes())
    process = run_limbal("serve", "--port", 0, LIMBAL_MODELS_DIR=str(models))
    assert process.returncode == 2
    assert "segmenter.onnx does not match its hash" in process.stderr
