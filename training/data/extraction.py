"""The frames and crops that one labelled image contributes, each reduced to the size that its network needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from limbal.geometry import Circle
from limbal.imaging.colour import compute_red_weighted_grey, convert_to_grey
from training.data.sampler import Category
from training.data.samples import Eye, EyeState, Sample, create_negative
from training.synthetic.fields import Rng, blur_image, sample_bernoulli, sample_log_uniform

# In pixels.
MAX_FRAME_RADIUS, MAX_FRAME_SIDE, MAX_CROP_RADIUS, MAX_NEGATIVE_RADIUS = 44, 512, 112, 70
# In limbus radii: half the side of a stored crop, which holds a view at any roll and jitter.
CROP_HALF_SIDE = 2.4
# A circle this many times as large as an iris is not that iris.
MIN_OVERSIZE_RATIO = 2.4


@dataclass(frozen=True)
class Annotation:
    """All that is known about one image.

    Attributes:
        irises: One sample with label bits for each open eye.
        other_eyes: The eyes that are closed or ignored.
        hard_negatives: Proposals of a model. Those that match no iris become negatives.
    """

    image: np.ndarray
    irises: Sequence[Sample] = ()
    other_eyes: Sequence[Eye] = ()
    hard_negatives: Sequence[Circle] = ()
    category: Category = "close_up"
    has_closed_labels: bool = True


def extract_samples(rng: Rng, annotation: Annotation) -> Iterator[tuple[Category, Sample]]:
    image = annotation.image
    eyes = (*(iris.eyes[0] for iris in annotation.irises), *annotation.other_eyes)
    grey = (convert_to_grey if sample_bernoulli(rng, 0.75) else compute_red_weighted_grey)(image)
    frame = Sample(grey, eyes or create_negative(grey).eyes, has_closed_labels=annotation.has_closed_labels)
    scale = min(MAX_FRAME_SIDE / max(grey.shape), MAX_FRAME_RADIUS / frame.limbus.r if eyes else 1)
    yield annotation.category, frame.rescale(scale)
    for iris in annotation.irises:
        yield "iris", iris.crop(CROP_HALF_SIDE).rescale(MAX_CROP_RADIUS / iris.limbus.r)
    possible_irises = [eye.limbus for eye in eyes if eye.state in (EyeState.OPEN, EyeState.IGNORED)]
    for circle in (*annotation.hard_negatives, *_propose_negatives(rng, frame, annotation.category)):
        if not any(_is_near_iris(circle, limbus) for limbus in possible_irises):
            yield (
                "negative",
                create_negative(image, circle).crop(CROP_HALF_SIDE).rescale(MAX_NEGATIVE_RADIUS / circle.r),
            )


def _propose_negatives(rng: Rng, frame: Sample, category: Category) -> Iterator[Circle]:
    """Yield closed eyes, whole eyes framed as if they were an iris, and random parts of a face or of an eye's skin."""
    for eye in frame.eyes:
        if eye.state != EyeState.OPEN:
            yield eye.limbus
        elif eye.limbus.r < min(frame.image.shape) / 5 and sample_bernoulli(rng, 0.15):
            yield Circle(eye.limbus.x, eye.limbus.y, eye.limbus.r * rng.uniform(1.1, 1.7) * MIN_OVERSIZE_RATIO)
    radius, (height, width) = frame.limbus.r, frame.image.shape
    centre = np.mean([(eye.limbus.x, eye.limbus.y + 4 * radius) for eye in frame.eyes], 0)
    if category == "face":
        x, y = rng.normal(centre, 7 * radius).clip(0, (width, height)).tolist()
        yield Circle(x, y, radius * sample_log_uniform(rng, 0.7, 3))
        x, y = np.clip((centre[0], centre[1] + 4 * radius), 0, (width - 1, height - 1)).tolist()
        yield _find_dark_spot(frame.image, Circle(x, y, radius * rng.uniform(0.6, 1.3)))
    elif sample_bernoulli(rng, 0.1):
        yield Circle(rng.uniform(0, width), rng.uniform(0, height), radius * sample_log_uniform(rng, 0.3, 1))


def _find_dark_spot(grey: np.ndarray, near: Circle) -> Circle:
    """Return the darkest blob of the radius of `near` within 4 such radii of it: on a face, mostly a nostril."""
    side = 2 * round(4 * near.r) + 1
    patch = cv2.getRectSubPix(grey, (side, side), (near.x, near.y), patchType=cv2.CV_32F)
    x, y = cv2.minMaxLoc(blur_image(patch, 0.5 * near.r) - blur_image(patch, 1.2 * near.r))[2]
    return Circle(near.x + x - side // 2, near.y + y - side // 2, near.r)


def _is_near_iris(circle: Circle, limbus: Circle) -> bool:
    return (
        circle.compute_centre_distance(limbus) < limbus.r + 0.5 * circle.r and circle.r < MIN_OVERSIZE_RATIO * limbus.r
    )
