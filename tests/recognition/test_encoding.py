import pickle
import subprocess
import sys

import numpy as np
import pytest

import limbal
from limbal.recognition.correlation import compute_scores, compute_spectra, estimate_correlation_area
from limbal.recognition.sheets import Sheet, extract_sheet
from limbal.recognition.template import Template
from tests.recognition.support import GREY, encode_fixture, get_encoder, segment_fixture


def test_a_stored_sheet_gives_the_same_template_with_either_encoder():
    content = extract_sheet(segment_fixture("grey")).to_bytes()
    assert len(content) < 9000
    for weights in ("open", "research"):
        assert get_encoder(weights).encode_sheet(Sheet.from_bytes(content)) == encode_fixture("grey", weights)
    assert get_encoder("open").identity != get_encoder("research").identity


def test_a_sheet_of_a_later_format_is_refused():
    with pytest.raises(ValueError, match="format version 2"):
        Sheet.from_bytes(b"\x02" + extract_sheet(segment_fixture("grey")).to_bytes()[1:])


def test_a_template_survives_serialization_and_unpickles_without_numpy():
    template = encode_fixture("grey")
    assert np.unique(template.code).tolist() == [-1, 0, 1]
    assert template.spectra.signs.any()
    assert Template.from_bytes(template.to_bytes(), template.calibration) == template
    script = "import pickle, sys; pickle.load(sys.stdin.buffer); sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(template), check=True)


def test_segmentation_does_not_load_the_encoder_and_a_used_segmenter_pickles():
    segmenter = limbal.Segmenter()
    segmenter.segment(GREY)
    assert "iris_encoder" not in vars(segmenter.pipeline)
    assert segmenter.compare(GREY, GREY) == pickle.loads(pickle.dumps(segmenter)).compare(GREY, GREY)


@pytest.mark.parametrize("repeat_count", [1, 2])
def test_scores_of_unrelated_codes_are_standard_normal_however_redundant(repeat_count):
    generator = np.random.default_rng(0)
    codes = generator.integers(-1, 2, (12, 8 // repeat_count, 11, 128), np.int8).repeat(repeat_count, 1)
    spectra = [compute_spectra(code, estimate_correlation_area(code)) for code in codes]
    assert np.std([compute_scores(spectra[0], probe) for probe in spectra[1:]]) == pytest.approx(1, abs=0.15)
