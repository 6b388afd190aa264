"""Reading and writing video files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.files import replacing
from fathomer.io.frames import Frames, spread
from fathomer.io.images import check_size

_DECODED_PER_SAMPLE = 12  # frames that sampling may decode, on average, for each one that it returns
_WORTH_SKIPPING = 8  # frames; decoding fewer is quicker than seeking
_MOST_LEAD_IN = 2  # key frames; a picture that is refreshed in strips is whole within this many
_ASSUMED_FPS = 25
# FFmpeg takes any file that has JPEG images somewhere in it, such as a ROS bag or a sonar log, for a video.
_LOOSE_JPEG_FORMATS = ("mjpeg", "jpeg_pipe", "mpjpeg")
_LOOSE_JPEG_SUFFIXES = (".mjpeg", ".mjpg")


class Video(Frames):
    """A video file. Frames are known by their timestamps, so a damaged one does not shift the others."""

    lossy = True

    def __init__(self, path: Path, grey: bool = False, square_pixels: bool = False) -> None:
        self.files = [path]
        self._format = "gray" if grey else "rgb24"
        try:
            with self._open() as container:
                self._index(container)
            with self._open() as container:
                self.interlaced = bool(next(_decoded(container)).interlaced_frame)
        except (av.FFmpegError, IndexError, StopIteration):
            raise self._unreadable() from None
        self._stretch = 1.0
        if square_pixels:
            self._stretch, self.pixel_aspect = self.pixel_aspect, 1.0

    def _unreadable(self) -> InputError:
        return InputError(self.files[0], "not a readable video or image", "Use an undamaged MP4, MKV, AVI or PNG")

    def _open(self) -> Any:
        # The whitelist keeps a playlist that poses as a video from opening a URL.
        return av.open(f"file:{self.files[0]}", options={"protocol_whitelist": "file"})

    def _index(self, container: Any) -> None:
        """Count the frames, and note their timestamps, without decoding any."""
        path, kind, stream = self.files[0], container.format.name, container.streams.video[0]
        if kind in _LOOSE_JPEG_FORMATS and path.suffix.lower() not in _LOOSE_JPEG_SUFFIXES:
            raise self._unreadable()
        self.fps = float(stream.guessed_rate or _ASSUMED_FPS)
        self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
        widest = round(stream.codec_context.width * max(self.pixel_aspect, 1 / self.pixel_aspect))
        check_size((widest, stream.codec_context.height), path)
        # An AVI file stores when each frame is decoded, but not when it is shown. A raw stream stores neither.
        packets = [
            (packet.dts if kind == "avi" else packet.pts, packet.is_keyframe)
            for packet in container.demux(stream)
            if packet.size and not packet.is_discard
        ]
        self._count = len(packets)
        if stream.frames > self._count + 2:
            log.warning("%s holds %d of the %d frames that it lists.", path, self._count, stream.frames)
        self._times_s: Array | None = None
        self._stamps: Array | None = None  # where decoded frames carry them
        self._key_positions = np.zeros(0, int)  # where seeking can be trusted
        if not packets or any(stamp is None for stamp, _ in packets):
            return
        stamps = np.sort([stamp for stamp, _ in packets])
        # The clock of an MPEG stream starts anywhere, and seeking in it is by estimate, which can overshoot.
        is_mpeg = kind.startswith("mpeg")
        self._times_s = (stamps - (stamps[0] if is_mpeg else 0)) * float(stream.time_base)
        if kind != "avi":
            self._stamps = stamps
            if not is_mpeg:
                self._key_positions = np.searchsorted(stamps, sorted(stamp for stamp, is_key in packets if is_key))

    def __len__(self) -> int:
        return self._count

    @property
    def times_s(self) -> Array | None:
        return self._times_s

    def spread(self, indices: Sequence[int], most: int | None) -> list[int]:
        chosen = np.array(spread(indices, most))
        affordable_share = _DECODED_PER_SAMPLE * len(chosen) / (indices[-1] - indices[0] + 1)
        if affordable_share >= 1 or len(self._key_positions) < 2:
            return chosen.tolist()
        # A frame can only be decoded from the key frame before it, so each is moved towards that one.
        keys = np.union1d(self._key_positions, indices[:1])
        key_before = keys[np.searchsorted(keys, chosen, side="right") - 1]
        moved = key_before + (chosen - key_before) * affordable_share
        allowed = np.asarray(indices)
        return np.unique(allowed[np.searchsorted(allowed, moved)]).tolist()

    def read(self, indices: Sequence[int]) -> Iterator[Array | None]:
        with self._open() as container:
            decoder = _Decoder(container, self._stamps, self._key_positions)
            converter = VideoReformatter()  # setting one up for each frame takes as long as converting it
            for index in indices:
                frame = decoder.frame_at(index)
                if frame is None:
                    log.warning("Skipped frame %d of %s: it is damaged.", index, self.files[0])
                yield None if frame is None else self._pixels(frame, converter)

    def _pixels(self, frame: Any, converter: Any) -> Array:
        pixels = converter.reformat(frame, format=self._format).to_ndarray()
        if self._stretch != 1:  # one side is enlarged, so that no detail is lost
            pixels = cv2.resize(pixels, None, fx=max(self._stretch, 1), fy=max(1 / self._stretch, 1))
        return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def _decoded(container: Any) -> Iterator[Any]:
    """The frames from the container's present place, without those that cannot be decoded."""
    for packet in container.demux(video=0):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            continue


class _Decoder:
    """Moves forwards through an open video, and seeks where that saves work."""

    def __init__(self, container: Any, stamps: Array | None, key_positions: Array) -> None:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        self._container, self._stamps, self._key_positions = container, stamps, key_positions
        self._frames = _decoded(container)
        self._position, self._frame = -1, None

    def frame_at(self, index: int) -> Any:
        """A frame that is not before the last one asked for; None if it is damaged."""
        key = int(np.searchsorted(self._key_positions, index, side="right")) - 1
        if key < 0 or self._key_positions[key] <= self._position + _WORTH_SKIPPING:
            return self._advance_to(index)
        # With intra refresh a "key frame" only begins to renew the picture, so decoding has to start earlier.
        for start in range(key, max(key - _MOST_LEAD_IN, 0) - 1, -1):
            self._seek(self._key_positions[start])
            frame = self._advance_to(index)
            if frame is not None:
                return frame
        return None

    def _seek(self, position: int) -> None:
        assert self._stamps is not None
        self._container.seek(int(self._stamps[position]), stream=self._container.streams.video[0])
        self._frames, self._position = _decoded(self._container), position - 1

    def _advance_to(self, index: int) -> Any:
        while self._position < index:
            self._frame = next(self._frames, None)
            if self._frame is None:
                return None
            if self._stamps is None or self._frame.pts is None:
                self._position += 1
            else:
                self._position = int(np.searchsorted(self._stamps, self._frame.pts))
        if self._frame is None or self._position != index or self._frame.is_corrupt:
            return None
        return self._frame


@contextmanager
def video_writer(path: Path, fps: float, quality: int = 20) -> Iterator[Callable[[Array], None]]:
    """A function that appends RGB or grey frames to an H.264 file. Lower `quality` is finer."""
    with replacing(path) as scratch, av.open(f"file:{scratch}", "w") as container:
        options = {"preset": "ultrafast", "crf": str(quality)}
        stream = container.add_stream("libx264", rate=Fraction(fps).limit_denominator(1001), options=options)
        stream.codec_context.pix_fmt = "yuv420p"
        written = 0

        def write(image: Array) -> None:
            nonlocal written
            if image.ndim == 2:
                image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
            if image.shape[0] % 2 or image.shape[1] % 2:
                image = cv2.copyMakeBorder(image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
            if not written:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), format="yuv420p")
            frame.pts = written
            container.mux(stream.encode(frame))
            written += 1

        yield write
        if written:
            container.mux(stream.encode())
        else:
            scratch.touch()
