import csv
import json
import shutil

import numpy as np
import pytest

import limbal
from benchmarks.images import encode_image
from limbal.cli import main
from limbal.evaluation.metrics import compute_mask_metrics
from tests.support.eyes import load_eye
from tests.support.files import BLANK_PNG, write_labelled_directory


@pytest.fixture
def run_evaluate(capsys):
    def run_command(*arguments):
        exit_status = main(["evaluate", *map(str, arguments)])
        output = capsys.readouterr()
        return exit_status, json.loads(output.out or "null"), output.err

    return run_command


def test_mask_metrics_follow_their_definitions():
    ground_truth, prediction = np.arange(100) < 20, (np.arange(100) >= 5) & (np.arange(100) < 30)
    expected = {"iou": 0.5, "precision": 0.6, "recall": 0.75, "f1": 2 / 3, "e1": 0.15, "e2": (10 / 80 + 5 / 20) / 2}
    assert compute_mask_metrics(prediction, ground_truth) == pytest.approx(expected)


def test_a_directory_is_scored_and_reported_worst_first(tmp_path, run_evaluate):
    directory = write_labelled_directory(tmp_path / "eyes", 3)
    accepted_count = sum(limbal.segment(path).quality.acceptable for path in directory.glob("images/*"))
    (directory / "images/<b>.png").write_bytes(BLANK_PNG)
    (directory / "labels/<b>.png").write_bytes(encode_image(np.ones((120, 160), np.uint8)))
    exit_status, metrics, _ = run_evaluate(directory, "--report", tmp_path / "report.html")
    assert (exit_status, metrics["images"], metrics["answered"]) == (0, 4, 0.75)
    assert metrics["accepted"] == accepted_count / 4
    assert 0.7 < metrics["iou"] < 0.75
    page = (tmp_path / "report.html").read_text()
    assert page.index("&lt;b&gt;.png") < page.index("0.png")


def test_a_report_replaces_only_an_earlier_report(tmp_path, run_evaluate):
    directory, report = write_labelled_directory(tmp_path, 1), tmp_path / "report.html"
    assert [run_evaluate(directory, "--report", report)[0] for _ in range(2)] == [0, 0]
    report.write_text("<p>notes")
    assert (run_evaluate(directory, "--report", report)[0], report.read_text()) == (2, "<p>notes")


def test_circles_boxes_and_identities_come_from_the_index(tmp_path, run_evaluate):
    directory = write_labelled_directory(tmp_path, 2)
    shutil.copy(directory / "images/0.png", directory / "images/2.png")
    rows = [f"{index}.png,{index % 2},322.2 238.9 41.8,320 240 110,210 154 430 342" for index in range(3)]
    (directory / "index.csv").write_text("\n".join(["file,eye,pupil,limbus,box", *rows]))
    _, metrics, _ = run_evaluate(directory, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert ("distribution of IoU" in page, "DET curve of 1 genuine and 2 impostor pairs" in page) == (True, True)
    assert (metrics["located"], metrics["limbus_located"], metrics["eer_percent"]) == (1, 1, 0)
    assert metrics["limbus_error_px"] < 4
    assert metrics["box_iou"] > 0.92
    assert (metrics["accepted"], metrics["accepted_fnmr_percent"]) == (1, 0)


@pytest.mark.parametrize(("flags", "both_eyes", "extra_irises"), [([], 1, 0), (["--mirrored"], 0, 2)])
def test_two_eye_frames_are_scored_by_side(tmp_path, run_evaluate, flags, both_eyes, extra_irises):
    (tmp_path / "images").mkdir()
    frame = np.hstack([load_eye("subject_1").image, load_eye("subject_3").image])
    (tmp_path / "images/pair.png").write_bytes(encode_image(frame))
    (tmp_path / "index.csv").write_text("file,left_iris,right_iris\npair.png,960 240 110,320 240 110")
    _, metrics, _ = run_evaluate(tmp_path, *flags)
    assert (metrics["both_eyes"], metrics["extra_irises"]) == (both_eyes, extra_irises)
    assert (metrics.get("centre_error", 1) < 0.05) == both_eyes


def test_a_mask_of_the_wrong_size_is_named_and_fails_the_run(tmp_path, run_evaluate):
    directory = write_labelled_directory(tmp_path, 2)
    (directory / "labels/1.png").write_bytes(BLANK_PNG)
    exit_status, metrics, errors = run_evaluate(directory)
    assert (exit_status, metrics["images"]) == (1, 1)
    assert "1.png is not the size" in errors


def test_pupil_masks_are_scored_without_the_blinks_and_each_image_gets_a_row(tmp_path, run_evaluate):
    directory, eye = write_labelled_directory(tmp_path, 3), load_eye("grey")
    for index, offset in enumerate((0, 12, 99)):
        (directory / f"labels/{index}.png").write_bytes(encode_image(np.roll(eye.pupil_mask, offset, 1)))
    (directory / "index.csv").write_text("file,blink\n0.png,0\n1.png,0\n2.png,1")
    _, metrics, _ = run_evaluate(directory, "--kind", "pupil", "--rows", tmp_path / "rows.csv")
    assert (metrics["pupil_within_5px"], metrics["blinks_answered"]) == (0.5, 1)
    with (tmp_path / "rows.csv").open(newline="") as file:
        exact, shifted, blink = csv.DictReader(file)
    assert (exact["file"], float(exact["iou"]) > 0.9, blink["iou"]) == (str(directory / "images/0.png"), True, "")
    assert float(shifted["pupil_centre_error_px"]) == pytest.approx(12, abs=1)
    assert run_evaluate(directory, "--rows", directory / "index.csv")[0] == 2
