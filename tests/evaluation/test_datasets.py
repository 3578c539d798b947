import numpy as np
import pytest
from PIL import Image

from limbal import Circle
from limbal.errors import InvalidParameter, UnreadableImage
from limbal.evaluation.datasets import read_dataset

REGION = np.zeros((12, 16), bool)
REGION[3:9, 2:7] = True
WHITE_REGION = REGION * np.uint8(255)
WHITE, BLACK = np.full_like(WHITE_REGION, 255), np.zeros_like(WHITE_REGION)
TEXTURE = np.random.default_rng(0).integers(1, 256, REGION.shape, np.uint8)
CLEAN_INDEX = "file,kind,eye,limbus\na.png,usable,s1,1 2 3\nsub/é.png,ring,s1,\n"


def build_image(*channels):
    return Image.fromarray(np.dstack(channels).squeeze())


def build_palette_image(indices, palette, **info):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette)
    image.info |= info
    return image


def write_images(directory, *names, image=None):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (image or build_image(WHITE_REGION)).save(directory / name)
    return directory


def read_only_mask(directory, mask, kind="ring"):
    write_images(write_images(directory, "images/a.png"), "labels/a.png", image=mask)
    (entry,) = read_dataset(directory, kind)
    return entry.read_mask(REGION.shape)


@pytest.fixture
def indexed_directory(tmp_path):
    return write_images(tmp_path, "images/a.png", "images/sub/é.png", "labels/a.png", "labels/sub/é.png")


@pytest.mark.parametrize(
    "mask",
    [
        pytest.param(build_image(REGION), id="1-bit"),
        pytest.param(build_image(REGION.astype(np.uint8)), id="0 and 1"),
        pytest.param(build_image(REGION.astype(np.uint16)), id="16-bit 0 and 1"),
        pytest.param(build_image(REGION * np.uint16(65535)), id="16-bit"),
        pytest.param(build_image(BLACK, BLACK, WHITE_REGION), id="blue"),
        pytest.param(build_image(WHITE_REGION, WHITE), id="opaque alpha"),
        pytest.param(build_image(WHITE, WHITE_REGION), id="grey and alpha"),
        pytest.param(build_image(WHITE, WHITE, WHITE, WHITE_REGION), id="white in alpha"),
        pytest.param(build_image(BLACK, BLACK, BLACK, WHITE_REGION), id="black in alpha"),
        pytest.param(build_image(~WHITE_REGION, WHITE_REGION), id="black on transparent white"),
        pytest.param(build_image(TEXTURE, TEXTURE, TEXTURE, WHITE_REGION), id="cut-out photograph"),
        pytest.param(build_image(WHITE_REGION, np.tril(WHITE, 8)), id="transparent corner"),
        pytest.param(build_palette_image(~REGION, [255, 0, 0, 0, 0, 0]), id="palette"),
        pytest.param(build_palette_image(REGION, [255] * 6, transparency=0), id="palette with transparency"),
    ],
)
def test_every_encoding_of_a_mask_gives_the_same_region(tmp_path, mask):
    assert np.array_equal(read_only_mask(tmp_path, mask), REGION)


@pytest.mark.parametrize(
    "mask",
    [
        build_image(REGION * np.uint8(2)),
        build_palette_image(REGION * 2, [0, 0, 0, 255, 0, 0, 0, 255, 0]),
        build_image(WHITE, WHITE, WHITE, REGION * np.uint8(2)),
        build_image(REGION + np.uint8(1), WHITE_REGION),
    ],
)
def test_classes_keep_their_values(tmp_path, mask):
    assert np.array_equal(read_only_mask(tmp_path, mask, "classes"), REGION * 2)


def test_a_binary_mask_is_not_read_as_classes(tmp_path):
    with pytest.raises(InvalidParameter, match="holds the value 255"):
        read_only_mask(tmp_path, build_image(WHITE_REGION), "classes")


def test_a_corrupt_mask_is_named(indexed_directory):
    (indexed_directory / "labels/a.png").write_bytes(b"")
    with pytest.raises(UnreadableImage, match=r"labels/a\.png"):
        read_dataset(indexed_directory)[0].read_mask(REGION.shape)


@pytest.mark.parametrize(
    "expected",
    [
        {"images/a.jpg": "labels/a_mask.png", "images/b.jpg": None},
        {"images/a.jpg": "masks/a.png", "images/a.b.jpg": "masks/a.b.bmp"},
        {"Images/A.JPG": "Masks/a-Mask.PNG"},
        {"images/a.jpg": "images/a_mask.png"},
        {"images/face_mask.jpg": "labels/face_mask.png"},
        {"images/a.jpg": "labels/a.jpg.mask.png", "images/a.png": "labels/a.png.mask.png"},
        {"images/1/a.jpg": "labels/1/a.png", "images/2/a.jpg": "labels/2/a.png", "images/3/a.jpg": None},
        {"images/1/a.jpg": "labels/a.png", "images/2/b.jpg": "labels/b.png"},
    ],
)
def test_each_image_gets_its_own_mask(tmp_path, expected):
    write_images(tmp_path, *expected, *filter(None, expected.values()))
    write_images(tmp_path / next(iter(expected)).split("/")[0], ".thumbnails/a.jpg", "._a.jpg")
    assert {entry.path: entry.mask_path for entry in read_dataset(tmp_path)} == {
        tmp_path / image: mask and tmp_path / mask for image, mask in expected.items()
    }


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["images/a.jpg", "labels/operator_a.png"], "No mask is named after an image"),
        (["images/1/a.jpg", "images/2/a.jpg", "labels/a.png"], "No mask is named after an image"),
        (["images/a.jpg", "labels/a.png", "masks/a.png"], "more than one mask"),
        (["images/a.jpg", "labels/a.png", "labels/a_mask.png"], "more than one mask"),
        (["a.jpg"], "no image in a directory named `images`"),
    ],
)
def test_an_ambiguous_layout_is_rejected(tmp_path, names, cause):
    with pytest.raises(InvalidParameter, match=cause):
        read_dataset(write_images(tmp_path, *names))


@pytest.mark.parametrize(
    "index",
    [
        CLEAN_INDEX,
        CLEAN_INDEX.replace(",", ";"),
        CLEAN_INDEX.replace(",", "\t"),
        CLEAN_INDEX.replace(",", " , "),
        CLEAN_INDEX.upper(),
        CLEAN_INDEX.replace("s1", "S1", 1),
        "\ufeff" + CLEAN_INDEX.replace("\n", "\r\n"),
        CLEAN_INDEX.replace("\n", "\r"),
        "\n,,,\n" + CLEAN_INDEX.replace("\n", "\n\n , ,,\n"),
        "sep=;\nLabels, second pass\n" + CLEAN_INDEX.replace(",", ";"),
        CLEAN_INDEX.replace("sub/é", "images\\sub\\e\u0301"),
    ],
)
def test_every_spelling_of_an_index_gives_the_same_entries(indexed_directory, index):
    (indexed_directory / "index.csv").write_bytes(index.encode())
    assert [(entry.mask_path, entry.kind, entry.eye, entry.limbus) for entry in read_dataset(indexed_directory)] == [
        (indexed_directory / "labels/a.png", "usable", "s1", Circle(1, 2, 3)),
        (indexed_directory / "labels/sub/é.png", "ring", "s1", None),
    ]


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        (CLEAN_INDEX.encode("cp1252"), "is not UTF-8"),
        (CLEAN_INDEX.encode("utf-16"), "is not UTF-8"),
        (b"name,eye\na.png,1", "`file` column"),
        (b"file\n\n", "lists no image"),
        (b"file,pupil\n\na.png,1 2", "line 3: `pupil` is '1 2'"),
        (b"file;pupil\na.png;1,5 2 3", "decimal points"),
        (b"file,limbus\na.png,1,2,3", "line 2: 4 cells"),
        (b"file,limbus\na.png,1 2 0", "radius"),
        (b"file,kind\na.png,disc", "`kind` is 'disc'"),
        (b"file,eye\n,1", "`file` is empty"),
        (b"file\na.png\nA.png", "line 3: A.png is listed twice"),
    ],
)
def test_an_invalid_index_is_rejected_with_its_cause(indexed_directory, index, cause):
    (indexed_directory / "index.csv").write_bytes(index)
    with pytest.raises(InvalidParameter, match=cause):
        read_dataset(indexed_directory)
