from pathlib import Path

import cv2
import numpy as np
import pytest

from fathomer import InputError, load_depth
from fathomer.depth import check
from fathomer.depth.data.one_eye import both_eyes_beside, left_frames
from fathomer.io.images import encode_image
from tests.depth.rigs import read_clip

typesys = pytest.importorskip("rosbags.typesys")
K = np.array([[216, 0, 119.5], [0, 216, 95.5], [0, 0, 1]])


class Recorder:
    """Collects messages, and writes them as a ROS 1 bag or a ROS 2 folder."""

    def __init__(self, version):
        self.version, self.messages = version, []
        self.store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC if version == 1 else typesys.Stores.LATEST)

    def add(self, topic, kind, time_s, *fields):
        types = self.store.types
        stamp = types["builtin_interfaces/msg/Time"](int(time_s), round(time_s % 1 * 1e9))
        header = types["std_msgs/msg/Header"](*([0] if self.version == 1 else []), stamp, "camera")
        self.messages.append((topic, types[f"sensor_msgs/msg/{kind}"](header, *fields)))

    def image(self, topic, image, time_s=100):
        if topic.endswith("compressed"):
            self.add(topic, "CompressedImage", time_s, "png", np.frombuffer(encode_image(image), np.uint8))
        else:
            self.add(topic, "Image", time_s, *image.shape[:2], "rgb8", 0, 3 * image.shape[1], image.ravel())

    def info(self, topic, x_m, matrix=K, distortion=(), turn=None, projection=None, size=(240, 192)):
        projection = matrix @ np.column_stack([np.eye(3), [-x_m, 0, 0]]) if projection is None else projection
        matrices = (
            np.ravel(distortion),
            matrix.ravel(),
            np.ravel(np.eye(3) if turn is None else turn),
            projection.ravel(),
        )
        region = self.store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
        self.add(topic, "CameraInfo", 100, size[1], size[0], "plumb_bob", *matrices, 0, 0, region)

    def write(self, folder, storage="SQLITE3"):
        from rosbags import rosbag1, rosbag2

        path = folder / ("dive.bag" if self.version == 1 else "dive")
        serialise = self.store.serialize_ros1 if self.version == 1 else self.store.serialize_cdr
        if self.version == 1:
            writer = rosbag1.Writer(path)
        else:
            writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
        with writer:
            connections = {}
            for number, (topic, message) in enumerate(self.messages):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=self.store)
                writer.write(connections[topic], 10**12 + number, serialise(message, message.__msgtype__))
        return path


@pytest.mark.parametrize(
    ("version", "left", "right", "image"),
    [
        (1, "/stereo/left", "/stereo/right", "image_raw/compressed"),
        (2, "/camera/infra1", "/camera/infra2", "image_rect"),
    ],
)
def test_two_topics_pair_by_their_stamps_and_need_no_option(tmp_path, pairs, version, left, right, image):
    bag = Recorder(version)
    bag.info(f"{left}/camera_info", 0)
    bag.info(f"{right}/camera_info", 0.005)
    bag.image("/camera/depth/image", pairs[0][0])
    for number in range(4):
        bag.image(f"{left}/{image}", pairs[number][0], 100 + number / 10)
        if number != 1:
            bag.image(f"{right}/{image}", pairs[number][1], 100.002 + number / 10)
    path = bag.write(tmp_path)
    clip, found = read_clip(path)
    assert np.array_equal([(pair.left, pair.right) for pair in found], [pairs[0], pairs[2], pairs[3]])
    assert [pair.time_s for pair in found] == pytest.approx([100, 100.2, 100.3])
    assert clip.calibration.describe() == "rectified 240x192, focal 216.0 px, baseline 5.000 mm"
    frames = left_frames(path)
    assert len(frames) == 4 and np.array_equal(both_eyes_beside(frames), pairs[2])


def test_raw_images_are_rectified_by_their_camera_info(tmp_path, raw_pair):
    parts, images = raw_pair
    cameras = (parts["M1"], parts["D1"]), (parts["M2"], parts["D2"])
    rectification = cv2.stereoRectify(*cameras[0], *cameras[1], (320, 256), parts["R"], parts["T"].T / 1000)
    bag = Recorder(2)
    for eye, side in enumerate(("left", "right")):
        bag.info(f"/{side}/camera_info", 0, *cameras[eye], rectification[eye], rectification[2 + eye], (320, 256))
        bag.image(f"/{side}/image_raw", images[eye])
    result = check(bag.write(tmp_path))
    assert result.ok and result.row_error_px < 0.25 and result.baseline_mm == pytest.approx(np.linalg.norm(parts["T"]))


def test_camera_info_says_which_camera_is_on_the_left(tmp_path, pairs):
    bag = Recorder(1)
    for side, image, x_m in (("left", pairs[0][1], 0), ("right", pairs[0][0], -0.005)):
        bag.info(f"/{side}/camera_info", x_m)
        bag.image(f"/{side}/image", image)
    assert check(bag.write(tmp_path)).ok


def test_one_topic_may_hold_both_eyes(tmp_path, pairs):
    bag = Recorder(1)
    bag.info("/scope/left/camera_info", 0)
    bag.info("/scope/right/camera_info", 0.005)
    bag.image("/scope/stereo/image", np.hstack(pairs[0]))
    result = check(bag.write(tmp_path))
    assert result.ok and (result.packing, result.baseline_mm) == ("side-by-side", 5)


def test_topics_that_do_not_say_their_side_must_be_named(tmp_path, pairs):
    bag = Recorder(1)
    bag.image("/port", pairs[0][0])
    bag.image("/starboard", pairs[0][1])
    path = bag.write(tmp_path)
    with pytest.raises(InputError, match=r"/port, /starboard.*--topic"):
        check(path)
    result = check(path, topic=["/port", "/starboard"])
    assert result.ok and result.calibration is None


@pytest.mark.parametrize("version", [1, 2])
def test_prediction_reads_a_bag_by_its_topics_even_as_a_bare_mcap_file(tmp_path, pairs, version):
    bag = Recorder(version)
    for number in range(2):
        for side, image in zip(("left", "right"), pairs[number], strict=True):
            bag.image(f"/{side}/image/compressed", image, 100 + number)
    path = bag.write(tmp_path, storage="MCAP")
    if version == 2:
        path = next(path.glob("*.mcap")).rename(tmp_path / "bare.mcap")
    results = list(load_depth(Path(__file__).parents[3] / "stored/depth-v1").stream(path))
    assert [result.time_s for result in results] == [100, 101]
    assert np.array_equal([result.image for result in results], [pairs[0][0], pairs[1][0]])
