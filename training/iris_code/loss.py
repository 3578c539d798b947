"""A differentiable form of the matcher's score, and the loss on it."""

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from limbal.recognition.correlation import INNER_RING_FRACTION, MIN_FREQUENCY, MIN_OVERLAP_FRACTION
from limbal.recognition.sheets import RAY_COUNT

# In impostor deviations: the scores to which genuine pairs are pushed, over all rings and over the inner ones alone.
GENUINE_SCORE, INNER_SCORE = 10.0, 5.0
INNER_WEIGHT, IMPOSTOR_WEIGHT, LOW_FREQUENCY_WEIGHT = 0.7, 0.6, 5.0
# The slope of the logarithm of the impostor density near the threshold. At half of it, training lengthens that tail.
IMPOSTOR_SLOPE = 4.0
# A genuine pair below this score has a wrong mask or label, and gets no gradient.
MIN_GENUINE_SCORE = 2.5
MAX_SHIFT = 20  # rays


def quantize_responses(responses: Tensor) -> tuple[Tensor, Tensor]:
    """The matcher's code of -1, 0 and 1, and its magnitude, with the gradients of smooth steps.

    With smooth values too, a network would hide its signal in the dead zone, where the matcher cannot read it.
    """
    is_valid = (responses.abs() > 1).float()
    code = (torch.tanh(responses - 1) + torch.tanh(responses + 1)) / 2
    magnitude = (torch.tanh(responses.abs() - 1) + 1) / 2
    return code + (responses.sign() * is_valid - code).detach(), magnitude + (is_valid - magnitude).detach()


def _correlate_pairs(values: Tensor) -> Tensor:
    """The (N, N, frequencies) cross spectra of (N, rows, angles) `values`, summed over the rows."""
    spectra = torch.fft.rfft(values)[..., MIN_FREQUENCY:].permute(2, 0, 1).contiguous()
    return pad((spectra.conj() @ spectra.transpose(1, 2)).permute(1, 2, 0), (MIN_FREQUENCY, 0))


def _estimate_correlation_areas(codes: Tensor, magnitudes: Tensor) -> Tensor:
    """The (N,) values of the matcher's `estimate_correlation_area`, from its largest terms."""
    signs, angle_count = codes.flatten(2), codes.shape[3]
    lags = 1, 2, 3, angle_count - 1, angle_count, angle_count + 1
    products = torch.stack([signs[..., :-lag] @ signs[..., lag:].mT for lag in lags], 1)
    totals = (signs @ signs.mT).square().sum((1, 2)) + 2 * products.square().sum((1, 2, 3))
    return (totals * codes.shape[1] / magnitudes.sum((1, 2, 3)).clamp(min=1) ** 2).clamp(min=1)


def _compute_scores(cross_spectra: Tensor, magnitudes: Tensor, areas: Tensor) -> Tensor:
    """(N, N, 2 MAX_SHIFT + 1), in proportion to the matcher's. Every shift has the overlap of no shift."""
    correlations = torch.fft.irfft(cross_spectra, RAY_COUNT)[..., torch.arange(-MAX_SHIFT, MAX_SHIFT + 1) % RAY_COUNT]
    bits = magnitudes.flatten(1)
    overlaps = (bits @ bits.T).clamp(min=MIN_OVERLAP_FRACTION * bits.shape[1])
    return correlations / (overlaps * (areas[:, None] * areas).sqrt()).sqrt()[..., None]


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
    codes, magnitudes = quantize_responses(responses.contiguous())
    areas = _estimate_correlation_areas(codes, magnitudes)
    is_impostor = eyes[:, None] != eyes
    is_genuine = ~is_impostor & ~torch.eye(len(eyes), dtype=torch.bool)
    inner_ring_count = round(INNER_RING_FRACTION * codes.shape[2])
    inner_spectra, outer_spectra = (
        _correlate_pairs(rings.flatten(1, 2)) for rings in codes.tensor_split([inner_ring_count], 2)
    )
    scores = _compute_scores(inner_spectra + outer_spectra, magnitudes, areas)
    deviation = (scores[is_impostor].square().mean() + 1e-8).sqrt()
    scores = scores / deviation
    best_scores, best_shifts = scores.max(2, keepdim=True)
    inner_scores = _compute_scores(inner_spectra, magnitudes[:, :, :inner_ring_count], areas) / deviation
    inner_scores = inner_scores.gather(2, best_shifts)
    losses = softplus(GENUINE_SCORE - best_scores, 0.7) + INNER_WEIGHT * softplus(INNER_SCORE - inner_scores)
    losses = (losses * (best_scores > MIN_GENUINE_SCORE))[..., 0] * is_genuine
    sheet_losses = losses.sum(1) / is_genuine.sum(1).clamp(min=1)
    impostor_loss = torch.logsumexp(IMPOSTOR_SLOPE * scores[is_impostor].flatten(), 0) / IMPOSTOR_SLOPE
    loss = sheet_losses.mean() + IMPOSTOR_WEIGHT * impostor_loss
    return loss + LOW_FREQUENCY_WEIGHT * _compute_low_frequency_fraction(codes), sheet_losses.detach()
