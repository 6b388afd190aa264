import av
import numpy as np
import pytest

from fathomer import InputError
from tests.depth.rigs import read_clip
from tests.support import write_eyes


def pictures(found):
    return [(pair.left, pair.right) for pair in found]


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
    (write_eyes(tmp_path, pairs[:3], names) / names[1].format(1)).unlink()
    assert np.array_equal(pictures(read_clip(tmp_path)[1]), [pairs[0], pairs[2]])


def test_a_damaged_frame_is_skipped_without_shifting(tmp_path, pairs, caplog):
    (write_eyes(tmp_path, pairs[:3]) / "left" / "1.png").write_bytes(b"\x89PNG broken")
    found = read_clip(tmp_path)[1]
    assert np.array_equal(pictures(found), [pairs[0], pairs[2]]) and "1.png" in caplog.text
    assert [(pair.name, pair.time_s) for pair in found] == [("0", None), ("2", None)]


def film(path, numbers, start=0):
    """Frame n is stamped (start + n) / 25 s, and has the grey level 20 n."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25)
        stream.codec_context.width, stream.codec_context.height = 64, 48
        for number in numbers:
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 20 * number, np.uint8), format="rgb24")
            frame.pts = start + number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def numbers_shown(found):
    return [(round(pair.left.mean() / 20), round(pair.right.mean() / 20)) for pair in found]


def test_videos_pair_by_time_so_a_missing_frame_shifts_nothing(tmp_path, caplog):
    film(tmp_path / "left.mp4", [0, 1, 3, 4, 5, 6, 7])
    film(tmp_path / "right.mp4", [0, 1, 2, 3, 4, 6, 7])
    found, shared = read_clip(tmp_path)[1], [0, 1, 3, 4, 6, 7]
    assert numbers_shown(found) == [(n, n) for n in shared] and "no partner" in caplog.text
    assert [pair.time_s for pair in found] == pytest.approx([n / 25 for n in shared])
    assert numbers_shown(read_clip(tmp_path, time_offset=1)[1]) == [(0, 1), (1, 2), (3, 4), (5, 6), (6, 7)]
    swapped = read_clip(tmp_path, time_offset=1, swap_eyes=True)[1]
    assert numbers_shown(swapped) == [(0, 1), (2, 3), (3, 4), (4, 5), (6, 7)]


def test_videos_on_two_clocks_are_told_their_offset(tmp_path):
    film(tmp_path / "left.mkv", range(3))
    film(tmp_path / "right.mkv", range(3), start=500)
    with pytest.raises(InputError, match="--time-offset 500"):
        read_clip(tmp_path)
    assert numbers_shown(read_clip(tmp_path, time_offset=500)[1]) == [(0, 0), (1, 1), (2, 2)]
