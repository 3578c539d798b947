import csv
import hashlib
import json
import os
import signal
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import limbal
from benchmarks.images import encode_image
from benchmarks.servers import LIMBAL_COMMAND
from limbal.commands.runners import MAX_IN_PROCESS_FILE_COUNT
from tests.commands.conftest import write_file
from tests.support.files import BLANK_PNG, wait_until

RESULTS_0_4_1 = Path(__file__).parents[1] / "fixtures/results_0.4.1"


def read_summary(out):
    with (out / "summary.csv").open(newline="", encoding="utf-8") as file:
        return {row["source"]: row for row in csv.DictReader(file)}


def read_mask(out, source):
    return np.asarray(Image.open(out / read_summary(out)[str(source)]["mask"])) > 0


def read_tree(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("[!.]*") if path.is_file()}


def relocate_results_0_4_1(directory):
    """Copy the fixture as 0.4.1 would have written it in `directory`: it holds absolute paths, and a hash of one."""
    roots = ["/tmp/captures", str(directory)]
    hashes = [hashlib.sha256(f"{root}/other/eyes/first.jpg".encode()).hexdigest()[:10] for root in roots]
    for path, content in read_tree(RESULTS_0_4_1).items():
        relocated = content.replace(*map(str.encode, roots)).replace(*map(str.encode, hashes))
        write_file(directory / str(path).replace(*hashes), relocated)
    return directory / "out"


def start_segment(*arguments):
    # A background job of a shell inherits an ignored SIGINT.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*LIMBAL_COMMAND, "segment", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=restore_sigint)


@pytest.fixture
def run_segment(run_command):
    """Returns the counts of segmented, skipped and failed images."""

    def run_and_count(*arguments):
        completed = run_command("segment", *arguments)
        counts = tuple(int(part.split()[0]) for part in completed.stdout.split(". ")[0].split(", "))
        assert completed.exit_status == bool(counts[2])
        return counts

    return run_and_count


@pytest.fixture(scope="module")
def cropped_png(eye):
    return encode_image(eye.image[:, 50:])


def test_equal_names_do_not_collide_and_a_bad_file_fails_alone(tmp_path, png, cropped_png, run_segment, runner_flags):
    first, second = write_file(tmp_path / "a/eyes/x.png", png), write_file(tmp_path / "b/eyes/x.png", cropped_png)
    blank = write_file(tmp_path / "a/eyes/deep/blank.PNG", BLANK_PNG)
    truncated = write_file(tmp_path / "a/eyes/truncated.png", png[:900])
    write_file(tmp_path / "a/eyes/Thumbs.db", b"x")
    out, missing, fifo = tmp_path / "out", tmp_path / "missing.png", tmp_path / "a/eyes/fifo.png"
    os.mkfifo(fifo)
    arguments = [first.parent, second.parent, missing, "--out", out, "--overlay", *runner_flags]
    assert run_segment(*arguments) == (2, 0, 4)
    summary = read_summary(out)
    assert {source: row["status"] for source, row in summary.items()} == {
        str(first): "ok",
        str(second): "ok",
        str(blank): "no_iris",
        **dict.fromkeys(map(str, (truncated, missing, fifo)), "unreadable_image"),
    }
    for source in (first, second):
        assert np.array_equal(read_mask(out, source), limbal.segment(source).mask)
    document = json.loads((out / "eyes/x.png.json").read_text())
    assert (document["source"]["path"], "overlay_png" in document) == (str(first), False)
    assert len(list(out.rglob("*.overlay.png"))) == 2
    assert (run_segment(*arguments), read_summary(out)) == ((0, 2, 4), summary)


def test_a_second_run_repeats_only_what_changed(tmp_path, png, cropped_png, run_segment):
    sources = [write_file(tmp_path / f"in/{index}.png", png) for index in range(3)]
    out = tmp_path / "in/out"
    assert run_segment(tmp_path / "in", "--out", out) == (3, 0, 0)
    write_file(sources[0], cropped_png)
    (out / "in/1.png.mask.png").unlink()
    assert run_segment(tmp_path / "in", "--out", out) == (2, 1, 0)
    assert read_mask(out, sources[0]).shape == (480, 590)
    for flags in (["--method", "unsupervised"], ["--profile", "iso"], ["--eye", "left", "--include", "polar"]):
        assert run_segment(sources[0], "--out", out, *flags) == (1, 0, 0)
    document = json.loads((out / "0.png.json").read_text())
    assert (document["eye"], "polar_png" in document) == ("left", True)


@pytest.mark.parametrize("name", ["x.png.mask.png", "x.png.overlay.png", "x.png.json"])
@pytest.mark.parametrize("size", [0, 200])
def test_a_truncated_output_is_written_again_under_its_name(tmp_path, png, run_segment, name, size):
    arguments = [write_file(tmp_path / "x.png", png), "--out", tmp_path / "out", "--overlay"]
    run_segment(*arguments)
    expected = read_tree(tmp_path / "out")
    os.truncate(tmp_path / "out" / name, size)
    assert run_segment(*arguments) == (1, 0, 0)
    assert read_tree(tmp_path / "out") | {Path("x.png.json"): b""} == expected | {Path("x.png.json"): b""}
    assert run_segment(*arguments) == (0, 1, 0)


@pytest.mark.parametrize("name", ["x.png.mask.png", "x.png.json"])
def test_an_edited_output_is_replaced_only_with_overwrite(tmp_path, png, run_segment, name):
    out = tmp_path / "out"
    arguments = [write_file(tmp_path / "x.png", png), "--out", out]
    run_segment(*arguments)
    edited = BLANK_PNG if name.endswith(".png") else (out / name).read_bytes()[:-1] + b',"note":"checked"}'
    write_file(out / name, edited)
    assert run_segment(*arguments) == (0, 1, 0)
    assert [run_segment(*arguments, "--overlay") for _ in range(2)] == [(1, 0, 0), (0, 1, 0)]
    assert run_segment(*arguments, "--profile", "iso") == (0, 0, 1)
    assert "--overwrite" in read_summary(out)[str(arguments[0])]["detail"]
    assert ((out / name).read_bytes(), (out / "x.png.overlay.png").exists()) == (edited, True)
    assert run_segment(*arguments, "--overwrite") == (1, 0, 0)
    assert (out / name).read_bytes() != edited


def test_a_corrected_mask_is_kept_without_its_document(tmp_path, png, run_segment):
    arguments = [write_file(tmp_path / "x.png", png), "--out", tmp_path / "out"]
    run_segment(*arguments)
    mask_path = write_file(tmp_path / "out/x.png.mask.png", BLANK_PNG)
    (tmp_path / "out/x.png.json").unlink()
    assert (run_segment(*arguments), mask_path.read_bytes()) == ((0, 0, 1), BLANK_PNG)


@pytest.mark.parametrize("name", ["first.jpg.mask.png", "first.jpg.overlay.png"])
def test_an_edited_image_without_a_checksum_is_kept(tmp_path, run_segment, name):
    out = relocate_results_0_4_1(tmp_path)
    edited = encode_image(np.asarray(Image.open(out / "eyes" / name))[::-1])
    write_file(out / "eyes" / name, edited)
    assert (run_segment(tmp_path / "eyes", "--out", out), (out / "eyes" / name).read_bytes()) == ((1, 0, 2), edited)


def test_an_input_that_now_fails_keeps_only_its_edited_outputs(tmp_path, png, run_segment):
    blank, corrected, large = (write_file(tmp_path / f"in/{name}.png", png) for name in ("blank", "corrected", "large"))
    arguments = [tmp_path / "in", "--out", tmp_path / "out", "--overlay"]
    run_segment(*arguments)
    for path in (blank, corrected, tmp_path / "out/in/corrected.png.mask.png"):
        write_file(path, BLANK_PNG)
    os.truncate(large, 2**30)
    assert run_segment(*arguments) == (0, 0, 3)
    assert set(read_tree(tmp_path / "out")) == {Path("summary.csv"), Path("in/corrected.png.mask.png")}


@pytest.mark.parametrize("new_name", ["archive/eyes", "renamed"])
def test_a_moved_directory_keeps_its_results(tmp_path, png, cropped_png, run_segment, new_name):
    contents = {"a/x.png": png, "b/x.png": cropped_png, "c/x.png": png, "blank.png": BLANK_PNG}
    for name, content in contents.items():
        write_file(tmp_path / "eyes" / name, content)
    out, moved = tmp_path / "out", tmp_path / new_name
    run_segment(tmp_path / "eyes", "--out", out, "--overlay")
    os.renames(tmp_path / "eyes", moved)
    for _ in range(2):
        assert run_segment(moved, "--out", out, "--overlay") == (0, 3, 1)
    assert {source: row["mask"] for source, row in read_summary(out).items()} == {
        str(moved / name): "" if name == "blank.png" else f"{moved.name}/{name}.mask.png" for name in contents
    }
    assert (len(read_tree(out)), read_mask(out, moved / "b/x.png").shape) == (10, (480, 590))
    assert json.loads((out / moved.name / "b/x.png.json").read_text())["source"]["path"] == str(moved / "b/x.png")


def test_another_image_does_not_take_the_results_of_a_deleted_one(tmp_path, png, cropped_png, run_segment):
    first, second = write_file(tmp_path / "a/x.png", png), write_file(tmp_path / "b/x.png", cropped_png)
    run_segment(first, "--out", tmp_path / "out")
    first.unlink()
    assert run_segment(second, "--out", tmp_path / "out") == (1, 0, 0)
    assert [read_mask(tmp_path / "out", source).shape[1] for source in (first, second)] == [640, 590]


def test_concurrent_runs_keep_each_others_results(tmp_path, png, cropped_png):
    widths = {}
    for name, content, width in (("a", png, 640), ("b", cropped_png, 590)):
        widths |= {write_file(tmp_path / f"{name}/eyes/{index}.png", content): width for index in range(8)}
    processes = [start_segment(tmp_path / name / "eyes", "--out", tmp_path / "out") for name in "ab"]
    assert [process.wait(120) for process in processes] == [0, 0]
    assert {source: read_mask(tmp_path / "out", source).shape[1] for source in widths} == widths


@pytest.mark.parametrize(
    ("signal_number", "exit_status"), [(signal.SIGTERM, -signal.SIGTERM), (signal.SIGINT, 130)], ids=["TERM", "INT"]
)
def test_a_stopped_run_lists_exactly_the_results_that_it_wrote(tmp_path, png, signal_number, exit_status):
    source, out = write_file(tmp_path / "eyes/0.png", png), tmp_path / "out"
    for index in range(1, 100 * MAX_IN_PROCESS_FILE_COUNT):
        source.with_stem(str(index)).hardlink_to(source)
    with start_segment(source.parent, "--out", out, "--workers", 1) as process:
        wait_until(lambda: any(out.rglob("*.mask.png")))
        process.send_signal(signal_number)
    assert process.returncode == exit_status
    masks = [row["mask"] for row in read_summary(out).values()]
    expected = {"summary.csv", *masks, *(mask.replace(".mask.png", ".json") for mask in masks)}
    assert set(map(str, read_tree(out))) == expected


def test_a_directory_written_by_0_4_1_opens_whole(tmp_path, png, run_segment):
    out = relocate_results_0_4_1(tmp_path)
    old_files, old_summary = read_tree(out), read_summary(out)
    assert len(old_summary) == 4

    assert run_segment(write_file(out / "new.png", png), out / "eyes", "--out", out) == (1, 0, 0)
    del old_files[Path("summary.csv")]
    assert read_tree(out).items() > old_files.items()
    summary = read_summary(out)
    assert summary.keys() > old_summary.keys()
    assert all(summary[source].items() > row.items() for source, row in old_summary.items())

    names = read_tree(out).keys()
    assert run_segment(tmp_path / "eyes", "--out", out, "--overlay") == (2, 0, 1)
    assert run_segment(tmp_path / "other/eyes", "--out", out) == (1, 0, 0)
    assert read_tree(out).keys() == names
    assert all(read_summary(out)[source]["mask"] == row["mask"] for source, row in old_summary.items())


def test_inputs_and_other_files_are_never_overwritten(tmp_path, png, run_segment):
    source, notes = write_file(tmp_path / "x.png", png), write_file(tmp_path / "y.png.json", b"[]")
    lookalike = write_file(tmp_path / "x.png.mask.png", png)
    assert run_segment(source, lookalike, write_file(tmp_path / "y.png", png), "--out", tmp_path) == (3, 0, 0)
    assert run_segment(write_file(tmp_path / "other/x.png.mask.png", png), "--out", tmp_path) == (1, 0, 0)
    assert (source.read_bytes(), lookalike.read_bytes(), notes.read_bytes()) == (png, png, b"[]")
    assert len({row["mask"] for row in read_summary(tmp_path).values()}) == 4


def test_a_foreign_summary_is_not_replaced(tmp_path, png, run_command):
    foreign = write_file(tmp_path / "summary.csv", b"name,age\n")
    completed = run_command("segment", write_file(tmp_path / "x.png", png), "--out", tmp_path)
    assert (completed.exit_status, foreign.read_bytes()) == (2, b"name,age\n")


def test_file_names_stay_text(tmp_path, png, run_segment):
    sources = [write_file(tmp_path / name, png) for name in ('=SUM(1),"x"\n.png', "\udcff.png", "é" * 120 + ".png")]
    assert [run_segment(*sources, "--out", tmp_path / "out") for _ in range(2)] == [(3, 0, 0), (0, 3, 0)]
    assert read_summary(tmp_path / "out")[str(sources[0])]["mask"].startswith("'=SUM")


def test_a_directory_without_images_is_an_error(tmp_path, run_command):
    assert run_command("segment", tmp_path, "--out", tmp_path / "out") == (2, "", "limbal: No images were found.\n")
