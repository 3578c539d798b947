"""A differentiable form of the matcher's score, and the loss on it."""

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from limbal.recognition.correlation import INNER_RING_FRACTION, MIN_FREQUENCY
from limbal.recognition.sheets import RAY_COUNT

# In impostor deviations: the scores to which genuine pairs are pushed, over all rings and over the inner ones alone.
GENUINE_SCORE, INNER_SCORE = 10.0, 4.5
INNER_WEIGHT, IMPOSTOR_WEIGHT, LOW_FREQUENCY_WEIGHT = 0.3, 0.3, 5.0
# A genuine pair below this score has a wrong mask or label, and gets no gradient.
MIN_GENUINE_SCORE = 2.5
MAX_SHIFT = 20  # rays
QUANTIZER_SLOPE = 1.0
MIN_OVERLAP = 200.0


def quantize_softly(responses: Tensor) -> Tensor:
    """Near -1, 0 and 1, with steps at -1 and 1."""
    return (torch.tanh(QUANTIZER_SLOPE * (responses - 1)) + torch.tanh(QUANTIZER_SLOPE * (responses + 1))) / 2


def _correlate_pairs(values: Tensor) -> Tensor:
    """The (N, N, frequencies) cross spectra of (N, rows, angles) `values`, summed over the rows."""
    spectra = torch.fft.rfft(values)[..., MIN_FREQUENCY:].permute(2, 0, 1).contiguous()
    return pad((spectra.conj() @ spectra.transpose(1, 2)).permute(1, 2, 0), (MIN_FREQUENCY, 0))


def _normalize_scores(cross_spectra: Tensor, codes: Tensor, is_impostor: Tensor) -> Tensor:
    """(N, N, 2 MAX_SHIFT + 1), in deviations of the two codes' impostor scores."""
    shifts = torch.arange(-MAX_SHIFT, MAX_SHIFT + 1) % RAY_COUNT
    correlations = torch.fft.irfft(cross_spectra, RAY_COUNT)[..., shifts]
    energies = codes.square().mean(1).flatten(1)
    scores = correlations / (codes.shape[1] * energies @ energies.T + MIN_OVERLAP).sqrt()[..., None]
    variances = (scores.square().mean(2) * is_impostor).sum(1) / is_impostor.sum(1)
    variances = variances + 0.1 * variances.mean()
    return scores * (1.1 * variances.mean() / (variances[:, None] * variances)).sqrt()[..., None]


def _compute_low_frequency_fraction(codes: Tensor) -> Tensor:
    """Of the codes' power, below MIN_FREQUENCY. Unpenalized, the codes become constant and match by their masks."""
    powers = torch.view_as_real(torch.fft.rfft(codes)).square().sum((0, 1, 2, 4))
    return powers[:MIN_FREQUENCY].sum() / (powers.sum() + 1e-6)


def compute_loss(responses: Tensor, eyes: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and each sheet's share of the genuine term as an (N,) tensor.

    Args:
        responses: (N, channels, rings, angles).
        eyes: (N,) identities.
    """
    codes = quantize_softly(responses).contiguous()
    is_impostor = eyes[:, None] != eyes
    is_genuine = ~is_impostor & ~torch.eye(len(eyes), dtype=torch.bool)
    inner, outer = codes.tensor_split([round(INNER_RING_FRACTION * codes.shape[2])], 2)
    inner_spectra = _correlate_pairs(inner.flatten(1, 2))
    scores = _normalize_scores(inner_spectra + _correlate_pairs(outer.flatten(1, 2)), codes, is_impostor)
    best_scores, best_shifts = scores.max(2, keepdim=True)
    inner_scores = _normalize_scores(inner_spectra, inner, is_impostor).gather(2, best_shifts)
    losses = softplus(GENUINE_SCORE - best_scores, 0.7) + INNER_WEIGHT * softplus(INNER_SCORE - inner_scores)
    losses = (losses * (best_scores > MIN_GENUINE_SCORE))[..., 0] * is_genuine
    sheet_losses = losses.sum(1) / is_genuine.sum(1).clamp(min=1)
    impostor_loss = torch.logsumexp(2 * scores[is_impostor].flatten(), 0) / 2
    loss = sheet_losses.mean() + IMPOSTOR_WEIGHT * impostor_loss
    return loss + LOW_FREQUENCY_WEIGHT * _compute_low_frequency_fraction(codes), sheet_losses.detach()
