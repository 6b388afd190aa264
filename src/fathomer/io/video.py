"""Reading and writing video files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.files import replacing
from fathomer.io.frames import Frames, spread
from fathomer.io.images import check_size

_DECODED_PER_SAMPLE = 12


class Video(Frames):
    """A video file. Frames are numbered by timestamp, so a damaged one does not shift the others."""

    def __init__(self, path: Path, grey: bool = False) -> None:
        self.files = [path]
        self._format = "gray" if grey else "rgb24"
        try:
            with self._open() as container:
                stream = container.streams.video[0]
                check_size((stream.codec_context.width, stream.codec_context.height), path)
                self.fps = float(stream.guessed_rate or 25)
                packets = [(p.pts, p.is_keyframe) for p in container.demux(stream) if p.size and not p.is_discard]
                if stream.frames > len(packets) + 2:
                    log.warning("%s holds %d of the %d frames that it lists.", path, len(packets), stream.frames)
            with self._open() as container:
                self.interlaced = bool(next(self._decode(container)).interlaced_frame)
        except (av.FFmpegError, IndexError, StopIteration):
            raise InputError(path, "not a readable video or image", "Use an undamaged MP4, MKV, AVI or PNG") from None
        self._count = len(packets)
        # AVI and raw streams store no presentation times: their frames are counted from the start.
        timed = all(pts is not None for pts, _ in packets) and path.suffix.lower() != ".avi"
        self._times = np.sort([pts for pts, _ in packets]) if timed else None
        self._key_times = np.sort([pts for pts, key in packets if key]) if timed else None

    def __len__(self) -> int:
        return self._count

    def name(self, index: int) -> str:
        return f"{index:06d}"

    def spread(self, indices: Sequence[int], most: int | None) -> list[int]:
        chosen = np.array(spread(indices, most))
        share = _DECODED_PER_SAMPLE * len(chosen) / (indices[-1] - indices[0] + 1)
        if share >= 1 or self._times is None or self._key_times is None or len(self._key_times) < 2:
            return chosen.tolist()
        # A frame can only be decoded from the key frame before it, so each is moved towards that one.
        keys = np.union1d(np.searchsorted(self._times, self._key_times), indices[:1])
        before = keys[np.searchsorted(keys, chosen, side="right") - 1]
        allowed = np.asarray(indices)
        return np.unique(allowed[np.searchsorted(allowed, before + (chosen - before) * share)]).tolist()

    def read(self, indices: Sequence[int]) -> Iterator[Array | None]:
        with self._open() as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            decoded = self._decode(container)
            position, frame = -1, None
            for index in indices:
                if self._seek(container, position, index):
                    decoded = self._decode(container)
                while position < index and (frame := next(decoded, None)) is not None:
                    if self._times is None or frame.pts is None:
                        position += 1
                    else:
                        position = int(np.searchsorted(self._times, frame.pts))
                if frame is None or position != index or frame.is_corrupt:
                    log.warning("Skipped frame %d of %s: it is damaged.", index, self.files[0])
                    yield None
                else:
                    pixels = frame.to_ndarray(format=self._format)
                    yield np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))

    def _open(self) -> Any:
        # The whitelist keeps a playlist that poses as a video from opening a URL.
        return av.open(f"file:{self.files[0]}", options={"protocol_whitelist": "file"})

    def _seek(self, container: Any, position: int, index: int) -> bool:
        """Jump to the key frame before `index` if that skips frames."""
        if self._times is None or self._key_times is None:
            return False
        # Transport streams seek by estimate and can land after the frame that was asked for.
        if container.format.name.startswith("mpeg"):
            return False
        before = np.searchsorted(self._key_times, self._times[index], side="right") - 1
        if before < 0 or self._key_times[before] <= self._times[min(position + 8, self._count - 1)]:
            return False
        container.seek(int(self._key_times[before]), stream=container.streams.video[0])
        return True

    @staticmethod
    def _decode(container: Any) -> Iterator[Any]:
        for packet in container.demux(video=0):
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                continue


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
