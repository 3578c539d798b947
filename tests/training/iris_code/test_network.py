import numpy as np
import onnx
import torch

from limbal.recognition.encoding import IrisEncoder
from limbal.recognition.matching import match_templates
from limbal.recognition.sheets import RAY_COUNT, RING_COUNT
from tests.recognition.support import segment_fixture
from tests.support.eyes import SUBJECTS
from training.iris_code.batches import build_noise_batch
from training.iris_code.network import RAY_STRIDE, IrisCodeNetwork, build_gabor_filters
from training.iris_code.recipe import load_recipe


def test_a_rotation_shifts_the_responses_and_a_gamma_leaves_them():
    torch.manual_seed(0)
    network = IrisCodeNetwork(load_recipe("research").architecture)
    torch.nn.init.normal_(network.correction.rest[-1].weight)
    sheets = torch.from_numpy(build_noise_batch(np.random.default_rng(0)))
    expected = network(sheets).roll(5, 3)
    torch.testing.assert_close(network(sheets.roll(5 * RAY_STRIDE, 3)), expected, atol=1e-3, rtol=0)
    sheets[:, 2] *= 2
    torch.testing.assert_close(network(sheets).roll(5, 3), expected, atol=0.01, rtol=0)


def test_an_encoder_that_takes_only_the_texture_and_the_mask_is_served():
    """Those that were trained with 0.6.0 do."""
    kernels = 3 * torch.nn.functional.pad(build_gabor_filters(), (0, 0, 0, 0, 0, 1)).numpy()
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 20], metadata_props: ["threshold_score": "7.44"]>
        encoder (float[1, 2, {RING_COUNT}, {RAY_COUNT}] sheet) => (float[1, 8, 11, 128] responses) {{
            responses = Conv <strides = [3, 2], pads = [3, 7, 4, 7]> (sheet, kernels)
        }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(kernels, "kernels"))
    first, second = map(IrisEncoder(model.SerializeToString()).encode_iris, map(segment_fixture, SUBJECTS[:2]))
    assert [match_templates(first, probe).is_match for probe in (first, second)] == [True, False]
