import numpy as np
import pytest
import torch

from limbal.errors import ConfigurationError
from limbal.inference.manifest import get_bundled_models_directory
from limbal.inference.session import open_session
from training.checkpoints import Checkpoint
from training.export import export_float_model, export_int8_model, import_model, write_model
from training.models.architectures import ARCHITECTURES_0_4_1, build_network
from training.models.unet import fold_batch_norms
from training.tasks import TASKS


@pytest.mark.parametrize("name", ["locator", "segmenter", "hybrid_mask"])
def test_int8_model_agrees_with_pytorch(sampler, rng, name):
    network = import_model(get_bundled_models_directory(), name).restore_network()
    inputs = [TASKS[name].generate_inputs(rng, sampler) for _ in range(8)]
    content = export_int8_model(network, inputs)
    arrays = {key: tensor.contiguous().numpy() for key, tensor in zip(network.input_names, inputs[0], strict=True)}
    with torch.no_grad():
        assert (
            np.corrcoef(network(*inputs[0])[0].ravel(), open_session(content).run(None, arrays)[0].ravel())[0, 1] > 0.99
        )
    assert len(content) < 0.4 * len(export_float_model(network, inputs[0]))


def write_random_model(directory, name, architecture, recorded_architecture):
    network = fold_batch_norms(build_network(architecture))
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter)
    inputs = [torch.zeros(1, 1, 64, 64), torch.zeros(1, 2, 16, 16)][: len(network.input_names)]
    checkpoint = Checkpoint(recorded_architecture, True, [], {})
    write_model(directory, "custom", name, export_float_model(network, inputs), checkpoint)
    return network


@pytest.mark.parametrize(
    ("name", "architecture", "is_recorded"),
    [
        ("locator", {"name": "detection", "widths": [8, 16, 32, 48, 64], "output_channels": 5}, True),
        *(
            (name, each, False)
            for name in ("locator", "segmenter", "hybrid_mask")
            for each in ARCHITECTURES_0_4_1[name]
        ),
    ],
)
def test_model_is_imported_with_the_recorded_architecture_or_that_of_0_4_1(tmp_path, name, architecture, is_recorded):
    network = write_random_model(tmp_path, name, architecture, architecture if is_recorded else None)
    checkpoint = import_model(tmp_path, name)
    assert checkpoint.architecture == architecture
    torch.testing.assert_close(checkpoint.restore_network().state_dict(), network.state_dict())


def test_unrecorded_architecture_is_not_guessed(tmp_path):
    write_random_model(tmp_path, "locator", {"name": "detection", "widths": [8] * 5, "output_channels": 4}, None)
    with pytest.raises(ConfigurationError, match="do not fit the architecture"):
        import_model(tmp_path, "locator")
