import subprocess
import sys

import pytest

from limbal.errors import InvalidParameter
from limbal.records.parameters import resolve_record_parameters
from limbal.schemas.parameters import RecordParameters
from tests.support.records import AGENCIES

ANSI_NIST = {"standard": "ansi-nist", **AGENCIES}


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ("recognition", (3, "png")),
        ("mosip-registration", (3, "jp2-lossless")),
        ("mosip-authentication", (7, "jp2-lossy")),
    ],
)
def test_profile_supplies_the_defaults(profile, expected):
    resolved = resolve_record_parameters(RecordParameters(), profile)
    assert (resolved.profile, resolved.standard, resolved.type, resolved.compression) == (profile, "19794-6", *expected)
    assert resolve_record_parameters(resolved, "iso") == resolved


@pytest.mark.parametrize(
    ("values", "name"),
    [
        ({"profile": "mosip-registration", "type": 7}, "type"),
        ({"profile": "mosip-registration", "max_bytes": 9000}, "max_bytes"),
        ({"profile": "mosip-authentication", "compression": "png"}, "compression"),
        ({"profile": "mosip-authentication", "standard": "39794-6"}, "standard"),
        ({"max_bytes": 9000}, "max_bytes"),
        ({"control_number": "1"}, "control_number"),
        ({"captured_at": "0001-01-01T00:00:00+05:00"}, "captured_at"),
        (ANSI_NIST | {"originating_agency": None}, "originating_agency"),
        (ANSI_NIST | {"transaction_type": "A1"}, "transaction_type"),
    ],
)
def test_conflict_names_the_parameter(values, name):
    with pytest.raises(InvalidParameter, match=f"`{name}`"):
        resolve_record_parameters(RecordParameters(**values), "recognition")


@pytest.mark.parametrize("name", ["destination_agency", "originating_agency", "control_number", "transaction_type"])
def test_text_that_could_break_type_17_framing_is_rejected(name):
    for text in ["A\x1c", "A\x1dB", "A\x1eB", "A\x1fB", "A\n", "A\0", "É", "", " ", "A" * 129, "A17.999:B"]:
        with pytest.raises(InvalidParameter, match=f"`{name}`"):
            resolve_record_parameters(RecordParameters(**ANSI_NIST | {name: text}), "recognition")


def test_parameters_and_record_import_no_numpy():
    code = "import sys, limbal.records.parameters, limbal.records.record; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
