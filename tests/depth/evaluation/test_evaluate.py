import tarfile
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile

import fathomer
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import open_stereo
from fathomer.io.images import as_image, write_image
from tests.support import eyes_of, raw_frames, write_eyes, write_opencv, write_video


def test_without_truth_the_model_stands_beside_its_baselines(depth_model, footage, tmp_path):
    result = fathomer.depth.evaluate(depth_model, write_eyes(tmp_path / "data", eyes_of(footage)[6:9]), tmp_path)
    view = result.metrics["view"]
    assert list(result.metrics) == ["view"] and view["sgbm"]["ssim_valid"] > view["constant"]["ssim_valid"] > 0
    assert view["model"]["median_error"] < 0.2 and "SGBM" in (tmp_path / "report.html").read_text()


def test_two_eyes_stand_beside_one_and_can_be_scored_alone(depth_model, footage, cli):
    beside = fathomer.depth.evaluate(depth_model, footage, "beside", frames="8:10")
    alone = cli("depth", "evaluate", "bundled-stereo", footage, "--frames", "8:10", "--json").json
    assert list(alone["depth"]) == ["model", "constant", "sgbm"] and alone["eyes"] == 2
    assert alone["depth"]["model"] == pytest.approx(beside.metrics["depth"]["stereo"])
    errors = [
        np.abs(result.depth - np.load(footage / "depth" / f"{result.name}.npy")).mean()
        for result in fathomer.load_stereo().stream(footage, frames="8:10")
    ]
    assert alone["depth"]["model"]["mae_mm"] == pytest.approx(np.mean(errors), rel=1e-3)
    assert np.mean(errors) < beside.metrics["depth"]["model"]["mae_mm"] / 3
    page = Path("beside/report.html").read_text()
    assert page.index(f"two eyes {np.mean(errors):.2f} mm") < page.index("<table>")
    assert "Mean absolute error, mm" in page and "mae_mm" not in page


def test_the_principal_points_offset_counts_in_the_median_error(depth_model, footage, tmp_path):
    def median_errors(offset):
        pairs = [(left, np.roll(right, offset, axis=1)) for left, right in eyes_of(footage)[8:10]]
        folder = write_eyes(tmp_path / str(offset), pairs)
        left = np.array([[216, 0, 119.5, 0], [0, 216, 95.5, 0], [0, 0, 1, 0]])
        right = left + np.outer((1, 0, 0), (0, 0, offset, -1080))
        write_opencv(folder / "calibration.yaml", {"P1": left, "P2": right})
        view = fathomer.depth.evaluate(depth_model, folder).metrics["view"]
        return [view[method]["median_error"] for method in ("model", "constant")]

    assert median_errors(20) == pytest.approx(median_errors(0), abs=0.015)


def test_unfamiliar_frames_are_counted_and_a_users_page_is_kept(depth_model, footage, tmp_path):
    inverted = write_eyes(tmp_path / "data", [(255 - left, 255 - right) for left, right in eyes_of(footage)[:1]])
    result = fathomer.depth.evaluate(depth_model, inverted, "scores")
    assert result.unfamiliar_frames == 1 and "1 of 1 frames are unlike" in Path("scores/report.html").read_text()
    Path("scores/report.html").write_text("mine")
    with pytest.raises(fathomer.InputError, match="did not write"):
        fathomer.depth.evaluate(depth_model, inverted, "scores")


def test_scared_is_scored_in_the_raw_view_by_keyframe(depth_model, tmp_path):
    parts, frames = raw_frames(3)
    points = [np.dstack([depth * 0, depth * 0, depth]) for *_, depth in frames]
    for name in ("dataset_1/keyframe_1", "dataset_8/keyframe_0", "dataset_8/keyframe_1"):
        folder = write_eyes(tmp_path / name, [frames[0][:2]], ("Left_Image.png", "Right_Image.png"))
        write_opencv(folder / "endoscope_calibration.yaml", parts)
        tifffile.imwrite(folder / "left_depth_map.tiff", points[0], photometric="rgb")
    (folder / "data").mkdir()
    write_video(folder / "data" / "rgb.mp4", [np.vstack(frame[:2]) for frame in frames])
    points[2][20:] = 0  # under a tenth is known, so this frame is skipped
    points[2][:20] = 1000
    with tarfile.open(folder / "data" / "scene_points.tar.gz", "w:gz") as archive:
        for number, values in enumerate(points):
            tifffile.imwrite(tmp_path / "p.tiff", np.vstack([values, values * 0]), photometric="rgb")
            archive.add(tmp_path / "p.tiff", f"scene_points{number:06d}.tiff")
    assert [clip.take.name for clip in open_stereo(tmp_path, FootageOptions())] == ["dataset_1/keyframe_1"]
    result = fathomer.depth.evaluate(depth_model, tmp_path)
    assert result.frames == 4 and list(result.keyframes) == ["dataset_8/keyframe_0", "dataset_8/keyframe_1"]
    assert all(scores["sgbm"] < min(2.5, scores["constant"] / 2) for scores in result.keyframes.values())
    assert result.tables()[0].header == ["", "keyframe_0", "keyframe_1", "average"]
    own = (
        fathomer.load_depth(depth_model)
        .predict(frames[0][0], calibration=folder / "endoscope_calibration.yaml", raw=True)
        .depth
    )
    assert result.keyframes["dataset_8/keyframe_0"]["model"] == pytest.approx(
        np.nanmean(np.abs(own - frames[0][2])), rel=0.15
    )


def test_serv_ct_with_and_without_occlusions(depth_model, footage, tmp_path):
    folder = write_eyes(
        tmp_path / "Experiment_1", eyes_of(footage)[:1], ("Left_rectified/00{}.png", "Right_rectified/00{}.png")
    )
    depth, mask = np.load(footage / "depth" / "00000.npy"), np.zeros((192, 240, 3), np.uint8)
    mask[:20], mask[20:60] = (0, 0, 255), (255, 255, 0)
    depth[:60] *= 2  # wrong where there is no reference, and where it is occluded
    for kind, image in {
        "DepthL": (depth * 256).astype(np.uint16),
        "Disparity": (1080 / depth * 256).astype(np.uint16),
        "OcclusionL": mask,
    }.items():
        (folder / "Ground_truth_CT" / kind).mkdir(parents=True)
        write_image(folder / "Ground_truth_CT" / kind / "000.png", image)
    (folder / "Rectified_calibration").mkdir()
    left = np.array([[216, 0, 119.5, 0], [0, 216, 95.5, 0], [0, 0, 1, 0]])
    write_opencv(
        folder / "Rectified_calibration" / "000.json", {"P1": left, "P2": left - np.outer((1, 0, 0), (0, 0, 0, 1080))}
    )
    metrics = fathomer.depth.evaluate(depth_model, tmp_path).metrics
    assert (
        metrics["disparity_non_occluded"]["sgbm"]["bad_3"] < 0.05
        and metrics["depth_non_occluded"]["sgbm"]["mae_mm"] < 2
    )
    assert metrics["disparity"]["sgbm"]["bad_3"] == pytest.approx(40 / 172, abs=0.05)


def test_hamlyn_da_vinci_has_its_published_calibration_and_split(footage, tmp_path):
    pairs = [[cv2.resize(eye, (384, 192)) for eye in pair] for pair in eyes_of(footage)]
    for part, chosen in (("train", pairs[:3]), ("test", pairs[3:5])):
        write_eyes(tmp_path / part, chosen, ("image_0/{:06d}.png", "image_1/{:06d}.png"))
    training, test = (open_stereo(tmp_path, FootageOptions(), purpose)[0] for purpose in ("train", "test"))
    assert (len(training.indices), len(test.indices)) == (3, 2) and test.calibration.rig.baseline_mm == pytest.approx(
        5.63117
    )


@pytest.mark.parametrize("name", ["middlebury/Piano", "kitti-2015"])
def test_sgbm_against_real_truth_agrees_with_an_independent_calculation(real, depth_model, name):
    folder, options = real / "stereo" / name, {}
    if name == "kitti-2015":
        files = [folder / side / "000046_10.png" for side in ("image_2", "image_3", "disp_occ_0")]
        truth, options = (
            cv2.imread(str(files[2]), -1) / 256,
            {"calibration": real / "calibration/kitti/calib_cam_to_cam.txt"},
        )
    else:
        files, truth = (
            [folder / "im0.png", folder / "im1.png"],
            cv2.imread(str(folder / "disp0GT.pfm"), -1) * 0.003922,
        )
    left, right = (np.pad(as_image(file), ((0, 0), (128, 0), (0, 0))) for file in files[:2])
    matched = cv2.StereoSGBM_create(0, 128, 5, 600, 2400, 1, 0, 10, 100, 2, mode=2).compute(left, right)[:, 128:] / 16
    scored = np.isfinite(truth) & (truth > 0) & (matched > 0) & (left[:, 128:].max(axis=2) >= 10)
    errors = np.abs(matched - truth)[scored]
    ours = fathomer.depth.evaluate(depth_model, folder, **options).metrics["disparity"]["sgbm"]
    assert (ours["epe_px"], ours["bad_2"]) == pytest.approx((errors.mean(), (errors > 2).mean()), rel=2e-3)
