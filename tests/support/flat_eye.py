"""Flat discs with exact layers, so that every quality measure follows from the construction."""

import numpy as np

from limbal import Circle, Ellipse, Eyelids
from limbal.imaging.source import SourceImage
from limbal.results import IrisInstance

ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def build_outline(radii):
    return np.stack([radii * np.cos(ANGLES), radii * np.sin(ANGLES)], 1) + 200


def build_flat_eye(pupil_level=20, iris_level=100, sclera_level=180, first_visible_row=0):
    pupil, limbus = Circle(203, 204, 40), Circle(200, 200, 100)
    y, x = np.indices((400, 330))
    in_pupil, in_limbus = (np.hypot(x - circle.x, y - circle.y) <= circle.r for circle in (pupil, limbus))
    label_map = np.select([y < first_visible_row, in_pupil, in_limbus], [0, 2, 1]).astype(np.uint8)
    return SourceImage(np.array([sclera_level, iris_level, pupil_level], np.uint8)[label_map]), IrisInstance(
        pupil=pupil,
        limbus=limbus,
        eyelids=Eyelids(),
        confidence=1,
        off_axis_degrees=0,
        pupil_ellipse=Ellipse.from_circle(pupil),
        limbus_ellipse=Ellipse.from_circle(limbus),
        pupil_outline=build_outline(40),
        box=(slice(0, 400), slice(0, 330)),
        label_map=label_map,
    )
