"""Draws the manual's pictures from the tests' synthetic eyes: `python -m docs.draw_pictures`."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import limbal
from limbal.imaging.colour import convert_to_rgb
from limbal.rendering.overlays import draw_overlay, draw_stage
from tests.support.eyes import load_eye

OUTPUT_DIRECTORY = Path(__file__).parent / "pictures"
TILE_SIZE, CAPTION_HEIGHT, TILE_GAP = 240, 26, 6


def draw_tile(image: np.ndarray, caption: str) -> np.ndarray:
    scale = TILE_SIZE / max(image.shape)
    resized = cv2.resize(image, None, None, scale, scale, cv2.INTER_AREA)
    tile = np.full((TILE_SIZE + CAPTION_HEIGHT, TILE_SIZE + TILE_GAP, 3), 255, np.uint8)
    tile[CAPTION_HEIGHT : CAPTION_HEIGHT + resized.shape[0], : resized.shape[1]] = resized
    return cv2.putText(tile, caption, (0, CAPTION_HEIGHT - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0))


def save_picture(pixels: np.ndarray, name: str) -> None:
    Image.fromarray(pixels).save(OUTPUT_DIRECTORY / f"{name}.jpg", quality=88)


def main() -> None:
    grey, colour = load_eye("grey").image, load_eye("colour").image
    fast = limbal.segment(grey)
    panels = (grey, draw_overlay(grey, [fast.iris]), fast.mask * np.uint8(255))
    save_picture(np.hstack([convert_to_rgb(panel[90:390, 130:510]) for panel in panels]), "result")
    for result in (fast, limbal.segment(grey, "hybrid"), limbal.segment(colour, "unsupervised")):
        tiles = np.array([draw_tile(draw_stage(stage), stage.name) for stage in result.stages])
        save_picture(np.vstack([np.hstack(list(row)) for row in np.split(tiles, 2)]), result.method)


if __name__ == "__main__":
    main()
