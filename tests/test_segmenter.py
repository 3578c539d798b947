import io
import pickle

import pytest
from PIL import Image

import limbal
from limbal.errors import InvalidParameter


def test_a_used_segmenter_its_result_and_the_module_function_can_be_pickled(eye):
    segmenter = limbal.Segmenter()
    result = segmenter.segment(eye.image)
    segmenter_copy, result_copy, segment = pickle.loads(pickle.dumps((segmenter, result, limbal.segment)))
    assert segmenter_copy.segment(eye.image).limbus == result_copy.limbus == segment(eye.image).limbus == result.limbus
    assert result_copy.stages[0].name == "located crop"


def test_no_iris_keeps_its_reason_when_pickled():
    assert pickle.loads(pickle.dumps(limbal.NoIris("Closed.", reason="eye_closed"))).reason == "eye_closed"


@pytest.mark.parametrize(
    "options", [{"method": "slow"}, {"eye": "both"}, {"bit_depth": 17}, {"profile": "strict"}, {"mirorred": True}]
)
def test_an_invalid_or_unknown_parameter_is_named(eye, options):
    with pytest.raises(InvalidParameter, match=f"`{next(iter(options))}`"):
        limbal.segment(eye.image, **options)


def test_every_kind_of_source_gives_the_same_result(eye, png, tmp_path):
    (path := tmp_path / "eye.png").write_bytes(png)
    sources = [path, str(path), png, bytearray(png), io.BytesIO(png), Image.open(path), eye.image / 255]
    assert {limbal.segment(source).limbus for source in sources} == {limbal.segment(eye.image).limbus}
    with pytest.raises(InvalidParameter):
        limbal.segment(None)
