"""Sound Metrics ARIS recordings (DDF version 5)."""

import struct
from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.recordings.geometry import Ping
from fathomer.sonar.recordings.pings import BadPing, Pings, check_shape

SIGNATURE = struct.pack("<I", 0x05464444)
_HEADER = 1024
_BEAMS_OF_MODE = dict(enumerate([48] * 2 + [96] * 3 + [64] * 3 + [128] * 4, 1))
# Degrees to port, as polynomials in the beam's position from -1 to 1, fitted to Sound Metrics' tables.
_ANGLES = {
    (48, False): (0, 16.09012, 0, -3.33076, 0, 0.81952),
    (96, False): (-0.0011, 16.32223, 0.10144, -3.26224, -0.0375, 0.75693),
    (64, False): (0, 15.00828, 0, -0.05851, 0, -0.06093),
    (128, False): (0.00029, 15.13186, 0.00099, -0.06477, 0.00291, -0.05373),
    (48, True): (0, 7.51009, 0, -0.12767, 0, -0.04453),
    (96, True): (0, 7.59121, 0, -0.12489, 0, -0.04879),
}


def beam_angles_deg(beams: int, telephoto: bool) -> Array:
    """Each beam's angle as the maker's tables give it: beam 0 is the right-most, and negative."""
    if (beams, telephoto) not in _ANGLES:
        raise BadPing(f"no beam angles are known for a telephoto lens with {beams} beams")
    return np.polynomial.polynomial.polyval(np.linspace(-1, 1, beams), _ANGLES[beams, telephoto])


def _word(header: bytes, offset: int) -> int:
    return int.from_bytes(header[offset : offset + 4], "little")


def _geometry(header: bytes) -> tuple[int, int, float, float]:
    """Samples, beams, the first sample's range and the step, from a frame's own header."""
    if len(header) < _HEADER:
        raise BadPing("the recording is cut off")
    if header[12:16] != SIGNATURE:
        raise BadPing("bad frame signature")
    if not _word(header, 516):
        raise BadPing("its samples are not reordered; export it again from ARIScope")
    metres_a_microsecond = struct.unpack_from("<f", header, 464)[0] * 1e-6 / 2
    samples, beams, step = (
        _word(header, 468),
        _BEAMS_OF_MODE.get(_word(header, 436), 0),
        _word(header, 452) * metres_a_microsecond,
    )
    check_shape(samples, beams, step)
    return samples, beams, _word(header, 476) * metres_a_microsecond, step


class Aris(Pings):
    """Frames are counted from the file's size, since the count in its header is often wrong."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        size, offset, length, end, reason = (path.stat().st_size, _HEADER, 0, _HEADER, "the recording is cut off")
        self.offsets: list[int] = []
        with path.open("rb") as file:
            while offset < size:
                file.seek(offset)
                try:
                    samples, beams, *_ = _geometry(file.read(_HEADER))
                    length = _HEADER + samples * beams
                    end = offset + length if offset + length <= size else end
                except BadPing as fault:  # step over it by the length of the frame before
                    reason = str(fault)
                    if not length:
                        break
                self.offsets.append(offset)
                offset += length
        self.offsets = [offset for offset in self.offsets if offset < end]
        self.finish_index(size - end, reason)
        first, last = (int.from_bytes(self.bytes_at(self.offsets[n] + 4, 8), "little") for n in (0, -1))
        rate = 1e6 * (len(self) - 1) / max(last - first, 1)
        self.fps = rate if 0.1 < rate < 100 else None

    def __len__(self) -> int:
        return len(self.offsets)

    def ping(self, index: int) -> Ping:
        header = self.bytes_at(self.offsets[index], _HEADER)
        samples, beams, first_m, step_m = _geometry(header)
        image = np.frombuffer(self.bytes_at(self.offsets[index] + _HEADER, samples * beams), np.uint8).reshape(
            samples, beams
        )
        bearings = -np.radians(beam_angles_deg(beams, bool(_word(header, 480))))
        return Ping(image[:, ::-1], tuple(bearings[::-1]), first_m, step_m)
