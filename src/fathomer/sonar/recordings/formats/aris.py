"""Sound Metrics ARIS recordings (DDF version 5)."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.recordings.fan import Fix
from fathomer.sonar.recordings.formats.pings import CUT_OFF, BadPing, PingFile, check_shape, checked_ping
from fathomer.sonar.recordings.polar import Ping

SIGNATURE = struct.pack("<I", 0x05464444)
_HEADER_BYTES = 1024  # of the file, and of each frame
_FIELDS = {  # of a frame's header: the type and the offset
    "time_us": ("<u8", 4),
    "signature": ("S4", 12),
    "heading_deg": ("<f4", 160),
    "latitude_deg": ("<f8", 172),
    "longitude_deg": ("<f8", 180),
    "ping_mode": ("<u4", 436),
    "sample_period_us": ("<u4", 452),
    "sound_speed_m_s": ("<f4", 464),
    "samples": ("<u4", 468),
    "start_delay_us": ("<u4", 476),
    "large_lens": ("<u4", 480),
    "reordered": ("<u4", 516),
}
_FRAME_HEADER = np.dtype(_FIELDS)  # type: ignore[call-overload]
_BEAMS_OF_MODE = {1: 48, 2: 48, 3: 96, 4: 96, 5: 96, 6: 64, 7: 64, 8: 64, 9: 128, 10: 128, 11: 128, 12: 128}
# Degrees to port, by the number of beams and whether the lens is telephoto. Each is a polynomial in the beam's
# position from -1 to 1, fitted to Sound Metrics' tables.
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


@dataclass(frozen=True)
class _Header:
    """What a frame says about itself. Settings can change from one frame to the next."""

    samples: int
    beams: int
    telephoto: bool
    first_range_m: float
    range_step_m: float
    time_s: float
    fix: Fix | None

    @property
    def frame_bytes(self) -> int:
        return _HEADER_BYTES + self.samples * self.beams

    @classmethod
    def parse(cls, data: bytes) -> Self:
        if len(data) < _HEADER_BYTES:
            raise BadPing(CUT_OFF)
        stored = np.frombuffer(data, _FRAME_HEADER, count=1)[0]
        fields = {name: stored[name].item() for name in _FIELDS}
        if fields["signature"] != SIGNATURE:
            raise BadPing("bad frame signature")
        if not fields["reordered"]:
            raise BadPing("its samples are not reordered; export it again from ARIScope")
        metres_per_us = fields["sound_speed_m_s"] * 1e-6 / 2  # there and back
        header = cls(
            samples=fields["samples"],
            beams=_BEAMS_OF_MODE.get(fields["ping_mode"], 0),
            telephoto=bool(fields["large_lens"]),
            first_range_m=fields["start_delay_us"] * metres_per_us,
            range_step_m=fields["sample_period_us"] * metres_per_us,
            time_s=fields["time_us"] / 1e6,
            fix=_fix(fields["latitude_deg"], fields["longitude_deg"], fields["heading_deg"]),
        )
        check_shape(header.samples, header.beams, header.range_step_m)
        return header


def _fix(latitude_deg: float, longitude_deg: float, heading_deg: float) -> Fix | None:
    """The position is zero without a GPS receiver. The heading is that of the sonar's own compass."""
    heading = heading_deg % 360 if abs(heading_deg) <= 360 else None
    if (latitude_deg or longitude_deg) and abs(latitude_deg) <= 90 and abs(longitude_deg) <= 180:
        return Fix(latitude_deg=latitude_deg, longitude_deg=longitude_deg, heading_deg=heading)
    return Fix(heading_deg=heading) if heading else None


class ArisFile(PingFile):
    """Frames are counted from the file's size, since the count in its header is often wrong."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._offsets: list[int] = []
        self._headers: list[_Header | None] = []
        size, offset, reason = path.stat().st_size, _HEADER_BYTES, CUT_OFF
        frame_bytes, whole_frames, whole_bytes = 0, 0, _HEADER_BYTES
        with path.open("rb") as file:
            while offset < size:
                file.seek(offset)
                try:
                    header = _Header.parse(file.read(_HEADER_BYTES))
                    frame_bytes = header.frame_bytes
                except BadPing as fault:  # step over it by the length of the frame before
                    header, reason = None, str(fault)
                    if not frame_bytes:
                        break
                self._offsets.append(offset)
                self._headers.append(header)
                offset += frame_bytes
                if header is not None and offset <= size:
                    whole_frames, whole_bytes = len(self._offsets), offset
        times_s = [np.nan if header is None else header.time_s for header in self._headers[:whole_frames]]
        self.finish_index(times_s, size - whole_bytes, reason)

    def ping(self, index: int) -> Ping:
        offset = self._offsets[index]
        header = _Header.parse(self.bytes_at(offset, _HEADER_BYTES))
        data = self.bytes_at(offset + _HEADER_BYTES, header.samples * header.beams)
        samples = np.frombuffer(data, np.uint8).reshape(header.samples, header.beams)
        bearings_rad = -np.radians(beam_angles_deg(header.beams, header.telephoto))
        return checked_ping(samples, bearings_rad, header.first_range_m, header.range_step_m)

    def fix(self, index: int) -> Fix | None:
        header = self._headers[index]
        return None if header is None else header.fix
