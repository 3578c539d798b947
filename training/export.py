"""Networks to a models directory, and back."""

import hashlib
import io
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from limbal.errors import ConfigurationError
from limbal.inference.manifest import MANIFEST_NAME, Manifest, ModelEntry, read_manifest, read_model
from training.checkpoints import Checkpoint
from training.models.architectures import ARCHITECTURES_0_4_1
from training.models.unet import ExportableNetwork, fold_batch_norms
from training.quantization import dequantize_weights, quantize_model


def export_float_model(network: ExportableNetwork, inputs: Sequence[Tensor]) -> bytes:
    """Return the ONNX model. Unless the network has a dynamic size, it takes only the shapes of `inputs`."""
    content = io.BytesIO()
    # The TorchScript exporter keeps the weight names, which `import_model` needs, and stores no source paths.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            fold_batch_norms(network),
            tuple(inputs),
            content,  # type: ignore[arg-type]
            input_names=network.input_names,
            output_names=network.output_names,
            dynamic_axes={"image": {2: "height", 3: "width"}} if network.has_dynamic_size else None,
            dynamo=False,
        )
    return content.getvalue()


def export_int8_model(network: ExportableNetwork, calibration_inputs: Sequence[Sequence[Tensor]]) -> bytes:
    arrays = [
        {name: tensor.contiguous().numpy() for name, tensor in zip(network.input_names, inputs, strict=True)}
        for inputs in calibration_inputs
    ]
    content = export_float_model(network, [torch.from_numpy(array) for array in arrays[0].values()])
    return quantize_model(content, arrays, network.is_quantized)


def write_model(directory: Path, set_name: str, model_name: str, content: bytes, checkpoint: Checkpoint) -> None:
    """Write `model_name`.onnx, and record it in the directory's manifest under the weight set's name."""
    entry = ModelEntry(
        file=f"{model_name}.onnx",
        sha256=hashlib.sha256(content).hexdigest(),
        trained_on=checkpoint.trained_on,
        architecture=checkpoint.architecture,
    )
    _write_entry(directory, set_name, model_name, content, entry)


def copy_model(source_directory: Path, directory: Path, set_name: str, model_name: str) -> None:
    """Copy one model between models directories, with its manifest entry."""
    content = read_model(source_directory, model_name)
    _write_entry(directory, set_name, model_name, content, read_manifest(source_directory).models[model_name])


def _write_entry(directory: Path, set_name: str, model_name: str, content: bytes, entry: ModelEntry) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    models = read_manifest(directory).models if (directory / MANIFEST_NAME).exists() else {}
    (directory / entry.file).write_bytes(content)
    manifest = Manifest(name=set_name, models=dict(sorted((models | {model_name: entry}).items())))
    (directory / MANIFEST_NAME).write_text(manifest.model_dump_json(indent=2, exclude_none=True) + "\n")


def import_model(directory: Path, model_name: str) -> Checkpoint:
    """Load an exported model for fine-tuning. Its batch norms stay folded, which suits small data sets."""
    weights = {
        name: torch.tensor(value) for name, value in dequantize_weights(read_model(directory, model_name)).items()
    }
    entry = read_manifest(directory).models[model_name]
    for architecture in [entry.architecture] if entry.architecture else ARCHITECTURES_0_4_1[model_name]:
        checkpoint = Checkpoint(architecture, is_folded=True, trained_on=entry.trained_on, weights=weights)
        with suppress(RuntimeError):
            checkpoint.restore_network()
            return checkpoint
    raise ConfigurationError(f"The weights of {directory / entry.file} do not fit the architecture {architecture}.")
