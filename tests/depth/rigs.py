"""Simulated cameras and their files, for the tests of calibrations and footage."""

import json

import cv2
import numpy as np

from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import open_stereo

SIZE = 640, 480
K1 = np.array([[600.0, 0, 310], [0, 602, 245], [0, 0, 1]])
K2 = np.array([[605.0, 0, 335], [0, 606, 238], [0, 0, 1]])
D1 = np.array([-0.2, 0.05, 0.001, -0.002, 0.01])
D2 = np.array([-0.18, 0.03, -0.001, 0.001, 0.0])
TURN = np.array([0.02, -0.01, 0.015])
R = cv2.Rodrigues(TURN)[0]
T = np.array([-4.5, 0.1, 0.05])
RIG = {"K1": K1, "D1": D1, "K2": K2, "D2": D2, "R": R, "T": T}


def write_json(path, values):
    path.write_text(json.dumps(values, default=np.ndarray.tolist))
    return path


def read_clip(path, **options):
    """The first clip of some footage, and all of its pairs."""
    clip = open_stereo(path, FootageOptions.of(options))[0]
    return clip, list(clip.pairs(clip.indices))
