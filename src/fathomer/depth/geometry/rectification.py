"""Resampling images between a raw camera's frame and the rectified one."""

from fathomer.depth.geometry.rig import rectify as rectify
from fathomer.depth.geometry.rig import rectifying_maps as rectifying_maps
from fathomer.depth.geometry.rig import unrectified_depth as unrectified_depth
from fathomer.depth.geometry.rig import unrectify as unrectify
from fathomer.depth.geometry.rig import unrectifying_maps as unrectifying_maps
