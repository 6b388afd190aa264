import shutil

import cv2
import numpy as np
import pytest

import fathomer
from fathomer import InputError
from fathomer.depth import check
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.simulation import Eye, Scene, Scope
from fathomer.depth.data.source import open_stereo
from fathomer.depth.training.cache import Preparation, cache_pairs
from fathomer.io.images import resize, write_image
from tests.support import eyes_of, raw_frames, raw_rig, write_eyes, write_opencv, write_video


@pytest.fixture(scope="module")
def pairs(footage):
    return eyes_of(footage)


def read_all(path, **options):
    clip = open_stereo(path, FootageOptions.of(options))[0]
    return clip, list(clip.pairs(clip.indices))


@pytest.mark.parametrize(
    "names",
    [
        ("LEFT/{}.png", "Right/{}.PNG"),
        ("image_0/{}.png", "image_1/{}.png"),
        ("image_2/{}.png", "image_3/{}.png"),
        ("left/left_{}.png", "right/right_{}.png"),
        ("f_L_{}.png", "f_R_{}.png"),
        ("{}-left.png", "{}-right.png"),
    ],
)
def test_eyes_pair_by_name_so_a_missing_file_shifts_nothing(tmp_path, pairs, names):
    (write_eyes(tmp_path, pairs, names) / names[1].format(3)).unlink()
    found = read_all(tmp_path)[1]
    assert np.array_equal([pair[1:3] for pair in found], pairs[:3] + pairs[4:])


def test_a_damaged_frame_is_skipped_without_shifting(tmp_path, pairs, caplog):
    (write_eyes(tmp_path, pairs) / "left" / "2.png").write_bytes(b"\x89PNG broken")
    assert np.array_equal([pair[1:3] for pair in read_all(tmp_path)[1]], pairs[:2] + pairs[3:])
    assert "2.png" in caplog.text


@pytest.mark.parametrize(
    ("packing", "pack"),
    [("side-by-side", np.hstack), ("stacked", np.vstack), ("rows", lambda pair: np.stack(pair, 1).reshape(-1, 240, 3))],
)
def test_packing_is_recognised(tmp_path, pairs, packing, pack):
    clip, found = read_all(write_video(tmp_path / "a.mp4", map(pack, pairs)))
    assert clip.capture.packing == packing and not clip.capture.interlaced
    assert np.abs(np.subtract(found[5][1:3], pairs[5], dtype=float))[..., 1].mean() < 5


def test_two_videos_and_a_mono_one(tmp_path, pairs):
    for name, frames in zip(("left.mp4", "right.mp4"), zip(*pairs, strict=True), strict=True):
        write_video(tmp_path / name, frames)
    assert check(tmp_path).ok
    with pytest.raises(InputError, match="two views"):
        check(tmp_path / "left.mp4")


def test_a_theatre_capture_squeezed_pillarboxed_and_labelled(tmp_path, footage, pairs):
    def eye(image):
        marked = cv2.putText(image.copy(), "REC 12", (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 3)
        return np.pad(resize(marked, (120, 192)), ((0, 0), (24, 24), (0, 0)))

    video = write_video(tmp_path / "a.mp4", (np.hstack([eye(left), eye(right)]) for left, right in pairs))
    clip, found = read_all(video, crop="auto", calibration=footage / "calibration.json")
    assert clip.capture.crop == (24, 0, 120, 192)
    assert (clip.calibration.rig.focal_px, clip.calibration.rig.focal_y_px) == (108, 216)
    assert (
        clip.overlays[0].mean() < 0.15 and not clip.rectified(found[0])[0][eye(pairs[0][0] * 0)[:, 24:-24] > 200].any()
    )


def test_interlaced_frames_keep_one_field(tmp_path, pairs):
    def combed(now, later):
        return np.where((np.arange(192) % 2 == 0)[:, None, None], now, later)

    clip, found = read_all(write_eyes(tmp_path, [map(combed, pairs[n], pairs[n + 1]) for n in range(4)]))
    assert clip.capture.interlaced and np.abs(found[0][1] - pairs[0][0].astype(float))[:-1].mean() < 3


def test_good_footage_passes_with_its_true_disparity(footage, tmp_path):
    result, truth = check(footage, tmp_path), [216 * 5 / np.load(file) for file in footage.glob("depth/*")]
    assert result.ok and result.row_error_px < 0.2 and result.baseline_mm == 5 and result.overlay_share == 0
    assert np.min(truth) - 1 < result.disparity_px[0] < np.median(truth) < result.disparity_px[1] < np.max(truth) + 1
    assert (tmp_path / "check.png").exists()


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda left, right: (right, left), "--swap-eyes"),
        (lambda left, right: (left, left), "same picture"),
        (lambda left, right: (left, np.roll(right, 5, 0)), "not rectified"),
        (lambda left, right: (left, np.roll(right, 45, 1)), "--calibration"),
        (lambda left, right: (left * 0 + 90, right * 0 + 90), "too little in common"),
    ],
)
def test_footage_that_cannot_teach_depth_is_refused(tmp_path, pairs, spoil, advice):
    write_eyes(tmp_path / "data", [spoil(*pair) for pair in pairs[:4]])
    assert advice in check(tmp_path / "data").problems[0]
    with pytest.raises(InputError, match=advice):
        fathomer.depth.train(tmp_path / "data", tmp_path / "model", steps=1)
    assert not (tmp_path / "model").exists()


def test_swapped_eyes_can_be_put_right(tmp_path, pairs):
    assert check(write_eyes(tmp_path, [pair[::-1] for pair in pairs[:3]]), swap_eyes=True).ok
    assert check(write_video(tmp_path / "a.mp4", [np.hstack(pair[::-1]) for pair in pairs[:3]]), swap_eyes=True).ok


def test_a_time_offset_is_measured_and_can_be_put_right(tmp_path):
    rays, scene, rng = raw_rig((200, 160))[1][0].rays, Scene(4), np.random.default_rng(0)
    frames = [Scope().film(scene, (Eye(rays), Eye(rays, (4, 0, 0))), 0.04 * n, rng) for n in range(22)]
    write_eyes(tmp_path, [(frames[n + 2][0], frames[n][1]) for n in range(20)])
    assert "--time-offset 2" in check(tmp_path).problems[0]
    assert check(tmp_path, time_offset=2).ok


def test_raw_footage_needs_and_finds_its_calibration(tmp_path):
    parts, frames = raw_frames(2)
    assert not check(write_eyes(tmp_path, [frame[:2] for frame in frames])).ok
    write_opencv(tmp_path / "rig.yaml", parts)
    assert check(tmp_path).row_error_px < 0.25


def test_the_cache_follows_changed_files(tmp_path, footage, pairs):
    data = shutil.copytree(footage, tmp_path / "data")

    def cached():
        return cache_pairs(
            open_stereo(data, FootageOptions())[0],
            [0, 1],
            Preparation((240, 192), None, (0, 0.2), 5),
            tmp_path / "cache",
        )

    first = cached()
    assert cached().path == first.path and np.array_equal(first.read(1)["images"], pairs[1])
    write_image(data / "left" / "00001.png", pairs[7][0])
    assert np.array_equal(cached().read(1)["images"][0], pairs[7][0])


@pytest.mark.parametrize(
    ("name", "rows", "low", "high"),
    [("phantom-raw", 0.6, 20, 45), ("hamlyn-20", 1, 20, 60), ("heart-side-by-side.mp4", 1, 70, 100)],
)
def test_real_footage(real, name, rows, low, high):
    result = check(real / "stereo" / name)
    assert result.ok and result.row_error_px < rows and low < result.disparity_px[0] < result.disparity_px[1] < high
    assert result.overlay_share == 0 and not result.interlaced
