import numpy as np
import pytest
import torch

from training.data.labels import label_from_masks
from training.data.sampler import CATEGORIES, DatasetSampler
from training.data.synthetic_sources import prepare_synthetic_sources

torch.set_num_threads(1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def iris(eye):
    return label_from_masks(eye.image, eye.visible, eye.limbus, eye.pupil, eye.lash, eye.reflection)


@pytest.fixture(scope="session")
def sampler(tmp_path_factory):
    sources = prepare_synthetic_sources(tmp_path_factory.mktemp("cache"), 16, [0], 0)
    return DatasetSampler(sources, dict.fromkeys(CATEGORIES, 1.0))
