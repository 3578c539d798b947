"""The colours of a subject and the direction of the light, which all components of an image share."""

import math
from dataclasses import dataclass

import numpy as np

from training.synthetic.fields import Rng, sample_bernoulli, sample_log_uniform
from training.synthetic.specs import EyeSpec

Rgb = tuple[float, float, float]

SKIN_COLOURS = ((0.95, 0.8, 0.73), (0.9, 0.68, 0.58), (0.8, 0.58, 0.45), (0.6, 0.41, 0.3), (0.33, 0.22, 0.17))
BROWN_IRIS_COLOURS = ((0.06, 0.045, 0.045), (0.13, 0.08, 0.07), (0.25, 0.14, 0.09), (0.47, 0.28, 0.13))
LIGHT_IRIS_COLOURS = ((0.4, 0.33, 0.18), (0.36, 0.4, 0.28), (0.42, 0.46, 0.47), (0.25, 0.37, 0.5), (0.5, 0.6, 0.7))
SCLERA_COLOURS = ((0.82, 0.72, 0.56), (0.86, 0.74, 0.7), (0.88, 0.84, 0.81), (0.84, 0.85, 0.92))
HAIR_COLOURS = ((0.04, 0.035, 0.035), (0.1, 0.07, 0.06), (0.3, 0.19, 0.12), (0.68, 0.54, 0.36), (0.75, 0.74, 0.72))


@dataclass(frozen=True)
class Appearance:
    """Colours are float32 (channels, 1, 1): three channels in visible light and one in infrared."""

    skin: np.ndarray
    iris: np.ndarray
    sclera: np.ndarray
    hair: np.ndarray
    light_direction: tuple[float, float, float]  # unit vector (x, y, towards the camera)
    age: float  # from 0 to 1

    def select_colour(self, visible: Rgb | np.ndarray, infrared: float) -> np.ndarray:
        return _to_colour(visible if len(self.skin) == 3 else [infrared])


def sample_appearance(spec: EyeSpec) -> Appearance:
    rng = spec.create_rng("appearance")
    azimuth = rng.normal(-math.pi / 2, 1.3) if spec.colour else rng.uniform(-math.pi, math.pi)
    zenith = rng.uniform(0.2, 1.15) if spec.uneven_light else rng.uniform(0, 0.45)
    direction = (math.sin(zenith) * math.cos(azimuth), math.sin(zenith) * math.sin(azimuth), math.cos(zenith))
    if spec.colour:
        skin = _sample_colour(rng, SKIN_COLOURS, rng.random() ** 1.3)
        iris = _sample_colour(rng, BROWN_IRIS_COLOURS if sample_bernoulli(rng, 0.67) else LIGHT_IRIS_COLOURS)
        iris = iris * rng.uniform(0.65, 1.05)
        sclera = _sample_colour(rng, SCLERA_COLOURS) * rng.uniform(0.7, 1.08)
        hair = _sample_colour(rng, HAIR_COLOURS, rng.random() ** 2)
        if spec.dim_light:
            iris, sclera = iris * rng.uniform(0.3, 0.9), sclera * rng.uniform(0.5, 1.05)
    elif spec.coaxial_light:
        skin = _to_colour([rng.uniform(0.7, 1.25)])  # above 1, the sensor saturates
        sclera = np.minimum(skin * rng.uniform(0.72, 1.02), 1.05)
        iris = sclera * rng.uniform(0.62, 0.92)
        hair = _to_colour([rng.uniform(0.1, 0.5)])
    else:
        # In infrared the skin is often brighter than the sclera, and the sclera barely brighter than the iris.
        skin = _to_colour([rng.uniform(0.55, 0.95)])
        sclera = skin * rng.uniform(0.72, 1.12)
        iris = sclera * rng.uniform(0.36, 0.9)
        hair = _to_colour([sample_log_uniform(rng, 0.05, 0.4)])
    return Appearance(skin, iris, sclera, hair, direction, rng.random() ** 2)


def _sample_colour(rng: Rng, palette: tuple[Rgb, ...], position: float | None = None) -> np.ndarray:
    """`palette` interpolated at `position` (from 0 to 1, uniform by default), with a random tint."""
    position = rng.random() if position is None else position
    colour = [np.interp(position, np.linspace(0, 1, len(palette)), channel) for channel in np.transpose(palette)]
    return _to_colour(colour * np.exp(rng.normal(0, 0.03, 3)))


def _to_colour(values: Rgb | list[float] | np.ndarray) -> np.ndarray:
    return np.array(values, np.float32).reshape(-1, 1, 1)
