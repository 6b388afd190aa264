"""Small recordings with one echo at a known place."""

import struct
import zlib

import cv2
import numpy as np

from fathomer.sonar.recordings.formats.aris import SIGNATURE


def echo(beams, beam, sample=60):
    image = np.full((100, beams), 10, np.uint8)
    image[sample - 1 : sample + 2, beam - 1 : beam + 2] = 255
    return image


def aris_frame(image, period_us=40, time_s=0.0, heading=0.0, latitude=0.0, longitude=0.0):
    header = bytearray(1024)
    for offset, value in {436: 1, 452: period_us, 468: len(image), 476: 2000, 516: 1}.items():
        struct.pack_into("<I", header, offset, value)
    struct.pack_into("<Q4s", header, 4, round(time_s * 1e6), SIGNATURE)
    struct.pack_into("<f8xdd", header, 160, heading, latitude, longitude)
    struct.pack_into("<f", header, 464, 1500)
    return bytes(header) + image.tobytes()


def aris_file(*frames):
    return SIGNATURE.ljust(1024, b"\0") + b"".join(frames)


OCULUS_BEARINGS = np.linspace(-3000, 3000, 61).astype("<i2")
OCULUS_ECHO = 3.025, -20  # the range and bearing of echo(61, 10)


def oculus_rows(image, gains=None, sample_bytes=1):
    """Wider samples have the image in their highest byte."""
    samples = np.pad(image[..., None], ((0, 0), (0, 0), (sample_bytes - 1, 0))).reshape(len(image), -1)
    if gains is None:
        return samples.tobytes()
    gain_bytes = np.broadcast_to(gains, len(image)).astype("<u4")[:, None].view(np.uint8)
    return np.hstack([gain_bytes, samples]).tobytes()


def oculus_ping(image, version=1, gains=None, sample_bytes=1, flags=0, clock=0, number=0):
    time_at, size_at, offset_at, bearings_at = {1: (93, 97, 110, 122), 2: (153, 161, 190, 202)}[version]
    rows = oculus_rows(image, gains, sample_bytes)
    header = bytearray(bearings_at) + np.linspace(-3000, 3000, image.shape[1]).astype("<i2").tobytes()
    struct.pack_into("<H4xHHI6xB", header, 0, 0x4F53, 0x23, version, len(header) + len(rows) - 16, flags)
    struct.pack_into("<I", header, {1: 53, 2: 89}[version], number)
    struct.pack_into({1: "<I", 2: "<d"}[version], header, time_at, clock)
    struct.pack_into("<BdHH", header, size_at, sample_bytes - 1, 0.05, *image.shape)
    struct.pack_into("<II", header, offset_at, len(header), len(rows))
    return bytes(header) + rows


def oculus_other(message_type=0xFF):
    return struct.pack("<H4xHHI2x4x", 0x4F53, message_type, 0, 4)


def oculus_log(*messages):
    """An item of settings, and then each message, every second one compressed. Item N has the time 1000 + N."""
    items = [(1, False, b"settings")]
    for number, message in enumerate(messages):
        items.append((10, True, b"size" + zlib.compress(message)) if number % 2 else (10, False, message))
    body = b"".join(
        struct.pack("<IIHH4xdH2xII4x", 0xAABBCCDD, 40, kind, 1, 1000 + number, packed, 0, len(data)) + data
        for number, (kind, packed, data) in enumerate(items)
    )
    return struct.pack("<II", 0x11223344, 48).ljust(48, b"\0") + body


FAN_ECHO = 100, 30  # pixels, and degrees to starboard


def drawn_fan(radius=150, half_angle=60, surround=0, apex=(170, 160), size=(340, 180)):
    """A speckled fan that looks up, with one echo at FAN_ECHO."""
    x, y = np.meshgrid(np.arange(size[0]) - apex[0], apex[1] - np.arange(size[1]))
    inside = (np.hypot(x, y) <= radius) & (np.abs(np.degrees(np.arctan2(x, y))) <= half_angle)
    speckle = np.random.default_rng(0).integers(30, 90, inside.shape)
    speckle[np.hypot(x - 50, y - 86.6) < 4] = 240
    return np.where(inside, speckle, surround).astype(np.uint8)


def as_jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_GRAYSCALE)


def brightest(fan):
    """Range in the fan's unit, and bearing in degrees to starboard."""
    y, x = np.argwhere(fan.image > 200).mean(axis=0)
    starboard, ahead = fan.position(x, y)
    return np.hypot(starboard, ahead), np.degrees(np.arctan2(starboard, ahead))
