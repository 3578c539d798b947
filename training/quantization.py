"""Static INT8 quantization of an ONNX model, and its inverse for the weights."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

Inputs = dict[str, np.ndarray]


class _CalibrationReader(CalibrationDataReader):
    def __init__(self, inputs: Iterable[Inputs]) -> None:
        self._inputs = iter(inputs)

    def get_next(self) -> Inputs | None:
        return next(self._inputs, None)


def quantize_model(content: bytes, calibration_inputs: Iterable[Inputs], is_quantized: Callable[[str], bool]) -> bytes:
    """Quantize the nodes whose name satisfies `is_quantized`, with the activation ranges of `calibration_inputs`."""
    model = onnx.load_from_string(content)
    with tempfile.TemporaryDirectory() as directory:
        quantize_static(
            model,
            path := Path(directory, "model.onnx"),
            _CalibrationReader(calibration_inputs),
            QuantFormat.QOperator,
            per_channel=True,
            reduce_range=True,  # 7-bit weights: CPUs without VNNI would overflow on 8, and give other results
            activation_type=QuantType.QUInt8,
            nodes_to_quantize=[node.name for node in model.graph.node if is_quantized(node.name)],
            extra_options={"ForceQuantizeNoInputCheck": True},  # so that patches are split in INT8 too
        )
        return path.read_bytes()


def dequantize_weights(content: bytes) -> dict[str, np.ndarray]:
    """Return a model's weights in float32 under their PyTorch names, whether or not it is quantized."""
    graph = onnx.load_from_string(content).graph
    stored = {entry.name: numpy_helper.to_array(entry) for entry in graph.initializer}
    weights = {name: value for name, value in stored.items() if name.endswith((".weight", ".bias"))}
    for node in graph.node:
        if node.op_type == "QLinearConv":
            _, input_scale, _, kernel, kernel_scale, _, _, _, bias = node.input
            scale = stored[kernel_scale]
            weights[kernel.removesuffix("_quantized")] = stored[kernel] * scale[:, None, None, None]
            weights[bias.removesuffix("_quantized")] = stored[bias] * scale * stored[input_scale]
    return weights
