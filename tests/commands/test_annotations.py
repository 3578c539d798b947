import json

import numpy as np
import pytest
from pycocotools.coco import COCO

import limbal
from benchmarks.images import encode_image
from tests.commands.conftest import write_file
from tests.support.files import BLANK_PNG
from tests.support.videos import load_small_eye

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


@pytest.mark.parametrize("flag", ["--coco", "--coco-rle"])
def test_masks_go_to_coco_and_back(tmp_path, run_command, flag):
    write_file(tmp_path / "images/a/eye.png", encode_image(load_small_eye()))
    write_file(tmp_path / "images/blank.png", BLANK_PNG)
    for flags in ([], [flag], [flag]):
        completed = run_command("segment", tmp_path / "images", "--out", tmp_path / "out", *flags)
    assert "1 already done" in completed.stdout
    coco = COCO((tmp_path / "out/annotations.json").rename(tmp_path / "annotations.json"))
    sizes = {image["file_name"]: (image["width"], image["height"]) for image in coco.imgs.values()}
    assert sizes == {"a/eye.png": (320, 240), "blank.png": (160, 120)}
    layers = limbal.segment(load_small_eye()).layers
    for annotation, category, layer in zip(coco.anns.values(), ("iris", "pupil"), (1, 2), strict=True):
        assert coco.cats[annotation["category_id"]]["name"] == category
        assert np.array_equal(coco.annToMask(annotation), layers == layer)
        assert annotation["area"] == np.sum(layers == layer)
    for flags in ([], ["--kind", "pupil"]):
        assert json.loads(run_command("evaluate", tmp_path, *flags).stdout.splitlines()[-1])["iou"] == 1


def test_corrections_and_ambiguous_names_are_refused(tmp_path, run_command):
    first, second = (write_file(tmp_path / name / "eye.png", encode_image(load_small_eye())) for name in "ab")
    arguments = ("--out", tmp_path / "out", "--coco")
    assert "common directory" in run_command("segment", first.parent, second.parent, *arguments).stderr
    assert run_command("segment", first, *arguments).exit_status == 0
    path = tmp_path / "out/annotations.json"
    edited = write_file(path, path.read_bytes().replace(b".5,", b".6,", 1)).read_bytes()
    assert (run_command("segment", first, *arguments).exit_status, path.read_bytes()) == (2, edited)
    assert run_command("segment", first, *arguments, "--overwrite").exit_status == 0
