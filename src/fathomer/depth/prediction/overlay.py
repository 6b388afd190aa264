"""Remembering the marks burned into the training footage, and finding them again in new frames."""

import base64
from functools import lru_cache

import cv2
import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.core.images import encode_image, resize
from fathomer.depth.details import Overlay
from fathomer.depth.footage.clip import Clip


def stored_overlay(clip: Clip) -> Overlay | None:
    """The left eye's overlay. Only the marks are kept, and none of the scene around them."""
    if clip.overlays[0] is None:
        return None
    marks = cv2.copyTo(clip.samples[0][1], cv2.erode(clip.overlays[0], np.ones((5, 5), np.uint8)))
    mask, picture = (base64.b64encode(encode_image(image)).decode() for image in (clip.overlays[0], marks))
    return Overlay(mask=mask, picture=picture)


@lru_cache(maxsize=4)
def _decoded(overlay: Overlay) -> tuple[Array, Array, Array]:
    mask, picture = (
        cv2.imdecode(np.frombuffer(base64.b64decode(text), np.uint8), cv2.IMREAD_UNCHANGED)
        for text in (overlay.mask, overlay.picture)
    )
    return mask, picture[..., ::-1].copy(), picture.any(axis=2).view(np.uint8)


def overlay_mask(overlay: Overlay | None, picture: Array) -> Array | None:
    """The overlay's mask, if this picture carries it."""
    if overlay is None:
        return None
    mask, marks, marked = _decoded(overlay)
    difference = cv2.mean(cv2.absdiff(resize(picture, size_of(marks)), marks), marked)
    return mask if max(difference) < 45 else None
