"""`limbal irises`, `iso`, `compare` and `enroll`, and the parser."""

import base64
import errno
import json
import os
import re
import resource
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import limbal
from benchmarks.images import encode_image
from benchmarks.servers import Service
from limbal.cli import COMMANDS, main
from limbal.formats.files import TEMPORARY_SUFFIX
from limbal.schemas import parameters
from tests.commands.conftest import write_file
from tests.support.eyes import load_eye
from tests.support.files import BLANK_PNG

AGENCY_FLAGS = ["--destination-agency", "DAI", "--originating-agency", "ORI"]
CAPTURED_AT = "2026-05-04T03:02:01Z"


@pytest.fixture
def images(tmp_path):
    first, second = load_eye("subject_1").image, load_eye("subject_3").image
    arrays = {"first": first, "shifted": first[10:, 30:], "second": second, "pair": np.hstack([second, first])}
    paths = {name: write_file(tmp_path / f"in/{name}.png", encode_image(array)) for name, array in arrays.items()}
    return paths | {"blank": write_file(tmp_path / "in/blank.png", BLANK_PNG)}


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.mark.parametrize("name", [name for name, command in COMMANDS.items() if command.parameter_type])
def test_every_parameter_has_a_flag(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    help_text, fields = capsys.readouterr().out, getattr(parameters, COMMANDS[name].parameter_type).model_fields
    assert [field for field in fields if f"--{field.replace('_', '-')}" not in help_text] == []


def test_an_invalid_value_names_its_parameter(images, run_command):
    completed = run_command("irises", images["first"], "--bit-depth", "40")
    assert (completed.exit_status, completed.stdout) == (2, "")
    assert "`bit_depth`" in completed.stderr


@pytest.mark.parametrize(
    ("arguments", "modules"),
    [
        (["--help"], {"pydantic", "numpy"}),
        (["enroll", "--help"], {"numpy", "httpx", "limbal.settings"}),
        (["segment", "in/first.png", "--out", "out"], {"limbal.workers.pool", "uvloop", "httpx", "tqdm", "fastapi"}),
    ],
)
def test_a_command_imports_only_what_it_needs(images, tmp_path, arguments, modules):
    code = f"import atexit, sys, limbal.cli; atexit.register(lambda: print(*sys.modules)); limbal.cli.main({arguments})"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "limbal.cli" in output
    assert modules & set(output.splitlines()[-1].split()) == set()


def test_irises_prints_a_line_for_each_image_and_writes_each_mask(images, tmp_path, run_command, runner_flags):
    out = tmp_path / "out"
    completed = run_command("irises", images["pair"], images["blank"], "--out", out, "--overlay", *runner_flags)
    pair, blank = completed.documents
    assert (completed.exit_status, pair["source"]) == (1, str(images["pair"]))
    assert [iris["eye"] for iris in pair["irises"]] == ["right", "left"]
    assert (blank["source"], blank["code"], blank["reason"]) == (str(images["blank"]), "no_iris", "not_found")
    for index, expected in enumerate(limbal.irises(images["pair"])):
        assert np.array_equal(np.asarray(Image.open(out / f"pair.png.irises.{index}.mask.png")) > 0, expected.mask)
    assert json.loads((out / "pair.png.irises.json").read_text()) == pair
    assert Image.open(out / "pair.png.irises.overlay.png").size == (1280, 480)


def test_irises_overwrites_on_request_and_leaves_no_stale_mask(images, tmp_path, run_command):
    arguments = ["irises", images["pair"], "--out", tmp_path / "out", "--mirrored"]
    assert [iris["eye"] for iris in run_command(*arguments).documents[0]["irises"]] == ["left", "right"]
    images["first"].replace(images["pair"])
    assert (run_command(*arguments).exit_status, len(list_names(tmp_path / "out"))) == (1, 3)
    assert run_command(*arguments, "--overwrite").exit_status == 0
    assert list_names(tmp_path / "out") == ["pair.png.irises.0.mask.png", "pair.png.irises.json"]


@pytest.mark.parametrize(
    ("standard", "extension", "flags"),
    [("19794-6", ".iir", []), ("39794-6", ".der", []), ("ansi-nist", ".an2", AGENCY_FLAGS)],
)
def test_iso_writes_each_standard_with_its_extension(
    images, tmp_path, run_command, backend_flags, standard, extension, flags
):
    flags = ["--standard", standard, "--eye", "left", *flags, *backend_flags]
    completed = run_command("iso", images["pair"], "--out", tmp_path / "out", *flags)
    path, quality = tmp_path / f"out/pair.png{extension}", limbal.segment(images["pair"], eye="left").quality
    verdict = {"acceptable": quality.acceptable, "score": quality.score}
    assert completed.documents == [{"source": str(images["pair"]), "record": str(path)} | verdict]
    assert (completed.exit_status, [result.eye for result in limbal.irises(path)]) == (0, ["left"])


def test_iso_writes_the_librarys_record_and_keeps_an_existing_file(images, tmp_path, run_command):
    path = write_file(tmp_path / "eye.iso", b"mine")
    arguments = ["iso", images["first"], "--out", path, "--type", 7, "--captured-at", CAPTURED_AT]
    completed = run_command(*arguments)
    assert (completed.exit_status, path.read_bytes(), "--overwrite" in completed.stderr) == (1, b"mine", True)
    assert run_command(*arguments, "--overwrite").exit_status == 0
    assert path.read_bytes() == limbal.iso_record(images["first"], 7, captured_at=CAPTURED_AT)


def test_a_rejected_key_stops_the_run_and_names_its_variable(images, run_command, monkeypatch):
    with Service(workers=1, methods="fast", api_keys="expected-key") as service:
        arguments = ["irises", images["first"], images["second"], "--url", service.url]
        monkeypatch.setenv("LIMBAL_TOKEN", "another-key")
        completed = run_command(*arguments)
        assert (completed.exit_status, completed.stdout, "LIMBAL_TOKEN" in completed.stderr) == (2, "", True)
        monkeypatch.setenv("LIMBAL_TOKEN", "expected-key")
        assert run_command(*arguments).exit_status == 0


def test_iso_does_not_read_its_own_records(images, tmp_path, run_command):
    runs = [run_command("iso", tmp_path / "in", "--out", tmp_path, "--overwrite").documents for _ in range(2)]
    assert runs[0] == runs[1]
    assert len(list(tmp_path.glob("in/*.iir"))) == len(images) - 1


def test_iso_never_gives_two_inputs_one_record(images, tmp_path, run_command):
    namesake = write_file(tmp_path / "other/first.png", images["second"].read_bytes())
    completed = run_command("iso", images["first"], namesake, "--out", tmp_path / "out", "--overwrite")
    assert [document.get("code") for document in completed.documents] == [None, "invalid_parameter"]
    assert limbal.compare(images["first"], tmp_path / "out/first.png.iir").match


@pytest.mark.parametrize(
    ("names", "out", "flags", "cause"),
    [
        (["first"], "eye.der", [], "the extension of this standard is .iir"),
        (["first", "second"], "eye.iir", [], "Name a directory"),
        (["first"], "out", ["--standard", "ansi-nist"], "destination_agency"),
        (["first"], "out", ["--profile", "mosip-registration", "--type", 7], "`type`"),
    ],
)
def test_iso_rejects_conflicting_flags_before_it_writes(images, tmp_path, run_command, names, out, flags, cause):
    completed = run_command("iso", *map(images.get, names), "--out", tmp_path / out, *flags)
    assert (completed.exit_status, list_names(tmp_path)) == (2, ["in"])
    assert cause in completed.stderr


@pytest.mark.parametrize(
    ("probe", "flags", "exit_status", "matches"),
    [
        ("shifted", [], 0, [True]),
        ("second", [], 1, [False]),
        ("pair", ["--eye", "left"], 0, [True]),
        ("pair", [], 2, []),
        ("blank", [], 3, []),
    ],
)
def test_compare_exits_with_its_decision(images, run_command, backend_flags, probe, flags, exit_status, matches):
    completed = run_command("compare", images["first"], images[probe], *flags, *backend_flags)
    assert (completed.exit_status, [document["match"] for document in completed.documents]) == (exit_status, matches)


def test_enroll_writes_the_record_of_each_eye(images, tmp_path, run_command, backend_flags):
    left, out = [images["blank"], images["first"]], tmp_path / "out"
    flags = ["--out", out, "--standard", "39794-6", "--include", "polar", *backend_flags]
    completed = run_command("enroll", "--right", images["second"], "--left", *left, *flags)
    (document,) = completed.documents
    assert (completed.exit_status, list_names(out)) == (0, ["enrollment.json", "left.der", "right.der"])
    assert json.loads((out / "enrollment.json").read_text()) == document
    assert "blank.png': frame 0" in completed.stderr
    for eye, source in (("left", images["first"]), ("right", images["second"])):
        assert document["sources"][document[eye]["index"]] == str(source)
        assert document[eye]["result"]["polar_png"]
        assert (out / f"{eye}.der").read_bytes() == base64.b64decode(document[eye]["record"])
        assert limbal.compare(source, out / f"{eye}.der", eye=eye).match


def test_enroll_numbers_the_pages_of_a_tiff(images, tmp_path, run_command):
    burst = tmp_path / "burst.tif"
    Image.new("L", (640, 480)).save(burst, save_all=True, append_images=[Image.open(images["first"])])
    (document,) = run_command("enroll", "--left", burst, "--right", images["second"]).documents
    assert document["sources"] == [str(burst), str(burst), str(images["second"])]
    assert (document["left"]["index"], document["right"]["index"]) == (1, 2)


def test_enroll_never_leaves_an_earlier_record_beside_a_new_result(images, tmp_path, run_command):
    out = tmp_path / "out"
    assert run_command("enroll", images["pair"], "--out", out).exit_status == 0
    (out / "enrollment.json").unlink()
    arguments = ["enroll", "--left", images["second"], "--eyes", "left", "--out", out, "--standard", "39794-6"]
    assert (run_command(*arguments).exit_status, list_names(out)) == (2, ["left.iir", "right.iir"])
    completed = run_command(*arguments, "--overwrite")
    assert (completed.exit_status, list_names(out)) == (0, ["enrollment.json", "left.der"])


@pytest.mark.parametrize("failure", ["rejection", "write", "rename"])
def test_a_failed_enrollment_changes_no_file(images, tmp_path, run_command, monkeypatch, failure):
    def read_files():
        return {path.name: path.read_bytes() for path in out.iterdir()}

    def replace_unless_right_record(source, destination, replace=os.replace):
        if source.endswith("right.iir" + TEMPORARY_SUFFIX):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(source, destination)

    out = tmp_path / "out"
    assert run_command("enroll", images["pair"], "--out", out).exit_status == 0
    expected_files = read_files()
    if failure == "rename":
        monkeypatch.setattr(os, "replace", replace_unless_right_record)
    # The left record fits under the file size limit, and the JSON, which holds both records, does not.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    if failure == "write":
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 * len(expected_files["left.iir"]), limits[1]))
    arguments = [
        "enroll",
        "--left",
        images["second"],
        "--right",
        images["blank" if failure == "rejection" else "first"],
    ]
    try:
        runs = [
            run_command(*arguments, "--out", out, "--overwrite"),
            run_command(*arguments, "--out", tmp_path / "new"),
        ]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [run.exit_status for run in runs] == [1 if failure == "rejection" else 2] * 2
    assert (read_files(), list(tmp_path.glob("new/*"))) == (expected_files, [])


def test_enroll_names_the_file_that_differs(images, run_command):
    completed = run_command("enroll", "--left", images["first"], images["second"], "--eyes", "left")
    (document,) = completed.documents
    stray_name = "second" if document["left"]["index"] == 0 else "first"
    assert re.search(rf"{stray_name}\.png': frame \d: frames_differ", completed.stderr)


def test_a_missing_frame_is_named(images, tmp_path, run_command):
    completed = run_command("enroll", images["pair"], tmp_path / "missing.png")
    assert (completed.exit_status, "missing.png" in completed.stderr) == (2, True)
