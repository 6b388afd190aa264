"""A rig as its files describe it, and fitting that to the frames at hand."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from fathomer.core.arrays import Array, PathLike, Size, as_paths
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.depth.geometry.formats import Parts, camera_matrix, read_parts, rectified_parts
from fathomer.depth.geometry.rig import Box, Calibration, Pinhole, RawCamera, RectifiedRig, same_shape
from fathomer.io.files import child_named, children, existing

_SUFFIXES = {".yaml", ".yml", ".json", ".xml", ".txt", ".4x4"}
_TELLING_NAME = re.compile("calib|intrinsic|extrinsic", re.IGNORECASE)
_SMALLEST_BASELINE_MM = 1.0  # the narrowest stereo endoscopes have about 1.2 mm


@dataclass(frozen=True)
class Description:
    """The parts of one rig's calibration."""

    origin: str
    parts: Parts

    @classmethod
    def read(cls, files: PathLike | Sequence[PathLike]) -> "Description":
        """From one file, several that describe one rig, or a folder of them."""
        paths = [existing(file) for file in as_paths(files)]
        origin = ", ".join(map(str, paths))
        parts: Parts = {}
        for file in (file for path in paths for file in (children(path, _SUFFIXES) if path.is_dir() else [path])):
            for name, value in read_parts(file).items():
                if not np.array_equal(parts.setdefault(name, value), value):
                    raise InputError(origin, f"these disagree on {name}", "Name one rig's files with --calibration")
        if {"R1", "R2", "P2"} <= set(parts) and "T" not in parts and parts["P2"][0, 0]:  # as in ROS
            shift = np.array([parts["P2"][0, 3] / parts["P2"][0, 0], 0, 0])
            parts |= {"R": parts["R2"].T @ parts["R1"], "T": parts["R2"].T @ shift}
        description = cls(origin, parts)
        if not description.kinds:
            missing = ", ".join(name for name in ("K1", "K2", "R", "T") if name not in parts) or "a valid P1"
            raise InputError(origin, f"incomplete: no {missing}", "Repeat --calibration for each of the rig's files")
        return description

    @classmethod
    def beside(cls, data: Path) -> "Description | None":
        """The calibration that lies with some footage, if any does."""
        folder = data if data.is_dir() else data.parent
        found = []
        for file in children(folder, _SUFFIXES):
            if _TELLING_NAME.search(file.name):
                found.append(file)
            elif file.suffix.lower() in (".yaml", ".yml") and (data.is_dir() or file.stem == data.stem):
                with suppress(InputError):
                    read_parts(file)
                    found.append(file)
        if not found and (subfolder := child_named(folder, "calibration", "calib")) and subfolder.is_dir():
            found = children(subfolder, _SUFFIXES)
        return cls.read(found) if found else None

    @classmethod
    def of_rig(
        cls, focal_px: float, baseline_mm: float, size: Size, centre: Sequence[float] | None = None
    ) -> "Description":
        """A rectified rig, by default with its principal point in the middle."""
        if not (0 < focal_px < 1e9 and 0 < baseline_mm < 1e9):
            raise InputError("--focal-px and --baseline-mm", "both must be positive", "Correct them")
        x, y = centre or ((size[0] - 1) / 2, (size[1] - 1) / 2)
        parts = rectified_parts(camera_matrix(focal_px, focal_px, x, y), baseline_mm)
        return cls("--focal-px and --baseline-mm", parts | {"size": np.array(size)})

    @property
    def kinds(self) -> list[bool]:
        """The frames that it can describe: True for raw, False for rectified."""
        raw = {"K1", "K2", "R", "T"} <= set(self.parts)
        rectified = {"P1", "P2"} <= set(self.parts) and min(
            self.parts[p][i, i] for p in ("P1", "P2") for i in (0, 1)
        ) > 0
        return [kind for kind, present in ((True, raw), (False, rectified)) if present]

    def with_size(self, size: Size) -> "Description":
        """With the image size that the files leave out."""
        return replace(self, parts=self.parts | {"size": np.array(size)})

    def fit(
        self,
        raw: bool,
        frame: Size,
        crop: Box | None = None,
        squeeze: tuple[int, int] = (1, 1),
        baseline_mm: float | None = None,
    ) -> Calibration:
        """For one eye's frames after cropping. A packed eye may be squeezed by these factors.

        The files may describe the cropped picture or the whole frame.
        """
        picture = frame if crop is None else crop[2:]
        stated = self.parts.get("size") if raw else self.parts.get("rectified_size", self.parts.get("size"))
        for shown in dict.fromkeys((picture, frame)):
            for x, y in dict.fromkeys(((1, 1), squeeze)):
                size = (shown[0] * x, shown[1] * y) if stated is None else (round(stated[0]), round(stated[1]))
                if self._is_centred(raw, size) if stated is None else same_shape(size, (shown[0] * x, shown[1] * y)):
                    calibration = (self._raw if raw else self._rectified)(size)
                    calibration = self._with_baseline(calibration, baseline_mm).resized(shown)
                    return calibration if crop is None or shown == picture else calibration.windowed(crop, picture)
        frames = f"{picture[0]}x{picture[1]}"
        if stated is None:
            x, y = self._centre(raw)
            cause = f"it states no size, and its principal point ({x:.0f}, {y:.0f}) is far from the middle of {frames}"
            raise InputError(
                self.origin, cause, "If the footage was resized, give the original size with --calibration-size WxH"
            )
        cause = f"it is for {stated[0]:.0f}x{stated[1]:.0f} frames, and {frames} has another aspect ratio"
        raise InputError(self.origin, cause, "Use this rig's own calibration, or --crop a padded picture")

    def _centre(self, raw: bool) -> Array:
        return np.mean([self.parts[name][:2, 2] for name in (("K1", "K2") if raw else ("P1", "P2"))], axis=0)

    def _is_centred(self, raw: bool, size: Size) -> bool:
        """Resizing moves the principal point off centre on both axes, in the same direction."""
        x, y = self._centre(raw) / size - 0.5
        return max(abs(x), abs(y)) < 0.16 and not (x * y > 0 and min(abs(x), abs(y)) > 0.07)

    def _with_baseline(self, calibration: Calibration, baseline_mm: float | None) -> Calibration:
        if baseline_mm is not None:
            rig = RectifiedRig.parse(calibration.rig.model_dump() | {"baseline_mm": baseline_mm}, "--baseline-mm")
            return calibration.model_copy(update={"rig": rig})
        if calibration.rig.baseline_mm < _SMALLEST_BASELINE_MM:
            cause = f"its baseline is {calibration.rig.baseline_mm:.4g} mm, so it is probably in other units"
            raise InputError(self.origin, cause, "Give the true baseline with --baseline-mm")
        return calibration

    def _left_first(self, left_is_right: bool) -> slice:
        if left_is_right:
            log.warning("%s: its first camera is on the right, so its two cameras are exchanged.", self.origin)
        return slice(None, None, -1 if left_is_right else 1)

    def _rectified(self, size: Size) -> Calibration:
        eyes = [(self.parts[name], -self.parts[name][0, 3] / self.parts[name][0, 0]) for name in ("P1", "P2")]
        (left, left_x), (right, right_x) = eyes[self._left_first(eyes[1][1] < eyes[0][1])]
        fields = {"baseline_mm": right_x - left_x, "disparity_offset_px": right[0, 2] - left[0, 2]}
        return Calibration(size=size, rig=RectifiedRig.parse(Pinhole.fields_of(left) | fields, self.origin))

    def _raw(self, size: Size) -> Calibration:
        parts = self.parts
        if abs(parts["T"][0]) <= max(np.abs(parts["T"][1:]).max(), 1e-9):
            raise InputError(self.origin, "its cameras are not side by side", "Calibrate a horizontal rig")
        eyes = [(parts[f"K{eye}"], parts.get(f"D{eye}", np.zeros(5))) for eye in (1, 2)]
        turns = cv2.stereoRectify(*eyes[0], *eyes[1], size, parts["R"], parts["T"].reshape(3, 1))[:2]
        cameras = [
            RawCamera(**Pinhole.fields_of(matrix), distortion=tuple(lens), rectified_from_raw=tuple(turn.ravel()))
            for (matrix, lens), turn in zip(eyes, turns, strict=True)
        ]
        left, right = cameras[self._left_first(parts["T"][0] > 0)]
        fields = Pinhole.fields_of(_covering(left, size)) | {"baseline_mm": float(np.linalg.norm(parts["T"]))}
        return Calibration(size=size, rig=RectifiedRig.parse(fields, self.origin), raw=(left, right))


def _covering(camera: RawCamera, size: Size) -> Array:
    """A rectified camera matrix that keeps all that a raw camera sees, short of halving its detail."""
    last = np.array(size) - 1.0
    rim = np.array([(x, y) for x in np.linspace(0, 1, 5) for y in np.linspace(0, 1, 5)]) * last
    rays = camera.rays(rim) @ camera.rotation.T
    plane = rays[:, :2] / rays[:, 2:]
    focal = np.array([camera.focal_px, camera.focal_y_px])
    reach = 0.7 * last / focal  # a lens model can fold over in the corners
    middle = plane[len(plane) // 2]
    low, high = np.fmax(plane.min(0), middle - reach), np.fmin(plane.max(0), middle + reach)
    focal = focal * (last / focal / np.maximum(high - low, 1e-6)).min()
    return camera_matrix(*focal, *(last / 2 - focal * (low + high) / 2))


def read_calibration(
    files: PathLike | Sequence[PathLike], size: Size | None = None, raw: bool | None = None
) -> Calibration:
    """A calibration for frames of `size`, by default the size that it states, and raw if it can be."""
    description = Description.read(files)
    raw = description.kinds[0] if raw is None else raw
    if size is None:
        stated = description.parts.get("size" if raw else "rectified_size", description.parts.get("size"))
        if stated is None:
            raise InputError(description.origin, "it states no image size", "Give the size of the frames")
        size = round(stated[0]), round(stated[1])
    return description.fit(raw, size) if raw in description.kinds else description.fit(not raw, size).rectified()
