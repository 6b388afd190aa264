import numpy as np
import pytest

from fathomer import InputError
from fathomer.io.images import as_image, as_images, write_image
from fathomer.io.sources import open_frames, open_stream


def frames(level, hot, dtype):
    """Three equal frames, but for one hot pixel in the second and a far hotter one in the third."""
    images = [np.full((24, 32), level, dtype) for _ in range(3)]
    images[1][5, 5], images[2][5, 5] = hot, 60 * hot
    return images


def as_folder(images, folder):
    for number, image in enumerate(images):
        write_image(folder / f"{number}.tiff", image)
    return folder


def as_bag(images, folder):
    rosbag1, typesys = pytest.importorskip("rosbags.rosbag1"), pytest.importorskip("rosbags.typesys")
    store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC)
    kind, types = "sensor_msgs/msg/Image", store.types
    with rosbag1.Writer(folder / "a.bag") as writer:
        connection = writer.add_connection("/camera", kind, typestore=store)
        for number, image in enumerate(images):
            header = types["std_msgs/msg/Header"](number, types["builtin_interfaces/msg/Time"](100 + number, 0), "")
            encoding = "mono16" if image.dtype == np.uint16 else "32FC1"
            message = types[kind](header, *image.shape, encoding, 0, image.strides[0], image.view(np.uint8).ravel())
            writer.write(connection, (500 + number) * 10**9, store.serialize_ros1(message, kind))
    return folder / "a.bag"


SOURCES = {"list": lambda images, _: images, "live": lambda images, _: iter(images), "folder": as_folder, "bag": as_bag}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(("level", "hot", "dtype", "grey"), [(500, 1024, np.uint16, 125), (0.6, 1.01, np.float32, 153)])
def test_one_pixel_cannot_move_a_sources_scale(tmp_path, source, level, hot, dtype, grey):
    images = frames(level, hot, dtype)
    assert [frame.image[0, 0, 0] for frame in open_stream(SOURCES[source](images, tmp_path)).frames] == [grey] * 3
    assert [as_image(image)[0, 0, 0] for image in images] == [grey] * 3


@pytest.mark.parametrize("source", ["list", "folder", "bag"])
def test_a_dark_first_frame_keeps_the_scale_of_its_source(tmp_path, source):
    images = [np.full((8, 8), level, np.uint16) for level in (200, 4000)]
    assert [frame.image[0, 0, 0] for frame in open_stream(SOURCES[source](images, tmp_path)).frames] == [12, 249]
    assert [image[0, 0] for image in as_images(images, grey=True)] == [12, 249]


def test_a_live_source_that_starts_dark_is_never_saturated(caplog):
    images = (np.full((8, 8), level, np.uint16) for level in (200, 2000, 200))
    assert [frame.image[0, 0, 0] for frame in open_stream(images).frames] == [200, 125, 12]
    assert "white is now 4095" in caplog.text


def test_a_bags_frames_have_the_times_of_their_headers(tmp_path):
    stream = open_stream(as_bag(frames(500, 600, np.uint16), tmp_path))
    assert [frame.time_s for frame in stream.frames] == [100, 101, 102] and stream.fps == 1


def test_a_bag_gives_the_same_frames_whether_it_reads_on_or_seeks(tmp_path):
    bag = open_frames(as_bag([np.full((4, 4), level, np.uint16) for level in range(40)], tmp_path), grey=True)
    for chosen in ([2, 25], [0, 20, 21, 39], [38]):
        assert [image[0, 0] for image in bag.read(chosen)] == chosen


@pytest.mark.parametrize(("low", "high", "cause"), [(-60, 0, "negative"), (-1, 1, "negative"), (0, 0.001, "black")])
def test_values_that_are_no_brightness_are_refused(low, high, cause):
    with pytest.raises(InputError, match=cause):
        as_image(np.linspace(low, high, 400).reshape(20, 20))


def test_the_overshoot_of_resampling_is_clipped():
    image = as_image(np.linspace(-0.05, 1.1, 400).reshape(20, 20), grey=True)
    assert (image[0, 0], image[10, 0], image[-1, -1]) == (0, 134, 255)
