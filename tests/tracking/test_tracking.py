import os
from dataclasses import replace
from itertools import count, groupby, islice
from pathlib import Path

import numpy as np
import pytest

import limbal
from limbal import Circle
from limbal.errors import InvalidParameter, UnreadableImage
from limbal.pipeline import Pipeline
from tests.support.videos import load_small_eye, translate_frame
from training.synthetic.eyes import render_eye
from training.synthetic.specs import EyeSpec

SPEC = EyeSpec(320, 240, Circle(160, 120, 60), dilation=0.45, seed=3, lashes_hang=False)
BLANK = np.full((240, 320), 120, np.uint8)


def list_statuses(rows, track=0):
    return [row.status for row in rows if row.track == track]


def build_two_eye_frame(right="grey", left="subject_3", offset=0):
    """The subject's right eye is on the image's left, at x = 160 + `offset`, and the other 320 pixels further."""
    first, second = (load_small_eye(name) if name else BLANK for name in (right, left))
    return np.pad(np.hstack([first, second[:, ::-1]]), ((0, 0), (offset, 320 - offset)), "edge")


def test_a_shrinking_pupil_is_measured_within_two_percent_without_smoothing():
    eyes = [render_eye(replace(SPEC, dilation=dilation)) for dilation in (0.45, 0.42, 0.38, 0.34, 0.3, 0.45)]
    for row, eye in zip(limbal.track(eye.image for eye in eyes), eyes, strict=True):
        assert row.pupil_diameter == pytest.approx(2 * eye.pupil.major, rel=0.02)
        assert (row.pupil_x, row.pupil_y) == pytest.approx((eye.pupil.x, eye.pupil.y), abs=0.6)
        assert row.limbus_diameter == pytest.approx(120, rel=0.08)
        assert row.pupil_iris_ratio == pytest.approx(row.pupil_diameter / row.limbus_diameter)


def test_gaze_does_not_shorten_the_diameter():
    (row,) = limbal.track([render_eye(replace(SPEC, foreshortening=0.75, foreshortening_degrees=120)).image])
    assert (row.pupil_diameter, row.pupil_minor) == pytest.approx((54, 40.5), rel=0.03)
    assert row.pupil_angle == pytest.approx(30, abs=4)


def test_a_half_covered_pupil_keeps_its_diameter_and_a_hidden_one_is_a_blink():
    frames = [
        render_eye(replace(SPEC, upper_opening=opening, corner_level=0.45)).image for opening in (0.7, 0.08, -0.3)
    ]
    opened, covered, hidden = limbal.track(frames)
    assert covered.pupil_diameter == pytest.approx(54, rel=0.04)
    assert covered.pupil_y == pytest.approx(opened.pupil_y, abs=1.5)
    assert opened.eyelid_aperture - covered.eyelid_aperture == pytest.approx(0.62 * 60, abs=5)
    assert (hidden.status, hidden.pupil_diameter, hidden.confidence) == ("blink", None, None)


def test_an_eye_is_found_again_after_a_blink_a_gap_and_a_jump():
    eye, closed = load_small_eye(), load_small_eye("closed")
    frames = [BLANK, eye, closed, closed, eye, BLANK, translate_frame(eye, -70, 30), translate_frame(eye, 80, -30)]
    rows = list(limbal.track(frames, fps=50))
    assert [(row.frame, row.track, row.time_seconds) for row in rows] == [(index, 0, index / 50) for index in range(8)]
    assert list_statuses(rows) == ["lost", "ok", "blink", "blink", "ok", "lost", "ok", "ok"]
    assert [row.pupil_x - rows[1].pupil_x for row in rows[-2:]] == pytest.approx([-70, 80], abs=0.5)


def test_a_moving_eye_is_followed_lazily_without_the_detector(monkeypatch):
    locate_irises, detection_indices, indices = Pipeline.locate_irises, [], []

    def generate_frames():
        buffer = BLANK.copy()
        for index in count():
            indices.append(index)
            buffer[:] = translate_frame(load_small_eye(), 3 * index)
            yield buffer

    def record_detection(*arguments, **options):
        detection_indices.append(indices[-1])
        return locate_irises(*arguments, **options)

    monkeypatch.setattr(Pipeline, "locate_irises", record_detection)
    rows = list(islice(limbal.track(generate_frames()), 18))
    assert (len(indices), detection_indices, rows[0].time_seconds) == (18, [0, 16], None)
    assert np.diff([row.pupil_x for row in rows]) == pytest.approx(3, abs=0.2)
    assert np.ptp([row.pupil_diameter for row in rows]) < 0.3


def test_two_eyes_keep_their_tracks_through_a_wink_and_a_jump_onto_the_other_eye():
    names = [("grey", "subject_3", 0), ("closed", "subject_3", 0), ("grey", "subject_3", 0), ("grey", "subject_3", 320)]
    names += [("closed", "closed", 320), (None, "subject_3", 0), ("grey", None, 320), ("grey", "subject_3", 0)]
    rows = list(limbal.track(build_two_eye_frame(*entry) for entry in names))
    assert [(row.track, row.eye) for row in rows] == [(0, "right"), (1, "left")] * 8
    for row in rows:
        *eyes, offset = names[row.frame]
        assert row.status == {"closed": "blink", None: "lost"}.get(eyes[row.track], "ok")
        assert row.status != "ok" or row.limbus_x == pytest.approx(160 + offset + 320 * row.track, abs=3)


def test_a_second_eye_starts_a_track_and_mirrored_swaps_the_sides():
    frames = [build_two_eye_frame(None)[:, :640]] * 2 + [build_two_eye_frame()[:, :640]] * 15
    rows = list(limbal.track(frames, mirrored=True))
    assert list_statuses(rows) == ["ok"] * 17
    assert [(row.track, row.eye, round(row.limbus_x / 160)) for row in rows[-2:]] == [(0, "right", 3), (1, "left", 1)]


def test_workers_give_the_rows_of_one_process_also_before_an_error(monkeypatch):
    def generate_frames():
        eye = load_small_eye()
        for index in range(52):
            is_closed = index in (31, 32, 40)
            yield load_small_eye("closed") if is_closed else translate_frame(eye, index / 2)
        raise UnreadableImage("truncated")

    monkeypatch.setattr("limbal.tracking.parallel.IN_PROCESS_FRAME_COUNT", 16)
    results = {1: [], 2: []}
    for worker_count, rows in results.items():
        with pytest.raises(UnreadableImage, match="truncated"):
            rows.extend(limbal.track(generate_frames(), workers=worker_count))
    assert len(results[1]) == 52
    assert results[2] == results[1]


@pytest.mark.parametrize("options", [{"fps": 0}, {"fps": float("nan")}, {"workers": 0}, {"method": "hybrid"}])
def test_an_invalid_parameter_is_refused_before_iteration(options):
    with pytest.raises(InvalidParameter, match=next(iter(options))):
        limbal.track([], **options)


@pytest.mark.skipif(not os.environ.get("LIMBAL_DATA"), reason="LIMBAL_DATA is not set")
def test_the_real_recording_has_one_track_and_three_blinks():
    rows = list(limbal.track(Path(os.environ["LIMBAL_DATA"], "videos/val/images/three_blinks.mp4")))
    assert [row.track for row in rows] == [0] * 284
    assert [status for status, _ in groupby(list_statuses(rows))] == ["ok", "blink"] * 3 + ["ok"]
