"""The forms in which a file and its parameters may arrive."""

import base64
import gzip
import json
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.servers import encode_form
from limbal.errors import InputError
from limbal.service.forms import MultipartReader, parse_boundary, parse_single_file
from limbal.workers.memory import ChunkBuffer
from tests.support.files import BLANK_PNG, assert_problem

FORM_TYPE = {"content-type": "multipart/form-data; boundary=b"}
GZIP = {"content-encoding": "gzip"}
PART_HEAD = b'--b\r\nContent-Disposition: form-data; name="image"\r\n\r\n'
BLANK_BASE64 = base64.b64encode(BLANK_PNG).decode()


def encode_base64_json(file):
    return json.dumps({"image": base64.b64encode(file).decode()}).encode()


UPLOADS = {
    "multipart": lambda file: {"files": {"image": ("eye.txt", file, "text/plain")}},
    "multipart without a file name": lambda file: {"files": {"image": (None, file)}},
    "multipart from .NET": lambda file: {
        "content": b"\r\n--a b\r\nContent-Type: x/y\r\ncontent-disposition: form-data; filename=a; name=image\r\n\r\n"
        + file
        + b"\r\n--a b--",
        "headers": {"content-type": 'Multipart/Form-Data; charset=utf-8; boundary="a b"'},
    },
    "raw labelled as JSON": lambda file: {"content": file, "headers": {"content-type": "application/json"}},
    "raw with a mistaken encoding": lambda file: {"content": file, "headers": {"content-encoding": "UTF-8"}},
    "chunked": lambda file: {"content": iter([file[:999], file[999:]])},
    "base64": lambda file: {"content": encode_base64_json(file)},
    "base64 with a BOM and escaped slashes": lambda file: {
        "content": b"\xef\xbb\xbf" + encode_base64_json(file).replace(b"/", b"\\/")
    },
    "URL-safe base64": lambda file: {"json": {"image": base64.urlsafe_b64encode(file).decode()}},
    "unpadded base64": lambda file: {
        "json": {"image": base64.b64encode(file + bytes((1 - len(file)) % 3)).decode().removesuffix("==")}
    },
    "wrapped data URL": lambda file: {"json": {"image": "data:image/png;base64," + base64.encodebytes(file).decode()}},
    "gzip": lambda file: {"content": gzip.compress(file, 1), "headers": GZIP},
    "gzip of two members": lambda file: {
        "content": gzip.compress(file[:999]) + gzip.compress(file[999:], 1),
        "headers": GZIP,
    },
    "gzip of a large form": lambda file: {
        "content": gzip.compress(PART_HEAD + file + bytes(2**21) + b"\r\n--b--\r\n", 1),
        "headers": GZIP | FORM_TYPE,
    },
    "deflate of JSON": lambda file: {
        "content": zlib.compress(encode_base64_json(file), 1),
        "headers": {"content-encoding": "deflate"},
    },
}


@pytest.mark.parametrize("name", UPLOADS)
def test_every_form_of_upload_gives_the_same_mask(http, png, name):
    response = http.post("/v1/mask", **UPLOADS[name](png))
    assert (response.status_code, response.content) == (200, http.post("/v1/mask", content=png).content)


@pytest.mark.parametrize(
    ("route", "arguments", "status", "code", "cause"),
    [
        ("segment", {"content": bytes(2**25 + 1)}, 413, "too_large", "bytes"),
        ("segment", {"content": gzip.compress(bytes(2**20)) * 999, "headers": GZIP}, 413, "too_large", "bytes"),
        ("segment", {"content": gzip.compress(BLANK_PNG)[:-3], "headers": GZIP}, 400, "bad_request", "truncated"),
        ("segment", {"content": b"secret", "headers": GZIP}, 400, "bad_request", "gzip"),
        ("segment", {"content": b"secret", "headers": {"content-encoding": "br"}}, 415, "unsupported_format", "gzip"),
        ("batch", {"files": [("image", BLANK_PNG)] * 65}, 413, "too_large", "64 images"),
        ("batch", {"content": BLANK_PNG}, 400, "bad_request", "multipart"),
        ("segment", {"files": [("image", BLANK_PNG)] * 2}, 400, "bad_request", "/v1/batch"),
        ("segment", {"files": {"method": (None, "fast")}}, 400, "bad_request", "`image`"),
        ("compare", {"files": {"reference": BLANK_PNG}}, 400, "bad_request", "`probe`"),
        ("enroll", {"files": {"eyes": (None, "left")}}, 400, "bad_request", "`left`"),
        ("segment", {"content": b"--b\r\nsecret \0\r\n\r\n", "headers": FORM_TYPE}, 400, "bad_request", "malformed"),
        ("segment", {"content": PART_HEAD + b"secret", "headers": FORM_TYPE}, 400, "bad_request", "truncated"),
        ("segment", {"content": b"--c\r\nsecret", "headers": FORM_TYPE}, 400, "bad_request", "boundary"),
        ("segment", {"content": b"--b\r\n"}, 400, "bad_request", "boundary"),
        ("segment", {"json": {"image": "secret!"}}, 400, "bad_request", "base64"),
        ("segment", {"json": {"image": 5}}, 400, "bad_request", "base64"),
        ("segment", {"json": {"data": {"image": "secret"}}}, 400, "bad_request", "base64"),
        ("segment", {"content": b'{"image":"AA","image":"secret"}'}, 400, "bad_request", "JSON"),
        ("segment", {"content": b'{"image":"","a":' + b"[" * 99_999}, 400, "bad_request", "JSON"),
    ],
)
def test_a_bad_upload_is_refused_with_its_cause(http, route, arguments, status, code, cause):
    response = http.post(f"/v1/{route}", **arguments)
    assert_problem(response, status, code, cause)
    assert "secret" not in response.text


@pytest.mark.parametrize("source", ["query", "form", "json", "query and form", "query and json"])
def test_parameters_apply_from_every_source(http, png, source):
    values = {"method": "unsupervised", "mirrored": True, "eye": "left", "include": ["layers", "polar"]}
    arguments = {"files": {"image": png}, "data": values if "form" in source else {}}
    if "json" in source:
        arguments = {"json": {"profile": None, "image": base64.b64encode(png).decode(), **values}}
    query = values | {"include": "polar,layers"} if "query" in source else {}
    result = http.post("/v1/segment", params=query, **arguments).json()
    assert (result["method"], result["eye"]) == ("unsupervised", "left")
    assert {"layers_png", "polar_png"} <= set(result)


@pytest.mark.parametrize(
    ("path", "arguments", "name"),
    [
        ("segment?method=secret", {}, "method"),
        ("segment?include=layers,secret", {}, "include"),
        ("segment?metod=secret", {}, "metod"),
        ("segment?method=fast&method=hybrid", {}, "method"),
        ("segment?eye=left", {"files": {"image": BLANK_PNG}, "data": {"eye": "right"}}, "eye"),
        ("segment?include=layers", {"json": {"image": BLANK_BASE64, "include": ["polar"]}}, "include"),
        ("segment", {"content": b'{"eye":"left","image":"AA","eye":"right"}'}, "eye"),
        ("segment", {"json": {"image": BLANK_BASE64, "note": None}}, "note"),
        ("segment", {"files": {"image": BLANK_PNG}, "data": {"note": "secret"}}, "note"),
        ("segment", {"files": {"file": BLANK_PNG}}, "file"),
        ("enroll", {"files": {"left": BLANK_PNG, "rigth": bytes(9999)}}, "rigth"),
        ("batch", {"files": [("images", BLANK_PNG)] * 40}, "images"),
        ("mask?include=layers", {}, "include"),
        ("irises?eye=left", {}, "eye"),
        ("segment?type=3", {}, "type"),
        ("iso?type=2", {}, "type"),
        ("iso?standard=ansi-nist", {}, "destination_agency"),
        ("enroll?profile=mosip-registration&type=7", {"files": {"left": BLANK_PNG}}, "type"),
    ],
)
def test_no_parameter_is_ignored(http, path, arguments, name):
    response = http.post(f"/v1/{path}", **arguments)
    assert_problem(response, 422, "invalid_parameter", f"`{name}`")
    assert "secret" not in response.text


SYNTAX_FRAGMENTS = st.lists(
    st.sampled_from([b"--", b"b", b"\r\n", PART_HEAD, b"{", b"}", b'"image":', b'"', b"\\", b",", b"\xff"]), max_size=12
).map(b"".join)


def read_multipart(boundary, *chunks):
    reader = MultipartReader(boundary, ChunkBuffer(9999), ("left", "image"), 4)
    for chunk in chunks:
        reader.write(chunk)
    return reader.build_form()


@given(st.lists(st.tuples(st.sampled_from(["left", "image"]), SYNTAX_FRAGMENTS), min_size=1, max_size=4), st.data())
def test_a_form_parses_to_the_parts_that_httpx_encoded_for_any_chunk_boundaries(parts, data):
    body, content_type = encode_form(parts)
    offset = data.draw(st.integers(0, len(body)))
    assert read_multipart(parse_boundary(content_type.encode()), body[:offset], body[offset:]).files == parts


@given(SYNTAX_FRAGMENTS, st.booleans())
def test_a_malformed_body_gives_only_input_errors(body, is_multipart):
    try:
        form = read_multipart(b"b", body) if is_multipart else parse_single_file(memoryview(body))
    except InputError:
        return
    assert all(bytes(file) in body for _, file in form.files)


def test_an_enrollment_ignores_the_placeholders_of_unused_parts(http, png):
    parts = [
        ("left", ("eye.png", png)),
        ("right", (None, "")),
        ("image", (None, "string")),
        ("left", ("empty.png", b"")),
    ]
    frames = http.post("/v1/enroll", files=parts).json()["frames"]
    assert [frame.get("code") for frame in frames] == [None, "unreadable_image"]
