"""The only importer of onnxruntime."""

from functools import cached_property

import numpy as np
import onnxruntime

from limbal.imaging.sampling import CropSpec
from limbal.inference.manifest import StoredModel
from limbal.inference.preprocessing import DETECTOR_SIZE, standardize_inputs

# ORT_DISABLE_TELEMETRY has no effect if the caller imported onnxruntime before this package.
onnxruntime.disable_telemetry_events()


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    """Single-threaded, so that results are deterministic and each worker uses one core."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class ModelSession:
    """An image network, with the settings that its manifest entry holds."""

    def __init__(self, model: StoredModel) -> None:
        self._session, self._entry = open_session(model.content), model.entry
        shapes = {entry.name: entry.shape for entry in self._session.get_inputs()}
        size = shapes.pop("image")[-1]
        # The chroma input's size over the image input's, or 0 for a model without chroma.
        self.chroma_scale = shapes["chroma"][-1] / size if shapes else 0
        self._zero_chroma = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        # A warm-up run, so that no request pays for the buffer allocation.
        self.predict(np.zeros((size if isinstance(size, int) else DETECTOR_SIZE,) * 2, np.uint8))

    @cached_property
    def crop_spec(self) -> CropSpec:
        assert self._entry.crop
        return CropSpec(*self._entry.crop)

    @property
    def verifier(self) -> dict[str, float]:
        assert self._entry.verifier
        return self._entry.verifier

    def predict(self, crop: np.ndarray, chroma: np.ndarray | None = None) -> list[np.ndarray]:
        """The outputs, without their batch axis, for an (H, W) uint8 `crop` and (2, h, w) float32 `chroma`."""
        return [output[0] for output in self._session.run(None, self._zero_chroma | standardize_inputs(crop, chroma))]
