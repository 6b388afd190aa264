"""Depth from both eyes, ready to predict."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fathomer.core.arrays import Array, PathLike, Size, size_of
from fathomer.core.concurrency import cores, prefetched, threaded_map
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.data.source import clip_of_pair
from fathomer.depth.geometry.rectification import rectify
from fathomer.depth.image_ops import OPENCV
from fathomer.depth.inference.options import StereoOptions
from fathomer.depth.inference.result import Prediction
from fathomer.depth.inference.rules import Estimate, picture_maps
from fathomer.depth.inference.sources import is_stored
from fathomer.depth.inference.steadying import Steadier
from fathomer.depth.inference.two_eyes.pair_checks import HOPELESS_DOUBT, Evidence, ProvenRig, RawFrameWatch, proven
from fathomer.depth.inference.two_eyes.sources import Footage, live_pairs
from fathomer.depth.inference.user_mask import unwanted_pixels
from fathomer.depth.masks import outside_picture
from fathomer.depth.two_eyes.matcher import match_eyes, working_size
from fathomer.depth.two_eyes.resizing import enlarge
from fathomer.depth.two_eyes.settings import StereoSettings
from fathomer.io.files import existing
from fathomer.io.images import as_images, image_pixels
from fathomer.runtime.bundled import BUNDLED_STEREO, model_path
from fathomer.runtime.model_folder import ModelFolder

_RECTIFYING_ROOM = 1.5  # rectifying blurs a little, so it is done at this many times the working size or more
_MOST_RIGS = 4  # that are remembered, each with one pair
_MOST_WORKERS = 4  # each holds a few frames of full size


@dataclass(frozen=True)
class _Matched:
    """A pair whose disparity has been found, at the working size."""

    pair: Pair
    clip: Clip
    rectified_left: Array
    estimate: Estimate
    hidden: Array  # where no depth is given
    evidence: Evidence

    def watched(self, watch: RawFrameWatch) -> "_Matched":
        """As the next pair of a stream."""
        return replace(self, evidence=watch.judged(self.pair, self.clip, self.evidence))


class StereoModel:
    """Turns both eyes' frames into depth. The `options` of its methods are `StereoOptions`.

    >>> from fathomer.depth import simulate_stereo
    >>> footage = simulate_stereo("footage", 1, 2, (240, 192))
    >>> left, right = footage / "left/00000.png", footage / "right/00000.png"
    >>> result = load_stereo().predict(left, right, focal_px=216, baseline_mm=5)
    >>> bool(np.nanmedian(np.abs(result.depth - np.load(footage / "depth/00000.npy"))) < 1)
    True
    >>> [result.name for result in load_stereo().stream(footage)]
    ['00000', '00001']
    """

    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder
        self.settings = StereoSettings.parse(folder.manifest.config, folder.path)
        self._rigs: dict[str, ProvenRig] = {}  # by the size and the options of the pair that proved each

    def predict(self, left: PathLike | Array, right: PathLike | Array, **options: Any) -> Prediction:
        """Predict on two paths or RGB arrays, raw or rectified. Without a calibration the result is disparity.

        Eyes that are swapped, identical or not rectified are refused.
        """
        reading = StereoOptions.of(options)
        left_image, right_image = as_images([left, right])
        images = Pair(0, left_image, right_image, "frame")
        key = _rig_key(images, reading)
        rig = self._rigs.get(key)
        matched = self._match_images(images, None if rig is None else rig.clip, reading)
        rig = proven(matched.pair, matched.clip, matched.evidence, rig)
        latest_others = [item for item in self._rigs.items() if item[0] != key][1 - _MOST_RIGS :]
        self._rigs = dict(latest_others) | {key: rig}
        return _prediction(matched, Steadier(0))

    def stream(
        self, footage: PathLike | int | Iterable[Any], steady: float = 0.0, **options: Any
    ) -> Iterator[Prediction]:
        """Predict on stored footage, a camera's number, or any iterable of pairs or packed arrays, in constant memory.

        `steady`, from 0 to below 1, damps flicker. A pair that cannot be matched is flagged `unfamiliar`.
        """
        reading, steadier = StereoOptions.of(options), Steadier(steady)
        if is_stored(footage):
            return self.stream_footage(Footage.open(footage, reading), steadier, reading.mask)
        mask = None if reading.mask is None else image_pixels(reading.mask)
        each_pair = reading.updated(frames=None, packing=None, mask=mask)
        return self._stream_live(live_pairs(footage, reading), steadier, each_pair)

    def stream_footage(self, footage: Footage, steadier: Steadier, mask: Any = None) -> Iterator[Prediction]:
        """Predict on footage that has been opened already. Decoding and matching run ahead, on other threads."""
        for clip in footage.clips:
            match = partial(self._match, clip=clip, unwanted=unwanted_pixels(mask, clip.capture))
            pairs, watch = prefetched(footage.pairs(clip)), RawFrameWatch()
            for matched in threaded_map(match, pairs, workers=min(cores(), _MOST_WORKERS)):
                yield _prediction(matched.watched(watch), steadier)

    def predict_pair(self, pair: Pair, clip: Clip, mask: Any = None) -> Prediction:
        """Predict on one of a checked clip's pairs."""
        return _prediction(self._match(pair, clip, unwanted_pixels(mask, clip.capture)), Steadier(0))

    def _stream_live(self, pairs: Iterable[Pair], steadier: Steadier, reading: StereoOptions) -> Iterator[Prediction]:
        """The first pair that shows anything must be sound. After it, one bad pair must not end the stream."""
        clip: Clip | None = None
        watch = RawFrameWatch()
        for images in pairs:
            if clip is not None and clip.capture.eye_size != size_of(images.left):
                clip = None
            matched = self._match_images(images, clip, reading)
            if clip is None and not outside_picture(matched.pair.left).all():
                clip = proven(matched.pair, matched.clip, matched.evidence).clip
            yield _prediction(matched.watched(watch), steadier)

    def _match_images(self, images: Pair, known: Clip | None, reading: StereoOptions) -> _Matched:
        """Match two whole images. Unless a clip of such images is `known`, their calibration is read and fitted."""
        clip = known or clip_of_pair(images.left, images.right, reading)
        left, right = (images.right, images.left) if reading.swap_eyes else (images.left, images.right)
        pair = images._replace(left=clip.capture.picture(left), right=clip.capture.picture(right))
        return self._match(pair, clip, unwanted_pixels(reading.mask, clip.capture))

    def _match(self, pair: Pair, clip: Clip, unwanted: Array | None) -> _Matched:
        size = self._rectified_size(clip.size) if clip.is_raw else clip.size
        left, right = clip.rectified(pair, size)
        hidden = outside_picture(clip.blanked(pair)[0])
        usable = None
        if clip.overlays[0] is not None:
            marks = clip.overlays[0] > 0
            hidden |= marks
            usable = rectify(OPENCV.repeat(~marks, size).view(np.uint8), clip.calibration) > 0
        if unwanted is not None:  # it is still matched, since a small region is matched badly without its surroundings
            hidden |= unwanted
        match = match_eyes(left, right, self.settings, usable)
        zoom = clip.size[0] / size[0]
        estimate = Estimate(match.disparity * zoom, match.deviation * zoom)
        return _Matched(pair, clip, left, estimate, hidden, Evidence.of(match, left, clip))

    def _rectified_size(self, size: Size) -> Size:
        """A raw frame's size, halved as often as matching allows. Other reductions would alias a dark frame's noise."""
        width, height = size
        working_width, _ = working_size(size, self.settings)
        while width // 2 >= _RECTIFYING_ROOM * working_width:
            width, height = width // 2, height // 2
        return width, height


def _prediction(matched: _Matched, steadier: Steadier) -> Prediction:
    pair, calibration = matched.pair, matched.clip.calibration
    steadied = steadier(matched.rectified_left, matched.estimate.disparity)
    disparity = enlarge(steadied, size_of(matched.rectified_left))
    doubt = matched.evidence.doubt
    hidden = np.ones_like(matched.hidden) if doubt > HOPELESS_DOUBT else matched.hidden
    maps = picture_maps(matched.estimate._replace(disparity=disparity), hidden, calibration)
    camera = None if calibration is None else calibration.camera
    return Prediction(pair.left, *maps, doubt, camera, pair.name, pair.time_s, eyes=2)


def _rig_key(images: Pair, reading: StereoOptions) -> str:
    """Text that changes when a pair's rig has to be worked out again, as it does when a calibration is edited."""
    named = reading.calibration if isinstance(reading.calibration, list | tuple) else [reading.calibration]
    paths = [existing(one) for one in named if isinstance(one, str | os.PathLike)]
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    versions = [(file.absolute(), file.stat().st_mtime_ns) for file in files]
    return repr((images.left.shape, images.right.shape, reading.updated(mask=None).given(), versions))


def load_stereo(path: PathLike = BUNDLED_STEREO) -> StereoModel:
    """Open the two-eye model that comes with Fathomer, or one from a folder. It needs no training."""
    return StereoModel(ModelFolder.open(model_path(path), "stereo"))
