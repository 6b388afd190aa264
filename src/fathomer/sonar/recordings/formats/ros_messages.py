"""The ROS messages in which sonar drivers publish pings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fathomer.core.arrays import Array
from fathomer.io.ros_messages import message_pixels, stamp_s
from fathomer.sonar.recordings.formats.oculus_messages import Header, oculus_ping, parse_ping, unpack_rows
from fathomer.sonar.recordings.formats.pings import BadPing, check_shape, checked_ping
from fathomer.sonar.recordings.polar import Ping, even_in_sine

RAW_TYPE = "apl_msgs/msg/RawData"
_SAMPLE_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")  # by the DTYPE_ of SonarImageData
_LOW_FREQUENCY_MODE, _WIDE_FOV_DEG = 1, 130.0  # of every Oculus
_NARROW_FOV_DEG = {2.1: 60.0, 3.0: 40.0}  # by the high frequency in MHz
_EVEN_RANGES = 0.1  # of a step: ranges that stray less than this from even steps need no resampling
_CLEARLY_SMOOTHER = 0.95  # real pings give 0.85 or less in the right order, and 1.3 or more in the wrong one


def ping_time_s(message: Any) -> float | None:
    """A message's stamp, or that of the image in it. None if the driver left them empty."""
    return stamp_s(message) or stamp_s(getattr(message, "ping", None)) or None


def _raw_data(message: Any) -> Ping:
    """The bytes that came from an Oculus."""
    return parse_ping(message.data.tobytes())


def _sonar_oculus(message: Any) -> Ping:
    """A nested image, plain or compressed, with a row for each range."""
    pixels = message_pixels(message.ping)
    samples = pixels if pixels.ndim == 2 else pixels[..., 0]
    bearings = message.bearings if hasattr(message, "bearings") else _nominal_bearings(message, samples.shape[1])
    return oculus_ping(samples, np.asarray(bearings), message.range_resolution)


def _nominal_bearings(message: Any, beams: int) -> Array:
    """In hundredths of a degree, for the driver's first message, which lists none. The sonar's mode gives them."""
    megahertz = round(message.frequency / 1e6, 1)
    fov_deg = _WIDE_FOV_DEG if message.fire_msg.mode == _LOW_FREQUENCY_MODE else _NARROW_FOV_DEG.get(megahertz)
    if fov_deg is None:
        raise BadPing(f"it lists no bearings, and the field of view at {megahertz} MHz depends on the sonar's age")
    return 100 * np.degrees(even_in_sine(beams, fov_deg))


def _oculus_interfaces(message: Any) -> Ping:
    """The definition calls `ping_data` the image, and the driver fills it with the sonar's whole message."""
    data, image_bytes = message.ping_data.tobytes(), message.n_ranges * message.step
    if len(data) > image_bytes and Header.parse(data).is_ping:
        return parse_ping(data)
    check_shape(message.n_ranges, message.n_beams, message.range_resolution)
    samples = unpack_rows(data[-image_bytes:], message.n_ranges, message.n_beams, message.sample_size)
    return oculus_ping(samples, np.asarray(message.bearings), message.range_resolution)


def _projected_image(message: Any) -> Ping:
    """Beams are unit vectors. Drivers and viewers take -y as starboard; forward is z, or x in some simulators."""
    x, y, z = np.reshape([(beam.x, beam.y, beam.z) for beam in message.beam_directions], (-1, 3)).T
    image = message.image
    if image.dtype >= len(_SAMPLE_TYPES):
        raise BadPing(f"its samples have the unknown type {image.dtype}")
    values = _values(image.data, _SAMPLE_TYPES[image.dtype], image.is_bigendian)
    return _listed_ping(values, np.arctan2(-y, np.hypot(x, z)), message.ranges)


def _sonar_image(message: Any) -> Ping:
    """The forerunner of ProjectedSonarImage. Its azimuths are in radians to starboard."""
    if message.data_size not in (1, 2, 4):
        raise BadPing(f"its samples have {message.data_size} bytes")
    values = _values(message.intensities, f"u{message.data_size}", message.is_bigendian)
    return _listed_ping(values, np.asarray(message.azimuth_angles, float), message.ranges)


def _values(data: Array, sample_type: str, is_big_endian: bool) -> Array:
    byte_order = ">" if is_big_endian else "<"
    return np.frombuffer(data.tobytes(), byte_order + sample_type).astype(sample_type)


def _listed_ping(values: Array, bearings_rad: Array, ranges_m: Array) -> Ping:
    """A ping whose ranges are listed one by one, and need not be evenly spaced."""
    ranges, beams = len(ranges_m), len(bearings_rad)
    if values.size != ranges * beams or ranges < 2:
        raise BadPing(f"it has {values.size:,} samples for {ranges} ranges and {beams} beams")
    if not (np.isfinite(ranges_m).all() and (np.diff(ranges_m) > 0).all()):
        raise BadPing("its ranges are out of order")
    even_m, step_m = np.linspace(float(ranges_m[0]), float(ranges_m[-1]), ranges, retstep=True)
    check_shape(ranges, beams, float(step_m))
    samples = _by_range(values, ranges, beams)
    if np.abs(even_m - ranges_m).max() > _EVEN_RANGES * step_m:
        samples = samples[np.rint(np.interp(even_m, ranges_m, np.arange(ranges))).astype(int)]
    return checked_ping(samples, bearings_rad, even_m[0], float(step_m))


def _by_range(values: Array, ranges: int, beams: int) -> Array:
    """A flat list of samples as ranges x beams.

    The definitions speak of one beam after another, but the Oculus driver and the Gazebo simulators write one range
    after another. In the wrong order neighbouring rows are unrelated, so the picture itself tells the two apart.
    """
    range_rows, beam_rows = values.reshape(ranges, beams), values.reshape(beams, ranges)
    if _roughness(beam_rows) < _CLEARLY_SMOOTHER * _roughness(range_rows):
        return beam_rows.T
    return range_rows


def _roughness(rows: Array) -> float:
    values = np.nan_to_num(rows.astype(np.float32), posinf=0, neginf=0)
    return float(np.abs(np.diff(values, axis=0)).mean())


DECODERS: dict[str, Callable[[Any], Ping]] = {
    "sonar_oculus/msg/OculusPing": _sonar_oculus,
    "sonar_oculus/msg/OculusPingUncompressed": _sonar_oculus,
    "oculus_interfaces/msg/Ping": _oculus_interfaces,
    "marine_acoustic_msgs/msg/ProjectedSonarImage": _projected_image,
    "acoustic_msgs/msg/ProjectedSonarImage": _projected_image,
    "acoustic_msgs/msg/SonarImage": _sonar_image,
    RAW_TYPE: _raw_data,
}

_SONAR_OCULUS_FIELDS = (
    "std_msgs/Header header; OculusFire fire_msg; uint32 ping_id; uint16 part_number; uint32 start_time; "
    "int16[] bearings; float64 range_resolution; uint32 num_ranges; uint32 num_beams"
)
_FIELDS = {
    "sonar_oculus/msg/OculusFire": (
        "std_msgs/Header header; uint8 mode; uint8 gamma; uint8 flags; float64 range; float64 gain; "
        "float64 speed_of_sound; float64 salinity"
    ),
    "sonar_oculus/msg/OculusPing": f"{_SONAR_OCULUS_FIELDS}; sensor_msgs/CompressedImage ping",
    "sonar_oculus/msg/OculusPingUncompressed": f"{_SONAR_OCULUS_FIELDS}; sensor_msgs/Image ping",
    "oculus_interfaces/msg/Ping": (
        "std_msgs/Header header; uint32 ping_id; uint32 ping_firing_date; float64 range; float64 gain_percent; "
        "float64 frequency; float64 speed_of_sound_used; float64 range_resolution; float64 temperature; "
        "float64 pressure; uint8 master_mode; bool has_gains; uint16 n_ranges; uint16 n_beams; uint32 step; "
        "uint8 sample_size; int16[] bearings; uint8[] ping_data"
    ),
    "marine_acoustic_msgs/msg/PingInfo": (
        "float32 frequency; float32 sound_speed; float32[] tx_beamwidths; float32[] rx_beamwidths"
    ),
    "marine_acoustic_msgs/msg/SonarImageData": "bool is_bigendian; uint32 dtype; uint32 beam_count; uint8[] data",
    "marine_acoustic_msgs/msg/ProjectedSonarImage": (
        "std_msgs/Header header; PingInfo ping_info; geometry_msgs/Vector3[] beam_directions; float32[] ranges; "
        "SonarImageData image"
    ),
    "acoustic_msgs/msg/SonarImage": (
        "std_msgs/Header header; float32 frequency; float32 sound_speed; float32 azimuth_beamwidth; "
        "float32 elevation_beamwidth; float32[] azimuth_angles; float32[] elevation_angles; float32[] ranges; "
        "bool is_bigendian; uint8 data_size; uint8[] intensities"
    ),
    RAW_TYPE: "std_msgs/Header header; int8 direction; uint8[] data",
}
_FIELDS |= {name.removeprefix("marine_"): fields for name, fields in _FIELDS.items()}  # the package's earlier name
DEFINITIONS = {name: fields.replace("; ", "\n") for name, fields in _FIELDS.items()}
"""The messages' fields, for ROS 2 bags from before Iron, which do not store them."""
