"""Finding and erasing what a viewer drew on a fan: grid lines and text."""

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.sonar.patches import blur, mean_inside

_STROKE_WINDOW_PX = 5  # a median of this side erases strokes up to two pixels wide
_GRAIN_WINDOW_PX = 31
_STROKE_CONTRAST = 4.0  # times the mean grain nearby
_LEAST_STROKE_LEVELS = 16
_LINE_SHARE = 0.08  # of the image's height; the echoes of piles can be as thin as a drawn line, but are shorter
_LETTER_STROKE_PX = 7  # thicker than any
_LETTER_SHARE = 0.5  # of the lines' contrast; smoothed letters are fainter
_FILL_WINDOW_PX = 11
_STROKE_LENGTH_PX = 9  # speckle has single pixels that stand out as much, but no rows of them

_MARK_FINE_PX, _MARK_COARSE_PX = 0.6, 2.0
_MARK_POWER = 3.0  # times the median
_MARK_MARGIN_PX = 5
_CLIPPED_LEVEL = 235  # a pixel of a shrunk image that is this bright holds clipped ones


def without_drawing(image: Array) -> Array:
    """A fan without the thin lines and letters that a viewer drew on it. One that has none is returned as it is."""
    third = image.shape[1] // 3
    middle = image[:, third : image.shape[1] - third]  # which every grid crosses
    if not _has_lines(_strokes(middle)):
        return image
    # Smoothed lines have a faint fringe, so the pixels beside a stroke are filled in too.
    strokes = _strokes(image)
    drawn = cv2.dilate(strokes | _letters(image, strokes), np.ones((3, 3), np.uint8)) * (image > 0)
    clear = (image > 0).view(np.uint8) - drawn
    window = (_FILL_WINDOW_PX, _FILL_WINDOW_PX)
    sums = cv2.boxFilter(image * clear, cv2.CV_16U, window, normalize=False)
    counts = cv2.boxFilter(clear, cv2.CV_16U, window, normalize=False)
    # Deep inside a word nothing is clear, and zero would say that the fan has a hole.
    fill = cv2.divide(sums, counts, dtype=cv2.CV_8U)
    fill[counts == 0] = round(cv2.mean(image, clear)[0]) or 1
    return cv2.copyTo(fill, drawn, image.copy())


def _strokes(image: Array) -> Array:
    """1 on thin rows of pixels that are much lighter or darker than their surroundings, and else 0."""
    contrast = cv2.absdiff(image, cv2.medianBlur(image, _STROKE_WINDOW_PX))
    grain = cv2.blur(contrast, (_GRAIN_WINDOW_PX, _GRAIN_WINDOW_PX))
    limit = cv2.convertScaleAbs(grain, alpha=_STROKE_CONTRAST, beta=_LEAST_STROKE_LEVELS)
    thin = (contrast > limit).view(np.uint8)
    neighbours = cv2.boxFilter(thin, -1, (_STROKE_LENGTH_PX, _STROKE_LENGTH_PX), normalize=False)
    return thin * (neighbours >= _STROKE_LENGTH_PX - 1)


def _letters(image: Array, strokes: Array) -> Array:
    """1 on what is as light as the drawn lines and not much thicker. Letters are too dense to stand out as strokes."""
    rise = cv2.morphologyEx(image, cv2.MORPH_TOPHAT, np.ones((_LETTER_STROKE_PX, _LETTER_STROKE_PX), np.uint8))
    line_rise = np.median(rise[strokes > 0])
    usual_rise = cv2.mean(rise, image)[0]
    return (rise > max(_LETTER_SHARE * line_rise, _STROKE_CONTRAST * usual_rise)).view(np.uint8)


def _has_lines(strokes: Array) -> bool:
    """Whether long strokes add up to half the image's height."""
    least_px = len(strokes) / 2
    if cv2.countNonZero(strokes) < least_px:
        return False
    boxes = cv2.connectedComponentsWithStats(strokes)[2][1:]
    lengths = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT])
    return bool(lengths[lengths > _LINE_SHARE * len(strokes)].sum() >= least_px)


def conspicuous(image: Array, scene: Array) -> Array:
    """1 on and around whatever stands out sharply from a fan's usual grain, be it an echo or a mark, and else 0.

    The fan is given as it was shown, and as its scene. A heavy grid stands out in the first, but raises its usual
    grain so far that the text beside the grid stands out only in the second.
    """
    inside = image > 0
    # Where the echo is clipped the gain had no effect, so taking it out has drawn stripes there.
    stands_out = image >= _CLIPPED_LEVEL
    for values in (image.astype(np.float32), scene):
        band = mean_inside(values, image, _MARK_FINE_PX) - mean_inside(values, image, _MARK_COARSE_PX)
        power = blur(np.square(band) * inside, _MARK_COARSE_PX)
        if inside.any():
            stands_out |= power > _MARK_POWER * np.median(power[inside])
    return cv2.dilate(stands_out.view(np.uint8), np.ones((_MARK_MARGIN_PX, _MARK_MARGIN_PX)))
