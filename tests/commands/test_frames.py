"""No interface drops a file's further frames without saying so."""

import csv

import pytest

from benchmarks.images import encode_image
from tests.commands.conftest import write_file
from tests.support.files import assert_problem
from tests.support.videos import encode_animation, load_small_eye

FRAMES = [load_small_eye(name) for name in ("grey", "closed", "subject_3")]


def test_a_batch_gives_every_frame_under_its_limit(http):
    files = [encode_animation(FRAMES, "PNG"), encode_image(FRAMES[0])]
    entries = http.post("/v1/batch", files=[("image", file) for file in files]).json()["results"]
    expected = [(0, 0, "result"), (0, 1, "problem"), (0, 2, "result"), (1, 0, "result")]
    assert [(entry["index"], entry["frame"], entry["kind"]) for entry in entries] == expected
    assert [entry["image"]["frame_count"] for entry in entries if "image" in entry] == [3, 3, 1]
    response = http.post("/v1/batch", files={"image": encode_image(FRAMES[0], "JPEG") * 65})
    assert_problem(response, 413, "too_large", "65 frames")


def test_the_other_routes_state_the_frame_count(http):
    files = {"image": encode_animation(FRAMES, "TIFF")}
    assert http.post("/v1/segment", files=files).json()["image"]["frame_count"] == 3
    assert http.post("/v1/irises", files=files).json()["irises"][0]["image"]["frame_count"] == 3
    for route in ("mask", "overlay", "iso"):
        assert http.post(f"/v1/{route}", files=files).headers["limbal-frame-count"] == "3"
    response = http.post("/v1/compare", files={"reference": encode_image(FRAMES[0]), "probe": files["image"]})
    assert response.headers["limbal-frame-count"] == "3"


@pytest.mark.parametrize("command", ["segment", "irises"])
@pytest.mark.parametrize("frames", [FRAMES, FRAMES[1:]], ids=["open first", "closed first"])
def test_a_command_names_track(tmp_path, run_command, command, frames):
    path = write_file(tmp_path / "a.tif", encode_animation(frames, "TIFF"))
    assert f"{len(frames)} frames is used. `limbal track`" in run_command(command, path, "--out", tmp_path).stderr


def test_the_summary_is_in_natural_order_and_an_earlier_one_gains_the_eye_columns(tmp_path, run_command):
    def read_summary():
        with (tmp_path / "out/summary.csv").open(newline="") as file:
            return list(csv.reader(file))

    paths = [write_file(tmp_path / f"frame_{number}.png", encode_image(FRAMES[0])) for number in (10, 2)]
    run_command("segment", paths[0], "--out", tmp_path / "out", "--eye", "left")
    write_file(tmp_path / "out/summary.csv", "\n".join(",".join(row[:-2]) for row in read_summary()).encode())
    run_command("segment", paths[1], "--out", tmp_path / "out")
    expected = [("source", "eye", "pupil_visible"), (str(paths[1]), "", "true"), (str(paths[0]), "left", "true")]
    assert [(row[0], *row[-2:]) for row in read_summary()] == expected
