import json

import numpy as np
import pytest

from benchmarks.images import encode_image
from limbal.errors import InvalidParameter
from limbal.evaluation.datasets import read_dataset
from tests.commands.conftest import write_file

PNG = encode_image(np.zeros((10, 20), np.uint8))
IRIS, PUPIL = [[2, 2, 10, 2, 10, 8, 2, 8]], {"size": [10, 20], "counts": [54, 2, 8, 2, 134]}


def write_dataset(directory, file_name="a/eye.png", annotations=((7, IRIS), (0, PUPIL)), **members):
    for name in ("a/eye.png", "a/other.png", "b/other.png"):
        write_file(directory / "images" / name, PNG)
    document = {
        "images": [{"id": 0, "file_name": file_name, "width": 20, "height": 10}],
        "categories": [{"id": 7, "name": "Iris"}, {"id": 0, "name": "pupil"}],
        "annotations": [{"image_id": 0, "category_id": key, "segmentation": value} for key, value in annotations],
    }
    (directory / "annotations.json").write_text(json.dumps(document | members), "utf-8-sig")
    return directory


@pytest.mark.parametrize(
    ("default_kind", "kind", "counts"),
    [(None, "usable", [156, 44]), ("pupil", "pupil", [196, 4]), ("classes", "classes", [152, 0, 44, 4])],
)
def test_the_pupil_is_cut_out_of_the_iris(tmp_path, default_kind, kind, counts):
    (entry,) = read_dataset(write_dataset(tmp_path), default_kind)
    assert (entry.kind, np.bincount(entry.read_mask((10, 20)).ravel()).tolist()) == (kind, counts)
    with pytest.raises(InvalidParameter, match="20x10, expected 10x20"):
        entry.read_mask((20, 10))


@pytest.mark.parametrize(("annotations", "kind"), [([(0, PUPIL)], "pupil"), ([], None), ([(7, [])], None)])
def test_an_image_without_an_iris_mask_is_not_a_negative(tmp_path, annotations, kind):
    assert read_dataset(write_dataset(tmp_path, annotations=annotations))[0].kind == kind


@pytest.mark.parametrize("file_name", ["A\\Eye.PNG", "images/a/eye.png", "eye.png", "../upload/1/0a1b2c3d-eye.png"])
def test_names_are_resolved_as_annotation_tools_export_them(tmp_path, file_name):
    assert read_dataset(write_dataset(tmp_path, file_name))[0].path == tmp_path / "images/a/eye.png"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"file_name": "other.png"}, "several files"),
        ({"file_name": "b/eye.png"}, "no file"),
        ({"categories": [{"id": 7, "name": "cat"}]}, "no category"),
        ({"annotations": [(3, IRIS)]}, "category 3"),
        ({"annotations": [(7, [[1, 2, 3]])]}, "annotations.0.segmentation"),
        ({"images": None}, "not COCO"),
    ],
)
def test_an_invalid_document_names_the_cause(tmp_path, options, cause):
    with pytest.raises(InvalidParameter, match=cause):
        read_dataset(write_dataset(tmp_path, **options))


def test_an_index_adds_labels_and_a_mask_directory_takes_precedence(tmp_path):
    write_file(write_dataset(tmp_path) / "index.csv", b"file,eye,kind\na/eye.png,A,ring\nb/other.png,B,")
    assert [(entry.eye, entry.kind) for entry in read_dataset(tmp_path)] == [("a", "ring"), ("b", None)]
    mask_path = write_file(tmp_path / "labels/a/eye.png", PNG)
    with pytest.warns(UserWarning, match="is ignored"):
        assert read_dataset(tmp_path)[0].mask_path == mask_path
