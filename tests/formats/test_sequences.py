import os
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from benchmarks.images import encode_image
from limbal.errors import InvalidParameter, TooLarge, UnreadableImage, UnsupportedFormat
from limbal.formats.containers import decode_capture
from limbal.formats.sequences import open_recording
from limbal.schemas.options import MAX_PIXELS
from tests.support.image_files import encode_tiff_pages
from tests.support.videos import encode_animation, write_video

TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 40, (12, 16), np.uint8), (64, 48))
FRAMES = [TEXTURE + np.uint8(8 * index) for index in range(24)]
VIDEO_FILES = [
    ("a.mp4", "libx264", {"movflags": "faststart"}),
    ("a.mov", "mpeg4", {"movflags": "frag_keyframe+empty_moov"}),
    ("a.mkv", "libx264", {}),
    ("a.avi", "libx264", {}),
    ("a.avi", "mjpeg", {"pixel_format": "yuvj420p"}),
    ("a.avi", "rawvideo", {"pixel_format": "gray"}),
]


def decode_frame(frame):
    return decode_capture(frame.capture, MAX_PIXELS).pixels


def read_frames(source):
    return list(open_recording(source, MAX_PIXELS).frames)


def list_frame_indices(frames):
    """The index in FRAMES, which the mean level encodes."""
    return [round((decode_frame(frame).mean() - TEXTURE.mean()) / 8) for frame in frames]


def read_until_error(path, cause):
    frames = []
    with pytest.raises(UnreadableImage, match=cause):
        frames.extend(open_recording(path, MAX_PIXELS).frames)
    return frames


@pytest.mark.parametrize(("name", "codec", "options"), [*VIDEO_FILES, ("a.ts", "libx264", {})])
def test_a_video_gives_each_frame_in_order_with_its_time(tmp_path, name, codec, options):
    frames = read_frames(write_video(tmp_path / name, FRAMES, codec, **options))
    assert list_frame_indices(frames) == list(range(24))
    assert [frame.time_seconds for frame in frames] == pytest.approx(np.arange(24) / 25)
    assert decode_frame(frames[0]).shape == (48, 64)


@pytest.mark.parametrize(("name", "codec", "options"), VIDEO_FILES)
def test_a_truncated_video_gives_its_frames_and_then_an_error(tmp_path, name, codec, options):
    path = write_video(tmp_path / name, FRAMES, codec, **options)
    os.truncate(path, int(0.8 * path.stat().st_size))
    frames = read_until_error(path, "truncated")
    assert len(frames) < 24
    assert list_frame_indices(frames[:5]) == list(range(5))


def test_an_mp4_that_is_truncated_before_its_index_names_that_cause(tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES)
    os.truncate(path, path.stat().st_size // 2)
    assert read_until_error(path, "truncated before its index") == []


def test_frames_after_corrupt_data_are_withheld_until_the_next_key_frame(tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES, configure=lambda stream: setattr(stream.cctx, "max_b_frames", 0))
    with av.open(path) as container:
        packet = list(container.demux(video=0))[8]
        offset, size = packet.pos, packet.size
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * size)
    frames = read_frames(path)
    assert list_frame_indices(frames[:8] + frames[-8:]) == [*range(8), *range(16, 24)]
    assert [frame.capture for frame in frames[8:-8]] == [None] * 8
    assert [frame.time_seconds for frame in frames] == pytest.approx(np.arange(24) / 25)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_frame_rate_keeps_its_timestamps(tmp_path, name):
    milliseconds = [500, 510, 600, 640, 1500, 1533]
    frames = read_frames(write_video(tmp_path / name, FRAMES[:6], milliseconds=milliseconds))
    assert [frame.time_seconds for frame in frames] == pytest.approx([0, 0.01, 0.1, 0.14, 1, 1.033])


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_the_display_matrix_is_applied(tmp_path, quarter_turns, is_mirrored):
    def configure(stream):
        stream.set_display_rotation(90 * quarter_turns, hflip=is_mirrored)

    (frame,) = read_frames(write_video(tmp_path / "a.mov", [TEXTURE * 6], configure=configure))
    expected = np.rot90(TEXTURE * 6, quarter_turns)[:, :: -1 if is_mirrored else 1]
    assert cv2.absdiff(decode_frame(frame), expected).mean() < 3


def test_anamorphic_pixels_become_square(tmp_path):
    def configure(stream):
        stream.cctx.sample_aspect_ratio = Fraction(3, 2)

    assert decode_frame(read_frames(write_video(tmp_path / "a.mp4", FRAMES[:1], configure=configure))[0]).shape == (
        48,
        96,
    )


def test_colour_and_deep_samples_are_kept(tmp_path):
    colour = np.dstack([FRAMES[20], FRAMES[10], FRAMES[0]])
    assert cv2.absdiff(decode_frame(read_frames(write_video(tmp_path / "a.mp4", [colour]))[0]), colour).mean() < 4
    path = write_video(tmp_path / "a.mkv", [FRAMES[20].astype(np.uint16) * 16], "ffv1", pixel_format="gray16le")
    assert cv2.absdiff(decode_frame(read_frames(path)[0]), FRAMES[20]).max() <= 1


@pytest.mark.parametrize("boundary", [b"", b"--frame\r\nContent-Type: image/jpeg\r\n\r\n"])
def test_mjpeg_has_no_times(tmp_path, boundary):
    path = tmp_path / "camera.mjpg"
    path.write_bytes(b"".join(boundary + encode_image(frame, "JPEG") + boundary[-2:] for frame in FRAMES))
    frames = read_frames(path)
    assert list_frame_indices(frames) == list(range(24))
    assert {frame.time_seconds for frame in frames} == {None}


@pytest.mark.parametrize("suffix", ["png", "webp", "gif", "avif", "tiff"])
def test_a_multi_frame_image_gives_each_frame_and_reports_truncation(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    path.write_bytes(encode_animation(FRAMES[:4], suffix, duration=[40, 80, 20, 40]))
    frames = read_frames(path)
    assert list_frame_indices(frames) == [0, 1, 2, 3]
    assert [frame.time_seconds for frame in frames] == ([None] * 4 if suffix == "tiff" else [0, 0.04, 0.12, 0.14])
    os.truncate(path, int(0.7 * path.stat().st_size))
    if suffix in ("png", "gif", "tiff"):
        assert list_frame_indices(read_until_error(path, "truncated")) == [0, 1]


def test_a_tiff_stack_has_no_page_limit_and_no_thumbnails(tmp_path):
    pages = [(TEXTURE[:4, :8].astype(np.uint16), {"subfiletype": int(index == 1)}) for index in range(1101)]
    (tmp_path / "a.tif").write_bytes(encode_tiff_pages(*pages))
    assert len(read_frames(tmp_path / "a.tif")) == 1100


@pytest.mark.parametrize(
    "names",
    [
        ["frame_1.png", "Frame_2.png", "frame_10.png"],
        ["9.5.png", "12.25.png", "12.5.png"],
        ["run.1.2.png", "run.1.10.png", "run.2.1.png"],
        ["eye.2.png", "eye.10.png", "eye.11.png"],
    ],
)
def test_a_directory_is_read_in_natural_order(tmp_path, names):
    for name, frame in zip([*names, ".hidden.png", "notes.txt"], FRAMES, strict=False):
        (tmp_path / name).write_bytes(encode_image(frame))
    assert list_frame_indices(read_frames(tmp_path)) == [0, 1, 2]


@pytest.mark.parametrize("name", ["list.m3u8", "list.mp4", "list.ffconcat"])
@pytest.mark.parametrize(
    "playlist",
    ["#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n", "ffconcat version 1.0\nfile other.ts\n"],
)
def test_a_playlist_is_not_followed(tmp_path, name, playlist):
    (tmp_path / name).write_text(playlist.format(write_video(tmp_path / "other.ts", FRAMES)))
    with pytest.raises(UnsupportedFormat, match="playlist"):
        read_frames(tmp_path / name)


def test_an_invalid_source_is_refused_before_iteration(tmp_path):
    for source in (FRAMES[0], np.zeros((48, 64, 3)), b"bytes", 3, tmp_path):
        with pytest.raises(InvalidParameter):
            open_recording(source, MAX_PIXELS)
    with pytest.raises(FileNotFoundError):
        open_recording(tmp_path / "absent.mp4", MAX_PIXELS)
    with pytest.raises(TooLarge):
        open_recording(write_video(tmp_path / "a.mp4", FRAMES[:1]), 1000)
