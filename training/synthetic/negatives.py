"""Images without an iris. Most have a round object in the middle, as the detector's false positives do."""

import cv2
import numpy as np

from limbal.geometry import Circle
from training.synthetic.drawing import draw_lashes, draw_reflections
from training.synthetic.fields import (
    Rng,
    Shape,
    blur_image,
    generate_fractal_noise,
    generate_noise,
    sample_bernoulli,
    sample_log_uniform,
)

SIZE = 320
SHAPE = (SIZE, SIZE)


def render_negative(rng: Rng) -> tuple[np.ndarray, Circle]:
    """A uint8 grey image, and the circle in it that is a hard negative."""
    renderers = (
        _render_objects,
        _render_dead_leaves,
        _render_clouds,
        _render_grating,
        _render_text,
        _render_gradient,
        _render_fur,
    )
    renderer = renderers[rng.choice(len(renderers), p=[0.3, 0.2, 0.1, 0.1, 0.1, 0.1, 0.1])]
    image = renderer(rng)
    circle = Circle(SIZE / 2, SIZE / 2, rng.uniform(30, 100))
    if sample_bernoulli(rng, 0.25 if renderer is _render_objects else 0.6):
        image = _add_concentric_discs(rng, image, circle)
    if sample_bernoulli(rng, 0.6):
        image = image * (1 + rng.uniform(0, 0.2) * generate_fractal_noise(rng, SHAPE, rng.uniform(0.5, 1.0)))
    return (blur_image(image, sample_log_uniform(rng, 0.3, 2)).clip(0, 1) * 255).astype(np.uint8), circle


def render_background(rng: Rng, shape: Shape, channel_count: int) -> np.ndarray:
    """Planes of a scene behind a head."""
    renderers = (_render_gradient, _render_gradient, _render_clouds, _render_dead_leaves, _render_dead_leaves)
    image = cv2.resize(renderers[rng.integers(len(renderers))](rng), shape[::-1]).clip(0, 1)
    tint = rng.normal(0, 0.15, (2, channel_count, 1, 1)).astype(np.float32)
    return image * np.exp(tint[0] + tint[1] * generate_noise(rng, shape, 4))


def _render_gradient(rng: Rng) -> np.ndarray:
    return rng.uniform(0, 1) + rng.uniform(0, 0.15) * generate_noise(rng, SHAPE, 2)


def _render_clouds(rng: Rng) -> np.ndarray:
    field = generate_fractal_noise(rng, SHAPE, rng.uniform(0.3, 1.1))
    return 0.5 + rng.uniform(0.15, 0.5) * np.tanh(field * sample_log_uniform(rng, 0.4, 8) + rng.normal())


def _render_dead_leaves(rng: Rng) -> np.ndarray:
    """Overlapping shapes of all sizes, which have the statistics of photographs."""
    image = _render_clouds(rng)
    for _ in range(int(sample_log_uniform(rng, 8, 500))):
        centre, size, level = rng.uniform(0, SIZE, 2), min(7 / rng.random() ** 0.7, 220), rng.random()
        if rng.random() < 0.5:
            cv2.ellipse(image, (tuple(centre), (size, size * rng.uniform(0.3, 1)), rng.uniform(0, 180)), level, -1)
        else:
            cv2.fillPoly(image, [(centre + rng.normal(0, size / 2, (4, 2))).astype(np.int32)], level)
    return _warp_randomly(rng, image * (1 + 0.2 * generate_noise(rng, SHAPE, 10)), rng.uniform(0, 8))


def _render_objects(rng: Rng) -> np.ndarray:
    """Irregular objects on a plain background, either flat or shaded and glossy."""
    image = _render_gradient(rng)
    for _ in range(int(rng.integers(1, 7))):
        shape = np.zeros(SHAPE, np.float32)
        centre, size = rng.normal(SIZE / 2, 35, 2), sample_log_uniform(rng, 30, 220)
        for _ in range(int(rng.integers(1, 4))):
            part = (
                tuple(centre + rng.normal(0, size / 5, 2)),
                tuple(size * rng.uniform(0.2, 1.1, 2)),
                rng.uniform(0, 180),
            )
            if rng.random() < 0.7:
                cv2.ellipse(shape, part, 1, -1)
            else:
                cv2.fillConvexPoly(shape, cv2.boxPoints(part).astype(np.int32), 1)
        level = np.full(SHAPE, rng.random() ** 1.5, np.float32)
        if rng.random() < 0.7:
            height = cv2.blur(np.sqrt(cv2.distanceTransform(shape.astype(np.uint8), cv2.DIST_L2, 5) / size), (9, 9))
            gradients = np.gradient(height)
            light = (
                size * (rng.normal(0, 0.2) * gradients[0] + rng.normal(0, 0.2) * gradients[1])
                + rng.normal(0, 0.8) * height
            )
            level = (level + 0.1) * np.exp(np.tanh(light)) + sample_log_uniform(
                rng, 0.003, 0.08
            ) * generate_fractal_noise(rng, SHAPE, 0.9)
            level += (rng.random() < 0.4) * draw_reflections(rng, SHAPE, Circle(centre[0], centre[1], size / 3))
        image = image + (level - image) * shape
    return _warp_randomly(rng, image.astype(np.float32), rng.uniform(0, 12) * (rng.random() < 0.6))


def _render_grating(rng: Rng) -> np.ndarray:
    y, x = np.indices(SHAPE, np.float32)
    waves = [
        np.sin((x * np.cos(angle) + y * np.sin(angle)) / sample_log_uniform(rng, 1.5, 25))
        for angle in rng.uniform(0, 7, 2)
    ]
    field = waves[0] * waves[1] if rng.random() < 0.5 else waves[0] + rng.random() * waves[1]
    return _warp_randomly(
        rng, (0.5 + 0.4 * np.tanh(field * sample_log_uniform(rng, 0.5, 10))).astype(np.float32), rng.uniform(0, 15)
    )


def _render_text(rng: Rng) -> np.ndarray:
    glyphs = np.zeros(SHAPE, np.uint8)
    scale = sample_log_uniform(rng, 0.4, 7)
    for baseline in range(round(22 * scale), SIZE + 40, round(32 * scale)):
        text = "".join(rng.choice(list("abcdegopqsOQ0689@ ."), 50))
        cv2.putText(glyphs, text, (-5, baseline), cv2.FONT_HERSHEY_SIMPLEX, scale, 255, max(round(2 * scale), 1))
    background = _render_gradient(rng)
    return background + (np.float32(background.mean() < 0.4) - background) * glyphs / np.float32(255)


def _render_fur(rng: Rng) -> np.ndarray:
    def locate_roots(position: np.ndarray) -> np.ndarray:
        return SIZE / 2 * (1 + np.stack([position, 0.5 * position**2 + rng.normal(-0.2, spread, len(position))], 1))

    spread = sample_log_uniform(rng, 0.01, 0.6)
    coverage = draw_lashes(
        rng, SHAPE, locate_roots, 80, rng.uniform(0, 7), int(rng.integers(30, 500)), rng.uniform(0.4, 2)
    )
    return (0.3 + 0.6 * _render_gradient(rng)) * (1 - 0.85 * coverage)


def _add_concentric_discs(rng: Rng, image: np.ndarray, circle: Circle) -> np.ndarray:
    """A ball, coin, cup, dial, wheel or target: nested discs with their own textures, and no lids."""
    y, x = np.indices(SHAPE, np.float32)
    aspect_ratio = rng.uniform(0.6, 1) if rng.random() < 0.4 else 1.0
    size = rng.uniform(1, 2.2) if rng.random() < 0.4 else 1.0
    for _ in range(int(rng.integers(1, 6))):
        dx, dy = (
            x - circle.x - rng.normal(0, 0.04 * circle.r),
            (y - circle.y - rng.normal(0, 0.04 * circle.r)) / aspect_ratio,
        )
        distance = np.hypot(dx, dy) / (circle.r * size)
        surface = rng.random() ** 1.5 + rng.normal(0, 0.15) * distance**2 + rng.normal(0, 0.1) * dx / circle.r
        surface = surface + sample_log_uniform(rng, 0.005, 0.15) * generate_fractal_noise(
            rng, SHAPE, rng.uniform(0.6, 1.1)
        )
        if rng.random() < 0.2:
            surface = surface + rng.uniform(0.1, 0.4) * np.sign(np.sin(np.arctan2(dy, dx) * int(rng.integers(3, 30))))
        image = image + (surface - image) * (0.5 + 0.5 * np.tanh((1 - distance) / sample_log_uniform(rng, 0.005, 0.12)))
        size *= rng.uniform(0.3, 0.95)
    if rng.random() < 0.4:
        image = image + draw_reflections(rng, SHAPE, circle)
    return _warp_randomly(rng, image.astype(np.float32), rng.uniform(0, 8) * (rng.random() < 0.4))


def _warp_randomly(rng: Rng, image: np.ndarray, amplitude: float) -> np.ndarray:
    y, x = np.indices(SHAPE, np.float32)
    x, y = (axis + amplitude * generate_noise(rng, SHAPE, 6) for axis in (x, y))
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
