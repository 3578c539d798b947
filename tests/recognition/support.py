from functools import cache

import limbal
from tests.support.eyes import load_eye

GREY, OTHER = load_eye("subject_1").image, load_eye("subject_9").image


@cache
def get_encoder(weights="research"):
    return limbal.Segmenter(weights=weights).pipeline.iris_encoder


@cache
def segment_fixture(name):
    return limbal.segment(load_eye(name).image)


@cache
def encode_fixture(name, weights="research"):
    return get_encoder(weights).encode_iris(segment_fixture(name))
