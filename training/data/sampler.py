"""Random access to prepared samples. Each is a file, so worker processes share them through the page cache."""

import math
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from training.data.samples import Sample
from training.synthetic.fields import Rng

# The detection network is trained on the first three, and the segmentation networks on the last two.
Category = Literal["close_up", "face", "background", "iris", "negative"]
CATEGORIES: tuple[Category, ...] = get_args(Category)
CROP_CATEGORIES = CATEGORIES[3:]


@dataclass(frozen=True)
class PreparedSource:
    """A cache directory with one subdirectory of samples for each category. Its name identifies its content."""

    name: str
    directory: Path
    crop_weight: float = 1.0
    frame_weight: float = 1.0
    is_synthetic: bool = False

    def list_samples(self, category: Category) -> list[str]:
        return sorted(map(str, (self.directory / category).glob("*.pickle")))


class DatasetSampler:
    """Within a category, a source's probability is proportional to its weight times the square root of its size.

    Where a category has real samples too, the synthetic sources together get its entry in `synthetic_fractions`.
    """

    def __init__(self, sources: Sequence[PreparedSource], synthetic_fractions: Mapping[Category, float]) -> None:
        self._sources, self._synthetic_fractions = sources, synthetic_fractions
        self._paths = {category: [source.list_samples(category) for source in sources] for category in CATEGORIES}
        self._probabilities = {}
        is_synthetic = np.array([source.is_synthetic for source in sources])
        for category, paths in self._paths.items():
            weights = np.array([s.crop_weight if category in CROP_CATEGORIES else s.frame_weight for s in sources])
            weights = weights * [math.sqrt(len(source_paths)) for source_paths in paths]
            fraction = synthetic_fractions[category]
            for is_member, total in ((is_synthetic, max(fraction, 1e-9)), (~is_synthetic, 1 - fraction)):
                weights[is_member] *= total / (weights[is_member].sum() or 1)
            self._probabilities[category] = weights / weights.sum()

    def scale_crop_weights(self, factors: Mapping[str, float]) -> DatasetSampler:
        """Return a sampler in which the crops of each source named in `factors` have that many times their weight."""
        sources = [
            replace(source, crop_weight=source.crop_weight * factors.get(source.name, 1)) for source in self._sources
        ]
        return DatasetSampler(sources, self._synthetic_fractions)

    def draw_sample(self, rng: Rng, category: Category) -> Sample:
        probabilities = self._probabilities[category]
        paths = self._paths[category][rng.choice(len(probabilities), p=probabilities)]
        with open(paths[rng.integers(len(paths))], "rb") as file:
            return pickle.load(file)
