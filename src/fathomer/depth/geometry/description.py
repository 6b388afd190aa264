"""A rig as the user or its files describe it, and fitting that to the frames at hand."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fathomer.core.arrays import Array, PathLike, Size
from fathomer.core.errors import InputError
from fathomer.depth.geometry.cameras import Box, Pinhole, StereoCameras
from fathomer.depth.geometry.formats.assembly import Reading
from fathomer.depth.geometry.formats.finding import named_files
from fathomer.depth.geometry.formats.reader import CalibrationFiles, read_rig
from fathomer.depth.geometry.lenses import LensModel
from fathomer.depth.geometry.plausibility import require_plausible_baseline, require_plausible_view
from fathomer.depth.geometry.rig import Calibration, same_shape

# How far a principal point lies from the middle, as a share of the frame, before the frames count as resized.
_FURTHEST_OFF_CENTRE = 0.16
_FURTHEST_OFF_CENTRE_ON_BOTH_AXES = 0.07

_IF_CROPPED = "If it was cropped, give its place in the calibrated frames with --calibration-crop X,Y,W,H"


@dataclass(frozen=True)
class Description:
    """The readings of one rig's calibration, the likeliest first. Each method narrows or adjusts them."""

    origin: str
    readings: Sequence[Reading]

    @classmethod
    def of_files(cls, files: CalibrationFiles, baseline_mm: float | None = None) -> "Description":
        """From what a rig's files hold. `baseline_mm` overrides theirs."""
        origin = ", ".join(map(str, files))
        _check_given_baseline(baseline_mm)
        return cls(origin, read_rig(files, origin, baseline_mm))

    @classmethod
    def of_calibration(cls, calibration: Calibration, baseline_mm: float | None = None) -> "Description":
        """From an object, which is then checked and fitted just as a file is."""
        origin = "the Calibration object"
        _check_given_baseline(baseline_mm)
        cameras = replace(calibration.cameras, baseline_mm=baseline_mm or calibration.rig.baseline_mm)
        require_plausible_baseline(cameras.baseline_mm, origin, "Give the baseline in millimetres")
        return cls(origin, [Reading(cameras, calibration.size)])

    @classmethod
    def of_rig(cls, focal_px: float, baseline_mm: float, size: Size, pixel_aspect: float = 1.0) -> "Description":
        """A rectified rig with its principal point in the middle. `pixel_aspect` is a pixel's width over its height."""
        _check_given_baseline(baseline_mm)
        camera = Pinhole(
            focal_px=focal_px,
            focal_y_px=focal_px * pixel_aspect,
            centre_x_px=(size[0] - 1) / 2,
            centre_y_px=(size[1] - 1) / 2,
        )
        return cls("--focal-px", [Reading(StereoCameras(camera, camera, baseline_mm), size)])

    def _with(self, readings: Iterable[Reading]) -> "Description":
        return Description(self.origin, list(readings))

    def for_left_folder(self, name: str) -> "Description":
        """Of a rig with several pairs of cameras, the pair whose left frames lie in this folder, or else the first."""
        folders = [reading.left_folder for reading in self.readings]
        wanted = name.lower().replace("_", "")
        chosen = wanted if wanted in folders else folders[0]
        return self._with(reading for reading in self.readings if reading.left_folder == chosen)

    def of_kind(self, raw: bool | None) -> "Description":
        """The readings of raw frames, or of rectified ones. None keeps both."""
        readings = [reading for reading in self.readings if raw is None or reading.is_raw == raw]
        if readings:
            return self._with(readings)
        if raw:
            raise InputError(self.origin, "it describes rectified frames only", "Give the raw cameras' calibration")
        raise only_raw_cameras(self.origin)

    def with_lens(self, lens: LensModel | None) -> "Description":
        """With the lens model that the files leave open."""
        if lens is None:
            return self
        readings = [replace(one, lens_is_open=False) for one in self.readings if one.lens_model in (lens, None)]
        if not any(reading.is_raw for reading in readings):
            raise InputError(self.origin, f"it describes no raw cameras of the {lens} lens model", "Leave --lens out")
        return self._with(readings)

    def with_size(self, size: Size | None) -> "Description":
        """With the size of the calibrated frames, which picks among the files' sizes, or else replaces theirs."""
        if size is None:
            return self
        of_that_size = [reading for reading in self.readings if reading.size == size]
        if not of_that_size:
            self._require_one_size(self.readings)
        return self._with(of_that_size or [replace(reading, size=size) for reading in self.readings])

    def cropped(self, box: Box | None) -> "Description":
        """For frames that show this box of the calibrated ones."""
        if box is None:
            return self
        self._require_one_size(self.readings)
        left, top, width, height = box
        readings = [
            replace(reading, cameras=reading.cameras.windowed(box, (width, height)), size=(width, height))
            for reading in self.readings
            if reading.size is None or (left + width <= reading.size[0] and top + height <= reading.size[1])
        ]
        if not readings:
            cause = f"--calibration-crop reaches outside its {_text(self.readings[0].size)} frames"
            raise InputError(self.origin, cause, "Give X,Y,W,H in the pixels of the frames that were calibrated")
        return self._with(readings)

    def fitted(self, frame: Size, crop: Box | None = None, squeeze: tuple[int, int] = (1, 1)) -> "Description":
        """For the pictures of one eye: its frames of this size, after a crop.

        The files may describe the cropped picture or the whole frame, and an eye that shares a frame with the other
        may have been squeezed by these factors.
        """
        exact = [reading for reading in self.readings if reading.size == frame]
        kinds_with_exact_size = {reading.is_raw for reading in exact}
        tried = [one for one in self.readings if one.size == frame or one.is_raw not in kinds_with_exact_size]
        fits = [(reading, self._fit(reading, frame, crop, squeeze)) for reading in tried]
        self._require_one_size([reading for reading, fit in fits if fit is not None])
        fitted = [fit for _, fit in fits if fit is not None]
        if not fitted:
            raise self._misfit(tried[0], frame if crop is None else crop[2:])
        return self._with(fitted)

    def _fit(self, reading: Reading, frame: Size, crop: Box | None, squeeze: tuple[int, int]) -> Reading | None:
        require_plausible_view(reading.cameras, reading.size or frame, self.origin)
        picture = frame if crop is None else crop[2:]
        for shown in (picture, frame):
            for unsqueezed in (shown, (shown[0] * squeeze[0], shown[1] * squeeze[1])):
                calibrated = reading.size or unsqueezed
                if same_shape(calibrated, unsqueezed) and (reading.size or _is_centred(reading.cameras, calibrated)):
                    cameras = reading.cameras.windowed((0, 0, *calibrated), shown)
                    if crop is not None and shown != picture:
                        cameras = cameras.windowed(crop, picture)
                    scaled_from = None if calibrated == unsqueezed else calibrated
                    return replace(reading, cameras=cameras, size=picture, scaled_from=scaled_from)
        return None

    def _misfit(self, reading: Reading, picture: Size) -> InputError:
        if reading.size is not None:
            cause = f"it is for {_text(reading.size)} frames, and {_text(picture)} has another aspect ratio"
            return InputError(self.origin, cause, f"If the footage is padded, --crop it. {_IF_CROPPED}")
        x, y = _principal_point(reading.cameras)
        cause = (
            f"it states no size, and its principal point ({x:.0f}, {y:.0f}) is far from the middle of {_text(picture)}"
        )
        remedy = f"If the footage was resized, give the original size with --calibration-size WxH. {_IF_CROPPED}"
        return InputError(self.origin, cause, remedy)

    def _require_one_size(self, readings: Sequence[Reading]) -> None:
        """A camera's video modes can share a shape and still see different parts of its sensor."""
        for raw in (True, False):
            sizes = list(dict.fromkeys(_text(reading.size) for reading in readings if reading.is_raw == raw))
            if len(sizes) > 1:
                cause = f"it describes frames of several sizes ({', '.join(sizes)})"
                raise InputError(self.origin, cause, "Say which were recorded with --calibration-size WxH")

    def stated_size(self) -> Size:
        """The size of the frames that the likeliest reading is for."""
        self._require_one_size(self.readings)
        size = self.readings[0].size
        if size is None:
            remedy = "Pass size=(width, height), or pass the file itself as calibration= to fit it to the footage"
            raise InputError(self.origin, "it states no image size", remedy)
        return size

    def settle(self, reading: Reading) -> Calibration:
        """One of the fitted readings as a calibration, unless its lens model is still a guess."""
        if reading.lens_is_open:
            cause = (
                "its four distortion coefficients can belong to either of OpenCV's lens models, and nothing says which"
            )
            remedy = "Pass --lens fisheye if they come from cv2.fisheye, or --lens standard if they are k1, k2, p1, p2"
            raise InputError(self.origin, cause, remedy)
        reading.cameras.announce_exchange(self.origin)
        return calibration_of(reading)


def calibration_of(reading: Reading) -> Calibration:
    """A fitted reading's calibration."""
    assert reading.size is not None
    return Calibration.of(reading.cameras, reading.size)


def only_raw_cameras(origin: object) -> InputError:
    """The error for frames that are said to be rectified, when only the raw cameras are known."""
    cause = "it describes raw cameras only, and every tool rectifies those to a focal length of its own"
    return InputError(origin, cause, "Give the rectified frames' own calibration (P1 and P2), or use the raw frames")


def read_calibration(
    files: PathLike | Sequence[PathLike],
    size: Size | None = None,
    raw: bool | None = None,
    baseline_mm: float | None = None,
    lens: LensModel | None = None,
) -> Calibration:
    """A rig from one file, from several that describe it together, or from a folder of them.

    size: the frames' width and height. By default it is the size that the files state.
    raw: of files that describe both raw and rectified frames, which are meant. By default the raw ones are.
    baseline_mm: the true baseline, for files in an unknown unit.
    lens: "standard" or "fisheye", for four distortion coefficients whose model the files do not name.

    >>> from pathlib import Path
    >>> _ = Path("rig.yaml").write_text("{fx: 600, fy: 600, cx: 320, cy: 240, size: [640, 480], baseline_m: 0.005}")
    >>> read_calibration("rig.yaml").describe()
    'rectified 640x480, focal 600.0 px, baseline 5.000 mm'
    >>> read_calibration("rig.yaml", size=(320, 240)).rig.focal_px
    300.0
    """
    description = Description.of_files(named_files(files), baseline_mm)
    description = description.for_left_folder("").of_kind(raw).with_lens(lens)
    width, height = size or description.stated_size()
    fitted = description.fitted((width, height))
    return fitted.settle(fitted.readings[0])


def _check_given_baseline(baseline_mm: float | None) -> None:
    if baseline_mm is not None:
        require_plausible_baseline(baseline_mm, "--baseline-mm", "Give the baseline in millimetres")


def _text(size: Size | None) -> str:
    return "unknown" if size is None else f"{size[0]}x{size[1]}"


def _principal_point(cameras: StereoCameras) -> Array:
    return (cameras.left.matrix[:2, 2] + cameras.right.matrix[:2, 2]) / 2


def _is_centred(cameras: StereoCameras, size: Size) -> bool:
    """Resizing the frames moves the principal point off centre on both axes, in the same direction."""
    offsets = _principal_point(cameras) / size - 0.5
    looks_resized = offsets.prod() > 0 and np.abs(offsets).min() > _FURTHEST_OFF_CENTRE_ON_BOTH_AXES
    return bool(np.abs(offsets).max() < _FURTHEST_OFF_CENTRE and not looks_resized)
