"""The head without its eyes. The origin of the grid is midway between the eyes."""

import math

import cv2
import numpy as np

from training.synthetic.appearance import Appearance
from training.synthetic.fields import (
    Rng,
    blend_planes,
    compute_gaussian,
    compute_step,
    generate_fractal_noise,
    generate_noise,
    resize_planes,
    sample_bernoulli,
    sample_log_uniform,
    tint_planes,
)
from training.synthetic.grid import Grid
from training.synthetic.lighting import compute_illumination, shade_surface
from training.synthetic.negatives import render_background
from training.synthetic.specs import EyeSpec


class Head:
    """Proportions in iris radii, and the rendering that uses them."""

    def __init__(self, spec: EyeSpec, appearance: Appearance) -> None:
        rng = spec.create_rng("proportions")
        self.spec, self.appearance = spec, appearance
        self.eye_offset = rng.uniform(4.8, 6.0)
        self.grid = spec.build_grid().move_origin(-self.eye_offset, 0)
        # The displacement in u of a point that is one iris radius in front of the eyes.
        self.parallax = spec.side * math.tan(math.radians(spec.yaw_degrees))
        self.half_width = (self.eye_offset + rng.uniform(5.6, 7.4)) * math.hypot(1, 0.8 * self.parallax)
        self.nose_level, self.nose_width = rng.uniform(5.8, 8.2), rng.uniform(2.3, 3.5)
        self.mouth_level = self.nose_level + rng.uniform(3.8, 5.2)
        self.chin_level = self.mouth_level + rng.uniform(6, 8.5)

    def render_planes(self) -> tuple[np.ndarray, np.ndarray]:
        """Planes of the lit head with its background, and planes of the illumination."""
        spec, appearance, shape = self.spec, self.appearance, self.grid.shape
        rng = spec.create_rng("head")
        coarse = self.grid.reduce_resolution(min(max(self.grid.scale / 8, 2), 4))
        outline = self._compute_outline(coarse)
        depth = self._compute_depth(rng, coarse, outline)
        diffuse, specular = shade_surface(depth, coarse, spec, appearance)
        light = compute_illumination(depth, coarse, spec, appearance)
        # Ambient occlusion darkens the eye socket, most on its nasal side.
        socket = np.hypot((np.abs(coarse.u) - self.eye_offset - 0.3) / 3, (coarse.v + 0.3) / rng.uniform(1.5, 2.1))
        occlusion = compute_gaussian(socket - rng.uniform(0.6, 1), 0.5) * compute_step(0.8 - coarse.v, 3)
        diffuse *= 1 - rng.uniform(0, 0.25 if spec.epicanthic_fold else 0.5) * occlusion
        skin = appearance.skin * diffuse ** appearance.select_colour((0.88, 1.05, 1.1), 1)
        skin *= 1 + rng.uniform(0.01, 0.045) * generate_fractal_noise(rng, coarse.shape, 0.8)
        tint_planes(skin, appearance.select_colour((1, 0.96, 0.965), 1), coarse.generate_texture(rng, 2.5))
        planes, light = resize_planes(skin * light, shape), resize_planes(light, shape)
        pores = self.grid.generate_texture(rng, rng.uniform(0.03, 0.06), rng.uniform(1, 2.2))
        planes *= 1 + sample_log_uniform(rng, 0.006, 0.04) * pores
        planes += light * (cv2.resize(specular, shape[::-1]) * np.maximum(1 + rng.uniform(0, 0.7) * pores, 0))
        self._paint_moles(rng, planes)
        if coarse.v.max() > self.nose_level - 1:
            self._paint_nostrils(rng, planes)
            self._paint_mouth(rng, planes, light)
        if outline.max() > 0.8:
            self._paint_surroundings(rng, planes, light)
        return planes, light

    def _compute_outline(self, grid: Grid) -> np.ndarray:
        """0 at the centre of the head and 1 on its silhouette."""
        vertical = np.maximum(grid.v / self.chin_level, grid.v / -17)
        horizontal = (grid.u + self.parallax * (6.5 - 4 * vertical)) / self.half_width
        return np.sqrt(horizontal * horizontal + vertical * vertical * np.sqrt(vertical))

    def _compute_depth(self, rng: Rng, grid: Grid, outline: np.ndarray) -> np.ndarray:
        u, v = grid.u, grid.v
        eye_u = np.abs(u) - self.eye_offset
        relief = rng.uniform(0.35, 0.8) if self.spec.epicanthic_fold else rng.uniform(0.6, 1.4)
        depth = 8 * np.sqrt(np.maximum(1.05 - outline * outline, 0.01))
        depth -= 1.5 * relief * compute_gaussian(eye_u + 0.6, 3.1) * compute_gaussian(v + 0.2, rng.uniform(1.8, 2.5))
        depth += rng.uniform(0.7, 1.7) * compute_gaussian(eye_u, 1.9) * compute_gaussian(v, rng.uniform(1.1, 1.5))
        depth += 0.6 * relief * compute_gaussian(eye_u, 4) * compute_gaussian(v + 3, 1.2)
        depth += rng.uniform(0.3, 1.2) * compute_gaussian(eye_u - 1, 3) * compute_gaussian(v - 5, 2.6)
        progress = (v / self.nose_level).clip(0, 1)
        nose_height = (relief + 2.2 * progress) * compute_step(self.nose_level + 0.3 - v, 1.3) * compute_step(v + 2, 3)
        depth += nose_height * compute_gaussian(u - self.parallax * nose_height, 1.3 + 0.6 * progress)
        nose_u = np.abs(u - 1.5 * self.parallax)
        depth += compute_gaussian(nose_u - 0.7 * self.nose_width, 0.9) * compute_gaussian(v - self.nose_level + 0.3, 1)
        fold = nose_u - self.nose_width - 0.3 - 0.5 * (v - self.nose_level)
        depth += rng.uniform(0, 0.7) * compute_step(fold, 0.9) * compute_gaussian(v - self.nose_level - 2.5, 2.8)
        depth += 0.9 * grid.compute_blob(self.parallax, self.chin_level - 2.5, 3.5, 2)
        return depth + 0.05 * grid.generate_texture(rng, 1.3)

    def _paint_moles(self, rng: Rng, planes: np.ndarray) -> None:
        for _ in range(int(rng.integers(0, 6))):
            size = sample_log_uniform(rng, 0.04, 0.3)
            origin = self.grid.move_origin(rng.uniform(-10, 10), rng.uniform(-5, 9))
            region, grid = origin.crop_region(-3 * size, -3 * size, 3 * size, 3 * size)
            tint = self.appearance.select_colour((0.5, 0.38, 0.35), 0.7)
            tint_planes(planes[region], tint, rng.random() * grid.compute_blob(0, 0, size, size))

    def _paint_nostrils(self, rng: Rng, planes: np.ndarray) -> None:
        region, grid = self.grid.move_origin(2.2 * self.parallax, self.nose_level + 0.5).crop_region(-5, -3, 5, 3)
        u = np.abs(grid.u) - 0.48 * self.nose_width
        radius = np.hypot(u / rng.uniform(0.55, 0.95), (grid.v + rng.uniform(-0.2, 0.4) * u) / rng.uniform(0.2, 0.7))
        shadow = rng.uniform(0.55, 0.95) * compute_step(1 - radius, rng.uniform(0.3, 1))
        wing = np.hypot(grid.u / self.nose_width, (grid.v + 0.7) / 1.5)
        shadow += rng.uniform(0.05, 0.3) * compute_gaussian(wing - 1, 0.12) * compute_step(grid.v + 1.3, 1)
        tint_planes(planes[region], self.appearance.select_colour((0.14, 0.04, 0.04), 0.08), np.minimum(shadow, 1))

    def _paint_mouth(self, rng: Rng, planes: np.ndarray, light: np.ndarray) -> None:
        appearance = self.appearance
        region, grid = self.grid.move_origin(1.2 * self.parallax, self.mouth_level).crop_region(-12, -5, 12, 10)
        planes, light = planes[region], light[region]
        if sample_bernoulli(rng, 0.2):
            beard = compute_step(grid.v + 2.9 - 0.02 * grid.u**2, 1) * compute_gaussian(grid.u**2, rng.uniform(25, 80))
            beard *= rng.uniform(0.3, 0.9) * (1 + 0.25 * grid.generate_texture(rng, 0.3, 0.6))
            blend_planes(planes, appearance.hair * light, (beard * compute_step(8.5 - grid.v, 1)).clip(0, 1))
        position = grid.u / rng.uniform(3.4, 5.4)
        profile = np.maximum(1 - position * position, -0.6)
        opening = rng.uniform(0.4, 2.6) if sample_bernoulli(rng, 0.5) else 0.0
        below_upper = grid.v + rng.uniform(-0.3, 1.2) * (1 - profile) + 0.2 * opening * profile
        distance = np.maximum(-below_upper, below_upper - opening * profile)
        lips = compute_step(rng.uniform(0.7, 1.6) * profile - distance, 0.3) * compute_step(profile, 0.2)
        lip_tint = appearance.select_colour((0.92, 0.72, 0.76), 0.95) ** sample_log_uniform(rng, 0.6, 3.5)
        tint_planes(planes, lip_tint, lips * (0.85 - 0.25 * np.tanh(3 * below_upper)))
        tint_planes(planes, 0.12, compute_step(0.08 - distance, 0.2) * compute_step(profile + 0.1, 0.2))
        teeth = compute_step(-distance - 0.1, 0.15) * compute_step(rng.uniform(0.3, 1.5) - below_upper, 0.15)
        gaps = 1 - 0.4 * compute_gaussian(np.sin(grid.u * rng.uniform(2.4, 3.2)), 0.25)
        blend_planes(planes, appearance.sclera * light * (gaps * (0.4 + 0.6 * profile)), teeth * (profile > 0))

    def _paint_surroundings(self, rng: Rng, planes: np.ndarray, light: np.ndarray) -> None:
        """Paint the background, the neck, the clothes, the ears and the scalp hair."""
        appearance = self.appearance
        grid = self.grid.reduce_resolution(min(max(self.grid.scale / 8, 1.5), 4))
        outline = self._compute_outline(grid)
        u, v = np.abs(grid.u + 6.5 * self.parallax), grid.v
        layer = render_background(rng, grid.shape, len(planes))
        neck = compute_step(0.65 * self.half_width - u, 0.3) * (v > 0)
        blend_planes(layer, appearance.skin * (0.4 + 0.4 * compute_step(outline - 1.15, 0.25)), neck)
        collar = v - self.chin_level - 1 - 0.012 * u * u - 6 * compute_gaussian(u, 6)
        level = rng.random()
        clothes = appearance.select_colour(level * rng.uniform(0.5, 1, 3), level)
        blend_planes(layer, clothes * (1 + 0.15 * grid.generate_texture(rng, 2, 0.4)), compute_step(collar, 0.3))
        ear = np.hypot((u - self.half_width - 0.4 + 0.12 * (v - 3)) / 1.7, (v - 3) / 4.3)
        ear_shading = 0.8 - 0.35 * compute_gaussian(ear, 0.35) - 0.25 * compute_gaussian(ear - 0.7, 0.12)
        blend_planes(layer, appearance.skin * ear_shading, compute_step(1 - ear, 0.1))
        alpha = compute_step(outline - 1, grid.widen_edge(0.1) / 12)
        if sample_bernoulli(rng, 0.92):
            hair, coverage = self._render_scalp_hair(rng, grid, outline)
            alpha = np.maximum(alpha, coverage)
            blend_planes(layer, hair, coverage / (alpha + 1e-4))
        shape = self.grid.shape
        blend_planes(planes, resize_planes(layer, shape) * light, cv2.resize(alpha, shape[::-1]))

    def _render_scalp_hair(self, rng: Rng, grid: Grid, outline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Planes of the hair, and its coverage."""
        angle = np.arctan2(grid.u - rng.normal(0, 4), grid.v + 19) + rng.uniform(0, 0.06) * grid.generate_texture(
            rng, 2
        )
        columns = (angle + 3.5) * 70
        strands = cv2.remap(generate_noise(rng, (64, 512), 14, 300), columns, outline * 25, cv2.INTER_LINEAR)
        irregularity = 0.025 * (strands + grid.generate_texture(rng, 3))
        length = rng.uniform(-2, 3) if sample_bernoulli(rng, 0.5) else rng.uniform(8, 35)
        hairline = rng.uniform(-13, -5) + rng.uniform(0, 0.04) * np.square(grid.u + 3 * self.parallax) - grid.v
        inner = np.maximum(outline - rng.uniform(0.9, 1), hairline / 14) + irregularity
        silhouette = np.hypot((grid.u + 6.5 * self.parallax) / self.half_width, np.minimum(grid.v + 2, 0) / 15.5)
        coverage = compute_step(inner, 0.06) * compute_step(rng.uniform(1.08, 1.4) - silhouette + irregularity, 0.05)
        coverage *= compute_step(length - grid.v + strands, 2)
        coverage *= np.maximum(grid.v < 8, compute_step(np.abs(grid.u) - 7 + 0.5 * strands, 1))
        shading = np.exp(0.25 * strands + 0.3 * grid.generate_texture(rng, 3))
        return self.appearance.hair * shading, coverage
