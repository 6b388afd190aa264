"""Cameras."""

from fathomer.depth.geometry.rig import Pinhole as Pinhole
from fathomer.depth.geometry.rig import RawCamera as RawCamera
from fathomer.depth.geometry.rig import ray_image as ray_image
