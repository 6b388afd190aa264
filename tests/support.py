"""Helpers that several test files use."""

import os
import subprocess
import sys

import cv2
import numpy as np

from fathomer.depth.data.simulation.footage import Eye, simulate_pairs
from fathomer.depth.geometry.cameras import RawCamera, ray_image
from fathomer.io.images import as_image, write_image
from fathomer.io.video import video_writer

TINY_DEPTH = {
    "size": (64, 48),
    "network": {"widths": (8, 8), "kernels": (3, 3), "stem_width": 8, "attention_from": 1} | {"decoder_widths": (8, 8)},
    "training": {"validations": 2, "learning_rate": 0.003},
}
TINY_PAPER = {
    "size": (64, 48),
    "network": {"widths": (8, 8, 8, 8), "kernels": (3, 3, 3, 3), "wiring": {"nodes": 2}}
    | {"decoder_widths": (4, 4, 4, 4), "upsampled_widths": (2, 2, 2, 2), "skip_widths": (4, 4, 4, 4)},
    "loss": {"discriminator_widths": (8, 8, 8, 8, 8), "feature_from_epoch": 0.3},
    "training": {"validations": 2, "batch_size": 2},
}
TINY_SONAR = {
    "network": {"filters": 4, "growth": 4, "blocks": (1, 1)},
    "training": {"batch_size": 16, "validations": 2},
}


def eyes_of(folder):
    """A simulated folder's pairs."""
    return [(as_image(file), as_image(folder / "right" / file.name)) for file in sorted((folder / "left").iterdir())]


def write_eyes(folder, pairs, names=("left/{}.png", "right/{}.png")):
    for number, pair in enumerate(pairs):
        for name, image in zip(names, pair, strict=True):
            file = folder / name.format(number)
            file.parent.mkdir(parents=True, exist_ok=True)
            write_image(file, np.ascontiguousarray(image))
    return folder


def write_video(path, frames, quality=10):
    with video_writer(path, 25, quality) as append:
        for frame in frames:
            append(np.ascontiguousarray(frame))
    return path


def raw_rig(size=(320, 256)):
    """Two distorted cameras, one turned and with a shifted principal point: OpenCV's matrices, and their rays."""
    width, height = size
    matrices = [
        np.array([[0.9 * width, 0, width * cx], [0, 0.9 * width, height * 0.51], [0, 0, 1]]) for cx in (0.47, 0.54)
    ]
    lenses = np.array([[-0.2, 0.05, 0.001, 0, 0], [-0.15, 0.02, 0, 0.001, 0]])
    rotation, translation = cv2.Rodrigues(np.array([0.02, -0.01, 0.015]))[0], np.array([-4.5, 0.1, 0.05])
    rays = [
        ray_image(
            RawCamera(**RawCamera.fields_of(k), distortion=tuple(d), rectified_from_raw=tuple(np.eye(3).ravel())), size
        )
        for k, d in zip(matrices, lenses, strict=True)
    ]
    turned = (rays[1] @ rotation).astype(np.float32)
    eyes = Eye(rays[0]), Eye(turned / turned[..., 2:], tuple(-rotation.T @ translation))
    return {
        "M1": matrices[0],
        "D1": lenses[:1],
        "M2": matrices[1],
        "D2": lenses[1:],
        "R": rotation,
        "T": translation[None],
    }, eyes


def write_opencv(path, parts):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in parts.items():
        storage.write(name, value)
    storage.release()
    return path


def raw_frames(count, seed=3):
    parts, eyes = raw_rig()
    return parts, list(simulate_pairs(eyes, 1, count, seed))


def fathomer_process(*arguments, launcher=(), environment=None):
    command = [sys.executable, *launcher, "-m", "fathomer", *map(str, arguments)]
    variables = (
        os.environ | {"OMP_NUM_THREADS": "1"} | {name: str(value) for name, value in (environment or {}).items()}
    )
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=variables)
