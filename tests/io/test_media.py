import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

from fathomer import InputError
from fathomer.io.frames import select
from fathomer.io.images import as_image, image_size, read_pixels, resize, write_image
from fathomer.io.sources import open_frames, open_stream
from tests.support import write_video


def numbered(count):
    return [np.full((48, 64, 3), 2 * n + 20, np.uint8) for n in range(count)]


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_images_fill_eight_bits(tmp_path, bits):
    cv2.imwrite(str(tmp_path / "a.png"), np.array([[0, 2**bits // 5, 2**bits - 1]], np.uint16))
    assert as_image(tmp_path / "a.png", grey=True).tolist() == [[0, 51, 255]]


def test_a_dark_frame_keeps_the_scale_of_its_folder(tmp_path):
    for name, peak in (("a", 4095), ("b", 819)):
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.full((2, 2), peak, np.uint16))
    assert [image.max() for image in open_frames(tmp_path).read([1, 0])] == [51, 255]


def test_rgba_and_grey_become_rgb(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.array([[[1, 2, 3, 9]]], np.uint8))
    assert as_image(tmp_path / "a.png").tolist() == [[[3, 2, 1]]]
    assert as_image(np.array([[7]], np.uint8)).tolist() == [[[7, 7, 7]]]


@pytest.mark.parametrize("side", [9000, 60000])
def test_huge_image_is_refused_from_its_header(tmp_path, side):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    with pytest.raises(InputError, match="megapixels"):
        as_image(tmp_path / "a.png")


def test_resize_keeps_positions_and_does_not_alias():
    stripes = np.tile(np.array([0, 200], np.uint8), (64, 48))
    assert np.ptp(resize(stripes, (20, 14))) == 0
    assert resize(np.tile(np.arange(96, dtype=np.float32), (64, 1)), (24, 16))[0, 3] == pytest.approx(13.5)


def test_files_sort_naturally_and_a_bad_one_keeps_its_place(tmp_path, caplog):
    for name, frame in zip((901, 1001, 1101), numbered(3), strict=True):
        write_image(tmp_path / f"{name}.PNG", frame)
    (tmp_path / "1001.PNG").write_text("not a picture")
    assert [(name, image[0, 0, 0]) for name, image, _ in open_stream(tmp_path).frames] == [("901", 20), ("1101", 24)]
    assert "1001.PNG" in caplog.text


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
def test_video_frames_are_found_by_position(tmp_path, suffix):
    frames = [np.roll(np.eye(64, dtype=np.uint8)[:48] * 255, n % 60, 1) for n in range(600)]
    video, wanted = (open_frames(write_video(tmp_path / f"vidéo 1.{suffix}", frames), grey=True), [0, 3, 299, 510, 599])
    assert len(video) == 600
    assert [int(frame[0].argmax()) for frame in video.read(wanted)] == [n % 60 for n in wanted]


def test_sampling_a_long_video_stays_near_key_frames(tmp_path):
    chosen = open_frames(write_video(tmp_path / "a.mp4", numbered(100) * 10)).spread(range(1000), 8)
    assert len(chosen) == 8 and chosen[-1] >= 750
    assert all(index % 250 < 30 for index in chosen)


def test_selection_is_a_python_slice():
    assert list(select(10, "-3:", "x")) == [7, 8, 9]
    assert list(select(10, " 1 : 8 : 3", "x")) == [1, 4, 7]
    for bad in ("3", "a:b", "5:5", "::0"):
        with pytest.raises(InputError, match="--frames"):
            select(10, bad, "x")


def test_a_camera_streams_until_the_selection_ends(monkeypatch):
    class Camera:
        def __init__(self, number):
            assert number == 2

        isOpened = release = lambda self: True

        def read(self):
            return True, np.full((4, 4, 3), (1, 2, 3), np.uint8)

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    frames = list(open_stream("2", ":3").frames)
    assert [name for name, *_ in frames] == ["000000", "000001", "000002"]
    assert frames[0][1][0, 0].tolist() == [3, 2, 1]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_an_image_that_exif_turns_has_the_size_at_which_it_is_read(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / f"a{suffix}", exif=exif)
    assert image_size(tmp_path / f"a{suffix}") == as_image(tmp_path / f"a{suffix}").shape[1::-1] == (20, 40)


def test_compressed_and_double_precision_tiffs_are_read(tmp_path):
    points = np.random.default_rng(0).random((6, 8, 3))
    tifffile.imwrite(tmp_path / "double.tif", points, photometric="rgb")
    cv2.imwrite(tmp_path / "lzw.tif", points[..., ::-1].astype(np.float32), [cv2.IMWRITE_TIFF_COMPRESSION, 5])
    for name in ("double.tif", "lzw.tif"):
        assert read_pixels(tmp_path / name) == pytest.approx(points)
