"""Search, on the simulated seabed."""

import csv
import signal
from dataclasses import replace

import numpy as np
import pytest

import fathomer
from fathomer import InputError
from fathomer.io.images import resize, write_image
from fathomer.sonar import Fan, Odometry, find, open_recording
from fathomer.sonar.data.simulation.recordings import Seabed, loop_poses
from fathomer.sonar.mapping.poses import position_of
from fathomer.sonar.mapping.sequence import FrameRecord
from fathomer.sonar.patches import cut
from fathomer.sonar.search.candidates import CandidateFinder
from fathomer.sonar.search.following import Follower
from fathomer.sonar.search.query import Example, Query

POSES = loop_poses(80)


def on_seabed(frame, starboard, ahead):
    pose = POSES[frame]
    return complex(pose.x_m, pose.y_m) + complex(starboard, ahead) * np.exp(-1j * pose.heading_rad)


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def arriving(fans):
    return ((FrameRecord.of(index, str(index), fan), fan) for index, fan in enumerate(fans))


def folder_of(folder, images):
    folder.mkdir()
    for number, image in enumerate(images):
        write_image(folder / f"{number}.png", np.ascontiguousarray(image))
    return folder


@pytest.fixture(scope="module")
def fans(survey):
    return list(open_recording(survey))


@pytest.fixture(scope="module")
def wanted(fans):
    """An object in the middle of frame 3: its pixel, its box and its place."""
    boxes = Seabed(2).boxes(POSES[3], fans[3])
    box = min(boxes, key=lambda one: abs(one["top-left-x"] - 260) + abs(one["top-left-y"] - 200))
    x, y = box["top-left-x"] + 25, box["top-left-y"] + 25
    return {"pixel": (x, y), "box": (x - 25, y - 25, 50, 50), "place": on_seabed(3, *fans[3].position(x, y))}


@pytest.fixture(scope="module")
def searched(survey, wanted, tmp_path_factory):
    out = tmp_path_factory.mktemp("found")
    return find(3, survey, out, box=wanted["box"], top=20, navigation=survey / "poses.csv"), out


def test_one_object_is_one_target_at_its_place_on_the_map(searched, wanted, fans):
    search, out = searched
    target, *others = search.targets
    assert search.found and search.frames == 8 and len(search.hits) == 20
    assert target.is_query and target.views >= 6 and target.first_frame == 0
    assert abs(complex(target.east_m, target.north_m) - wanted["place"]) < 0.3
    assert all(abs(complex(other.east_m, other.north_m) - wanted["place"]) > 1 for other in others)
    starboard, ahead = fans[3].position(*wanted["pixel"])
    assert target.range_m == pytest.approx(np.hypot(starboard, ahead), abs=0.2) and 0.3 < target.size_m < 2.2
    assert target.bearing_deg == pytest.approx(np.degrees(np.arctan2(starboard, ahead)), abs=2)
    for hit in search.hits[: target.views]:
        assert hit.target == 1 and abs(on_seabed(hit.frame, hit.starboard_m, hit.ahead_m) - wanted["place"]) < 0.3
    assert float(rows_of(out / "hits.csv")[0]["probability"]) == pytest.approx(search.hits[0].probability)
    assert [int(row["target"]) for row in rows_of(out / "targets.csv")] == list(range(1, len(search.targets) + 1))


@pytest.mark.parametrize(("side", "width_m"), [(160, 96 * 0.03), (122, None), (76, None)])
def test_a_patch_is_found_at_its_stated_scale_or_a_nearby_one(survey, fans, wanted, side, width_m):
    """Without a width, the patch shows the object as large as it is in a window of `side` pixels."""
    patch = resize(cut(fans[3].image, *wanted["pixel"], 96 if width_m else side), (side if width_m else 96,) * 2)
    search = find(patch, survey, width_m=width_m, frames="1:3")
    best = search.hits[0]
    assert search.found and abs(on_seabed(best.frame, best.starboard_m, best.ahead_m) - wanted["place"]) < 0.3


def test_the_odometry_follows_an_object_through_a_frame_that_hides_it(fans, wanted, tmp_path):
    offset = (wanted["place"] - on_seabed(2, 0, 0)) * np.exp(1j * POSES[2].heading_rad) / fans[2].unit_per_px
    x, y = round(fans[2].apex_px[0] + offset.real), round(fans[2].apex_px[1] - offset.imag)
    images = [fan.image.copy() for fan in fans[:4]]
    images[2][y - 50 : y + 50, x - 50 : x + 50] = 70
    search = find(3, folder_of(tmp_path / "dive", images), box=wanted["box"])
    hidden = next(hit for hit in search.hits if hit.frame == 2)
    assert hidden.target == 1 and hidden.probability > 0.5 and np.hypot(hidden.x_px - x, hidden.y_px - y) < 8
    assert hidden.starboard_m is None and search.targets[0].range_m is None


def test_navigation_joins_sightings_that_the_odometry_cannot(survey, wanted, monkeypatch):
    update = Odometry.update
    monkeypatch.setattr(Odometry, "update", lambda self, fan: update(self, replace(fan, image=np.sign(fan.image))))
    alone = find(3, survey, box=wanted["box"], frames="2:5")
    navigated = find(3, survey, box=wanted["box"], frames="2:5", navigation=survey / "poses.csv")
    assert (alone.targets[0].views, navigated.targets[0].views) == (1, 3)


def test_the_querys_own_place_is_not_a_find(fans, wanted, tmp_path):
    x, y = wanted["pixel"]
    only_it = cut(fans[3].image, x, y, 110)
    only_it[70:80, 20:30] = 0  # a black shadow, which must count in a query's file as it does in the frame
    folder = folder_of(tmp_path / "dive", [only_it])
    by_number, by_file = (find(picture, folder, box=(7, 7, 96, 96), layout="fan") for picture in (0, folder / "0.png"))
    assert by_number.hits == by_file.hits and by_number.hits[0].probability > 0.9
    assert not by_number.found and not by_file.found and "apart from the query's own place" in by_file.verdict


def test_nothing_is_found_in_speckle_or_with_it(fans, wanted, tmp_path, pair_model):
    speckle = np.random.default_rng(0).integers(1, 256, (3, 200, 200), np.uint8)
    recording = open_recording(folder_of(tmp_path / "noise", speckle[:2]), layout="fan")
    patch = cut(fans[3].image, *wanted["pixel"])
    for query in (patch, speckle[2, :96, :96]):
        search = find(query, recording)
        assert not search.found and search.unfamiliar and search.hits[0].probability < 0.05
    assert len(find(patch, recording, matcher=fathomer.load_matcher(pair_model), top=3).hits) == 3
    with pytest.raises(InputError, match="blank"):
        find(patch * 0, recording)


def test_a_second_example_finds_what_the_first_does_not(survey, wanted, cli, tmp_path):
    write_image(tmp_path / "other.png", np.tri(96, dtype=np.uint8) * 150 + 40)
    arguments = ["sonar", "find", tmp_path / "other.png", survey, "--frames", "1:3", "--out", "found", "--json"]
    assert not cli(*arguments).json["found"]
    both = cli(*arguments, "--also", "3:{},{},{},{}".format(*wanted["box"])).json
    best = both["hits"][0]
    assert both["found"] and abs(on_seabed(best["frame"], best["starboard_m"], best["ahead_m"]) - wanted["place"]) < 0.3


def test_boxes_and_hits_are_in_the_pixels_of_frames_drawn_downward(fans, wanted, tmp_path):
    height, width = fans[3].image.shape
    x, y = width - 1 - wanted["pixel"][0], height - 1 - wanted["pixel"][1]
    folder = folder_of(tmp_path / "dive", [fan.image[::-1, ::-1] for fan in fans[2:4]])
    for query in ((1, (x - 25, y - 25, 50, 50)), cut(fans[3].image[::-1, ::-1], x, y)):
        best = find(query, folder).hits[0]
        assert best.frame == 1 and np.hypot(best.x_px - x, best.y_px - y) < 5


def test_ctrl_c_leaves_the_hits_so_far_with_their_times(survey, fans, wanted, tmp_path, monkeypatch):
    add = CandidateFinder.add

    def add_and_interrupt(finder, index, fan):
        add(finder, index, fan)
        if index == 2:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(CandidateFinder, "add", add_and_interrupt)
    folder = folder_of(tmp_path / "dive", [fan.image for fan in fans])
    (folder / "frames.csv").write_text("frame,time_s\n" + "".join(f"{n},{100 + n / 4}\n" for n in range(8)))
    with pytest.raises(KeyboardInterrupt):
        find(3, folder, tmp_path / "out", box=wanted["box"])
    hits = rows_of(tmp_path / "out" / "hits.csv")
    assert {(hit["frame"], float(hit["time_s"])) for hit in hits} == {("0", 100), ("1", 100.25), ("2", 100.5)}
    assert float(rows_of(tmp_path / "out" / "targets.csv")[0]["last_time_s"]) == 100.5
    assert list((tmp_path / "out").glob("PARTIAL*")) and "was stopped" in (tmp_path / "out" / "report.html").read_text()


def test_what_would_be_lost_or_ignored_is_refused(survey, wanted, tmp_path):
    (tmp_path / "hits.csv").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        find(3, survey, tmp_path, box=wanted["box"])
    with pytest.raises(InputError, match="one of the inputs"):
        find(3, survey, survey, box=wanted["box"])
    with pytest.raises(InputError, match=r"--fov.*open already"):
        find(3, open_recording(survey), box=wanted["box"], fov_deg=130)
    with pytest.raises(InputError, match="outside"):
        find(3, survey, box="5000,0,50,50")


def test_resizing_a_query_does_not_darken_the_rim(survey):
    image = np.triu(np.random.default_rng(0).integers(200, 220, (150, 150), np.uint8))
    patch = Query.of([Example(image)], None, open_recording(survey)).patches[0]
    assert patch[patch > 0].min() >= 195 and 0.45 < np.mean(patch == 0) < 0.55


def test_the_page_maps_the_targets_and_a_drawn_box_gives_its_pixels(searched, fans, visit):
    search, out = searched
    page = visit(out / "report.html")
    assert page.locator("h1 + *").inner_text() == search.verdict
    likely = page.evaluate("document.querySelector('.js-plotly-plot').data.find((trace) => trace.name === 'likely')")
    assert likely["x"][0] == pytest.approx(search.targets[0].east_m)

    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    page.locator(".frame").scroll_into_view_if_needed()
    area, width = page.locator(".frame img").bounding_box(), fans[3].image.shape[1]
    zoom = area["width"] / width
    page.mouse.move(area["x"] + 300 * zoom, area["y"] + 160 * zoom)
    page.mouse.down()
    page.mouse.move(area["x"] + 200 * zoom, area["y"] + 100 * zoom)
    page.mouse.up()
    words = page.inner_text(".arguments").split()
    assert words[3] == "3" and np.array(words[6].split(","), int) == pytest.approx([200, 100, 100, 60], abs=3)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_frame_without_a_box_gets_a_page_to_draw_one_on(survey, tmp_path):
    with pytest.raises(InputError, match=r"draw on .*pick-a-box\.html"):
        find(5, survey, tmp_path)
    assert '"first": 5' in (tmp_path / "pick-a-box.html").read_text()


def test_the_odometry_rests_on_frames_that_are_no_sequence(monkeypatch):
    update, tried = Odometry.update, []
    monkeypatch.setattr(Odometry, "update", lambda self, fan: tried.append(self.quick) or update(self, fan))
    noise = np.random.default_rng(0).integers(1, 256, (50, 100, 100), np.uint8)
    follower = Follower()
    assert len(list(follower.passing(arriving(Fan(image, (50, 99), 1.0, "px") for image in noise)))) == 50
    assert follower.course.segments == list(range(50)) and tried == [True] * 7


def test_a_steady_course_is_interpolated_and_keeps_to_the_truth(monkeypatch):
    update, tried = Odometry.update, []
    monkeypatch.setattr(Odometry, "update", lambda self, fan: tried.append(fan) or update(self, fan))
    poses, seabed, rng = loop_poses(200)[:11], Seabed(2), np.random.default_rng(0)
    follower = Follower()
    list(follower.passing(arriving(seabed.fan(pose, rng) for pose in poses)))
    places = np.array([complex(pose.x_m, pose.y_m) for pose in poses])
    truth = (places - places[0]) * np.exp(1j * poses[0].heading_rad)
    assert len(tried) <= 7 and set(follower.course.segments) == {0}
    assert np.abs(position_of(np.array(follower.course.poses)) - truth).max() < 0.05


def test_a_long_recording_is_ranked_in_passages(survey, wanted, searched, monkeypatch):
    monkeypatch.setattr("fathomer.sonar.search.candidates._RANKED_TOGETHER", 15)
    search = find(3, survey, box=wanted["box"], top=20)
    assert search.found and search.targets[0].views == searched[0].targets[0].views
