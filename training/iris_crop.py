"""An iris at the encoder's scale, before it is unwrapped. The trainers of the iris code and the verdict share it."""

from dataclasses import dataclass

import numpy as np

from limbal.geometry import Ellipse
from limbal.imaging.decimation import decimate_iris
from limbal.imaging.source import SourceImage
from limbal.recognition.sheets import Sheet, unwrap_crop
from limbal.results import IrisInstance


@dataclass(frozen=True)
class IrisCrop:
    """The arguments of `unwrap_crop`."""

    levels: np.ndarray
    mask: np.ndarray
    pupil: Ellipse
    limbus: Ellipse

    def unwrap_iris(self) -> Sheet:
        return unwrap_crop(self.levels, self.mask, self.pupil, self.limbus)


def crop_iris(source: SourceImage, iris: IrisInstance) -> IrisCrop:
    window, levels, mask = decimate_iris(source, iris)
    return IrisCrop(levels, mask, *map(window.map_ellipse_from_image, (iris.pupil_ellipse, iris.limbus_ellipse)))
