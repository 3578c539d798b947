import numpy as np
import pytest
import torch

from limbal.errors import ConfigurationError
from limbal.inference.manifest import get_bundled_models_directory
from limbal.inference.session import open_session
from training.checkpoints import Checkpoint
from training.export import export_float_model, export_int8_model, import_model, read_model_entry, write_model
from training.models.architectures import build_network
from training.recipes.schema import Stage
from training.tasks import build_task

ARCHITECTURE = {"name": "detection", "widths": [8, 16, 32, 48, 64], "output_channels": 5}


@pytest.mark.parametrize("name", ["locator", "segmenter", "orientation"])
def test_int8_model_agrees_with_pytorch(sampler, rng, name):
    directory = get_bundled_models_directory()
    task = build_task(Stage(model=name, steps=1, learning_rate=1, batch_size=1), read_model_entry(directory, name).crop)
    inputs = [task.generate_inputs(rng, sampler) for _ in range(8)]
    network = import_model(directory, name, inputs[0]).restore_network().eval()
    content = export_int8_model(network, inputs)
    arrays = {key: tensor.contiguous().numpy() for key, tensor in zip(network.input_names, inputs[0], strict=True)}
    with torch.no_grad():
        expected = network(*inputs[0])[0].ravel()
    assert np.corrcoef(expected, open_session(content).run(None, arrays)[0].ravel())[0, 1] > 0.99
    assert len(content) < 0.5 * len(export_float_model(network, inputs[0]))


def write_random_locator(directory, recorded_architecture, images):
    network = build_network(ARCHITECTURE).eval()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    content = export_float_model(network, [images[:1]])
    write_model(directory, "custom", "locator", content, Checkpoint(recorded_architecture, [], {}))
    return network


def test_imported_model_computes_the_same_function_with_frozen_and_with_live_batch_norms(tmp_path):
    torch.manual_seed(0)
    images = torch.randn(16, 1, 128, 128)
    with torch.no_grad():
        expected = write_random_locator(tmp_path, ARCHITECTURE, images)(images)[0]
        imported = import_model(tmp_path, "locator", [images]).restore_network()
        torch.testing.assert_close(imported.eval()(images)[0], expected, rtol=1e-3, atol=1e-3)
        assert (imported.train()(images)[0] - expected).abs().mean() < 0.02 * expected.std()


@pytest.mark.parametrize(
    ("architecture", "message"),
    [(None, "states no architecture"), (ARCHITECTURE | {"widths": [8] * 5}, "do not fit the architecture")],
)
def test_architecture_is_not_guessed(tmp_path, architecture, message):
    images = torch.randn(2, 1, 64, 64)
    write_random_locator(tmp_path, architecture, images)
    with pytest.raises(ConfigurationError, match=message):
        import_model(tmp_path, "locator", [images])
