from fractions import Fraction

import av
import numpy as np
import pytest

from fathomer import InputError
from fathomer.io.frames import pair_by_time
from fathomer.io.images import encode_image
from fathomer.io.sources import open_frames, open_stream


def film(path, numbers, codec="libx264", pixel_aspect=1, size=(128, 64), **options):
    """Frame n is stamped n / 25 s, and has the grey level 2 n under a little moving texture."""
    texture = np.random.default_rng(0).integers(0, 12, (size[1], size[0], 1), np.uint8).repeat(3, 2)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options=options)
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = *size, "yuv420p"
        context.sample_aspect_ratio = Fraction(pixel_aspect)
        for number in numbers:
            frame = av.VideoFrame.from_ndarray(np.roll(texture, number, 1) + 2 * number, format="rgb24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def number_of(image):
    return (image.mean() - 5.5) / 2


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mp4", "libx264"), ("mkv", "libx264"), ("ts", "libx264"), ("avi", "mpeg4")]
)
def test_a_missing_frame_does_not_put_two_videos_out_of_step(tmp_path, suffix, codec):
    kept = [number for number in range(12) if number != 4]
    left = open_frames(film(tmp_path / f"left.{suffix}", range(12), codec))
    right = open_frames(film(tmp_path / f"right.{suffix}", kept, codec))
    assert pair_by_time(left.times_s, right.times_s).tolist() == [[n, i] for i, n in enumerate(kept)]
    assert [frame.time_s for frame in open_stream(right).frames] == pytest.approx(np.array(kept) / 25)


def test_frames_of_a_video_without_whole_key_frames_are_read(tmp_path, caplog):
    path = film(tmp_path / "a.mp4", range(120), size=(320, 64), **{"x264-params": "intra-refresh=1:keyint=20"})
    video = open_frames(path)
    chosen = [21, 43, 62, 85, 101, 119]
    assert [number_of(image) for image in video.read(chosen)] == pytest.approx(chosen, abs=1.2)
    assert not caplog.records


def test_pixels_that_are_not_square_can_be_made_so(tmp_path):
    path = film(tmp_path / "a.mp4", range(2), pixel_aspect=Fraction(3, 2))
    assert open_frames(path).pixel_aspect == 1.5
    assert next(open_frames(path, square_pixels=True).read([0])).shape == (64, 192, 3)


def test_a_log_with_jpegs_inside_is_not_taken_for_a_video(tmp_path):
    jpeg = encode_image(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8), ".jpg")
    (tmp_path / "dive.bag.active").write_bytes(b"#ROSBAG V2.0\n" + (b"header" + jpeg) * 12)
    with pytest.raises(InputError, match="not a readable video"):
        open_frames(tmp_path / "dive.bag.active")


def test_a_video_that_is_tagged_bt709_keeps_its_colours(tmp_path):
    planes = np.full((3, 48, 64), np.reshape([63, 102, 240], (3, 1, 1)), np.uint8)  # BT.601 reads this red as 233, 0, 2
    with av.open(str(tmp_path / "red.mkv"), "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"qp": "0", "x264-params": "colormatrix=bt709"})
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuv444p"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv444p")))
        container.mux(stream.encode())
    (image,) = open_frames(tmp_path / "red.mkv").read([0])
    assert image[24, 32].tolist() == pytest.approx([255, 0, 0], abs=2)
