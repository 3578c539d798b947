import numpy as np
import torch

from training.iris_code.loss import compute_loss, quantize_responses

EYES = torch.arange(8) // 2


def build_responses(genuine_correlation):
    rng = np.random.default_rng(0)
    textures, noise = rng.normal(0, 3, (2, len(EYES), 8, 11, 128)).astype(np.float32)
    return torch.from_numpy(genuine_correlation**0.5 * textures[EYES] + (1 - genuine_correlation) ** 0.5 * noise)


def test_the_loss_reads_the_bits_that_the_matcher_reads_and_has_a_gradient():
    responses = torch.tensor([-3, -1.1, -0.9, 0.5, 1.1], requires_grad=True)
    code, magnitude = quantize_responses(responses)
    torch.testing.assert_close(code, torch.tensor([-1.0, -1, 0, 0, 1]))
    torch.testing.assert_close(magnitude, code.abs())
    code.sum().backward()
    assert (responses.grad > 0).all()


def test_agreement_lowers_the_loss_only_outside_the_dead_zone():
    weak, strong = build_responses(0.05), build_responses(0.3)
    assert compute_loss(strong, EYES)[1].mean() < 0.1 * compute_loss(weak, EYES)[1].mean()
    hidden = torch.where(weak.abs() > 1, weak, strong.clamp(-0.9, 0.9))
    torch.testing.assert_close(compute_loss(hidden, EYES), compute_loss(weak, EYES))
