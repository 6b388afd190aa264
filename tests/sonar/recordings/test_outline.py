import cv2
import numpy as np
import pytest

from fathomer.io.images import as_image
from fathomer.sonar.recordings.outline import find_outline
from tests.sonar.recordings.samples import as_jpeg, drawn_fan


@pytest.mark.parametrize("half_angle", [7, 15, 30, 45, 65, 85, 90])
def test_the_apex_radius_and_opening_are_found(half_angle):
    outline = find_outline(drawn_fan(half_angle=half_angle))
    assert (*outline.apex_px, outline.far_px) == pytest.approx((170, 160, 150), abs=4 if half_angle < 30 else 1.5)
    assert np.degrees([outline.direction_rad, outline.opening_rad]) == pytest.approx([0, 2 * half_angle], abs=1)


def test_an_apex_beyond_the_image_and_corners_that_it_cuts_off():
    outline = find_outline(drawn_fan()[:140, 60:280])
    assert (*outline.apex_px, outline.far_px) == pytest.approx((110, 160, 150), abs=2)


@pytest.mark.parametrize("surround", [0, 255])
def test_the_halo_of_compression_is_not_part_of_the_fan(surround):
    outline = find_outline(as_jpeg(drawn_fan(surround=surround)))
    assert (*outline.apex_px, outline.far_px) == pytest.approx((170, 160, 150), abs=2.5)


def test_other_shapes_are_no_fans():
    blank = np.zeros((200, 300), np.uint8)
    shapes = [
        cv2.circle(blank.copy(), (150, 100), 80, 90, cv2.FILLED),
        cv2.rectangle(blank.copy(), (30, 30), (250, 150), 90, cv2.FILLED),
        cv2.fillPoly(blank.copy(), [np.array([(150, 190), (20, 20), (280, 20)])], 90),
        cv2.ellipse(blank.copy(), (150, 190), (140, 180), 0, 180, 360, 90, cv2.FILLED),
        blank,
    ]
    assert [find_outline(shape) for shape in shapes] == [None] * len(shapes)


@pytest.mark.parametrize(
    ("name", "apex", "radius", "opening"),
    [
        ("harbour/frames/500.png", (776, 855), 848, 130),
        ("apex-at-top/img_000018.jpg", (511.5, 7), 398, 130),
        ("watertank/Images/marine-debris-aris3k-1000.png", (159.5, 603), 579, 30),
    ],
)
def test_real_fans(real, name, apex, radius, opening):
    outline = find_outline(as_image(real / "sonar" / name, grey=True))
    assert (*outline.apex_px, outline.far_px) == pytest.approx((*apex, radius), abs=4)
    assert np.degrees(outline.opening_rad) == pytest.approx(opening, abs=1)


def test_a_viewers_grid_and_labels_do_not_move_the_outline():
    image = drawn_fan()
    for radius in (50, 100, 150):
        cv2.circle(image, (170, 160), radius, 255, thickness=2)
    cv2.line(image, (170, 160), (170, 0), 255, thickness=2)
    cv2.putText(image, "15 m", (5, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
    outline = find_outline(image)
    assert (*outline.apex_px, outline.far_px) == pytest.approx((170, 160, 150), abs=3)  # the outer ring adds its width
