"""Networks to a models directory, and back."""

import hashlib
import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from limbal.errors import ConfigurationError
from limbal.inference.manifest import (
    MANIFEST_NAME,
    Manifest,
    ModelEntry,
    read_manifest,
    read_model,
    resolve_model_directory,
)
from training.checkpoints import Checkpoint
from training.models.architectures import build_network
from training.models.unet import ExportableNetwork, fold_batch_norms, unfold_batch_norms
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
        crop=checkpoint.crop,
    )
    write_entry(directory, set_name, model_name, content, entry)


def write_entry(directory: Path, set_name: str, model_name: str, content: bytes, entry: ModelEntry) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    models = read_manifest(directory).models if (directory / MANIFEST_NAME).exists() else {}
    (directory / entry.file).write_bytes(content)
    manifest = Manifest(name=set_name, models=dict(sorted((models | {model_name: entry}).items())))
    (directory / MANIFEST_NAME).write_text(manifest.model_dump_json(indent=2, exclude_none=True) + "\n")


def read_model_entry(directory: Path, model_name: str) -> ModelEntry:
    return read_manifest(resolve_model_directory(directory, model_name)).models[model_name]


def import_model(directory: Path, model_name: str, inputs: list[Tensor]) -> Checkpoint:
    """Load an exported model for further training. The batch `inputs` gives the statistics of its batch norms."""
    arrays = dequantize_weights(read_model(directory, model_name))
    entry = read_model_entry(directory, model_name)
    if entry.architecture is None:
        raise ConfigurationError(f"The manifest of {directory} states no architecture for `{model_name}`.")
    network = build_network(entry.architecture)
    try:
        unfold_batch_norms(network, {name: torch.tensor(value) for name, value in arrays.items()}, inputs)
    except RuntimeError:
        message = f"The weights of {directory / entry.file} do not fit the architecture {entry.architecture}."
        raise ConfigurationError(message) from None
    return Checkpoint(entry.architecture, entry.trained_on, network.state_dict(), entry.crop)
