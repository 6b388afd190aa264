"""Search, registration and mosaics, on the simulated seabed."""

import csv

import numpy as np
import pytest

import fathomer
from fathomer import InputError
from fathomer.io.images import resize, write_image
from fathomer.sonar import find, open_recording
from fathomer.sonar.data.simulation import Seabed, loop_poses
from fathomer.sonar.patches import cut
from fathomer.sonar.search.find import Query


@pytest.fixture(scope="module")
def seabed():
    return Seabed(2)


def world(pose, starboard, ahead):
    return complex(pose.x_m, pose.y_m) + complex(starboard, ahead) * np.exp(-1j * pose.heading_rad)


def test_find_puts_an_object_at_its_place_in_metres_at_any_query_scale(survey, seabed, tmp_path):
    recording, poses = open_recording(survey), loop_poses(80)
    fan = recording.frame(3)
    box = min(seabed.boxes(poses[3], fan), key=lambda b: abs(b["top-left-x"] - 260) + abs(b["top-left-y"] - 200))
    x, y = box["top-left-x"] + 25, box["top-left-y"] + 25
    place = world(poses[3], *fan.position(x, y))
    by_box = find(3, survey, tmp_path, box=(x - 25, y - 25, 50, 50), top=20)
    enlarged = find(resize(cut(fan.image, x, y), (160, 160)), recording, width_m=96 * 0.03, top=20)
    for result in (by_box, enlarged):
        assert result.found and result.frames == 8 and len(result.hits) == 20
        assert all(abs(world(poses[hit.frame], hit.starboard_m, hit.ahead_m) - place) < 0.3 for hit in result.hits[:3])
    with (tmp_path / "hits.csv").open() as file:
        assert float(next(csv.DictReader(file))["probability"]) == pytest.approx(by_box.hits[0].probability)
    assert (tmp_path / "contact-sheet.png").exists()


def test_find_can_say_not_found_and_unfamiliar(survey, seabed, tmp_path, pair_model):
    fan = open_recording(survey).frame(0)
    box = seabed.boxes(loop_poses(80)[0], fan)[1]
    query = cut(fan.image, box["top-left-x"] + 25, box["top-left-y"] + 25)
    write_image(tmp_path / "0.png", np.random.default_rng(0).integers(1, 256, (200, 200), np.uint8))
    result = find(query, tmp_path)
    assert not result.found and result.unfamiliar and result.hits[0].starboard_m is None
    assert len(find(query, tmp_path, matcher=fathomer.load_matcher(pair_model), top=3).hits) == 3
    with pytest.raises(InputError, match="blank"):
        find(query * 0, tmp_path)


def test_a_black_shadow_counts_in_the_query_as_it_does_in_the_frame(survey, tmp_path):
    image = open_recording(survey).frame(0).image.copy()
    image[170:200, 275:305] = 0
    write_image(tmp_path / "0.png", image)
    box = (242, 152, 96, 96)
    assert find(tmp_path / "0.png", tmp_path, box=box).hits == find(0, tmp_path, box=box).hits


def test_resizing_a_query_does_not_darken_the_rim(survey):
    image = np.triu(np.random.default_rng(0).integers(200, 220, (150, 150), np.uint8))
    patch = Query.of(image, None, None, open_recording(survey)).patch
    assert patch[patch > 0].min() >= 195 and 0.45 < np.mean(patch == 0) < 0.55
