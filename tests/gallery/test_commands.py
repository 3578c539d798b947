import pytest

from limbal.commands.gallery.importing import find_part_name
from tests.commands.conftest import write_file
from tests.gallery.conftest import FIRST_EYES, SECOND_EYES, UNKNOWN_EYE, capture_eye, capture_eyes
from tests.support.files import BLANK_PNG

# The service's own tests cover both databases.
on_sqlite = pytest.mark.parametrize("gallery_service", ["sqlite"], indirect=True)


@pytest.fixture(params=["local", "service"])
def gallery_flags(request, tmp_path, served):
    return ["--url", served.service.url] if request.param == "service" else ["--gallery", tmp_path / "subjects.db"]


@on_sqlite
def test_add_identify_list_and_remove(run_command, gallery_flags, tmp_path):
    def run_gallery(*arguments):
        return run_command("gallery", *arguments, *gallery_flags)

    contents = [*capture_eyes(FIRST_EYES).values(), capture_eye(UNKNOWN_EYE), BLANK_PNG]
    left, right, unknown, blank = (write_file(tmp_path / f"{index}.jpg", file) for index, file in enumerate(contents))
    added = run_gallery("add", "S-17", "--left", left, "--right", right)
    assert (added.exit_status, added.documents[0]["stored"]) == (0, True)
    duplicate = run_gallery("add", "S-18", right, "--eyes", "left")
    assert (duplicate.exit_status, duplicate.documents[0]["sources"]) == (1, [str(right)])
    assert "duplicate_subject" in duplicate.stderr
    assert run_gallery("add", "S-17", unknown, "--eyes", "left").exit_status == 2

    found = run_gallery("identify", right)
    assert (found.exit_status, found.documents[0]["candidates"][0]["subject_id"]) == (0, "S-17")
    assert run_gallery("identify", "--left", unknown, "--subject-id", "S-17").exit_status == 1
    assert run_gallery("identify", blank).exit_status == 3
    assert [subject["subject_id"] for subject in run_gallery("list").documents] == ["S-17"]
    assert run_gallery("remove", "absent", "S-17").exit_status == 1
    assert run_gallery("list").documents == []


@on_sqlite
@pytest.mark.parametrize("in_process_file_count", [1, 32], ids=["pool", "in process"])
def test_an_import_lists_its_duplicates_and_resumes(
    run_command, gallery_flags, tmp_path, monkeypatch, in_process_file_count
):
    def write_subject(subject_id, file_names, eyes, capture=0):
        for file_name, content in zip(file_names, capture_eyes(eyes, capture).values(), strict=True):
            write_file(tmp_path / "people" / subject_id / file_name, content)

    monkeypatch.setattr("limbal.commands.runners.MAX_IN_PROCESS_FILE_COUNT", in_process_file_count)
    write_subject("A", ["left/1.jpg", "right/1.jpg"], FIRST_EYES)
    write_subject("B", ["B_L01.jpg", "B_R01.jpg"], FIRST_EYES, 1)
    write_subject("C C", ["left.jpg", "right.jpg"], SECOND_EYES)
    write_file(tmp_path / "people/D/left.jpg", capture_eye(SECOND_EYES[0]))
    done = run_command("gallery", "import", tmp_path / "people", "--workers", 2, *gallery_flags)
    lines = {line["subject_id"]: line for line in done.documents}
    assert done.exit_status == 1
    # A service stores whichever of the two finishes first.
    stored_id, duplicate_id = ("B", "A") if "--url" in gallery_flags and lines["A"]["candidates"] else ("A", "B")
    statuses = [lines[subject_id]["status"] for subject_id in (stored_id, duplicate_id, "C C", "D")]
    assert statuses == ["stored", "duplicate", "failed", "rejected"]
    assert lines[duplicate_id]["candidates"][0]["subject_id"] == stored_id

    write_subject("D", ["left.jpg", "right.jpg"], SECOND_EYES)
    for path in (tmp_path / "people").glob("[BC]*" if stored_id == "A" else "[AC]*"):
        path.rename(path.with_name(f".{path.name}"))
    done = run_command("gallery", "import", tmp_path / "people", *gallery_flags)
    assert (done.exit_status, [line["subject_id"] for line in done.documents]) == (0, ["D"])
    assert "1 stored, 1 exists, 0 duplicate" in done.stderr


def test_only_an_addition_creates_a_gallery(run_command, tmp_path, monkeypatch):
    assert "LIMBAL_GALLERY" in run_command("gallery", "list").stderr
    monkeypatch.setenv("LIMBAL_GALLERY", str(tmp_path / "absent.db"))
    image = write_file(tmp_path / "blank.png", BLANK_PNG)
    for arguments in (["list"], ["identify", image], ["remove", "S"]):
        done = run_command("gallery", *arguments)
        assert (done.exit_status, "does not exist" in done.stderr) == (2, True)
    run_command("irises", image)
    assert list(tmp_path.iterdir()) == [image]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("S5400/S5400L00.jpg", "left"),
        ("S/R/1.png", "right"),
        ("S/Left Eye/frame.png", "left"),
        ("S/left/RightEye_2.png", "right"),
        ("R-17/R-17_L.png", "left"),
        ("R-17/R-17.png", "image"),
        ("left/bright_leftover.png", "image"),
        ("S/left_and_right.png", "image"),
    ],
)
def test_a_files_side_comes_from_its_path(name, expected):
    assert find_part_name(name, name.partition("/")[0]) == expected
