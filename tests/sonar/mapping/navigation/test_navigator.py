"""Navigation files as users have them, against a made-up track and its true links."""

from types import SimpleNamespace

import numpy as np
import pyproj
import pytest

from fathomer import InputError
from fathomer.sonar.mapping.navigation.navigator import Navigator
from fathomer.sonar.mapping.options import NavigationOptions
from fathomer.sonar.mapping.poses import HEADING, compose, make_poses, position_of, wrapped
from fathomer.sonar.recordings.fan import Fix
from tests.sonar.mapping.graphs import REACH_M, circle, odometry

FRAMES = 12
TRUTH = compose(make_poses(3 - 8j, 1.0), circle(FRAMES, share=0.3))
EAST, NORTH, HEADING_DEG = TRUTH[:, 0], TRUTH[:, 1], np.degrees(TRUTH[:, HEADING])
LINKS = odometry(TRUTH)
NUMBERS = range(FRAMES)
NAMES = [f"{500 * number}" for number in NUMBERS]
TIMES_S = 1506456461.865 + np.arange(FRAMES)


def navigate(path=None, links=(), names=NAMES, times_s=None, fixes=(None,) * FRAMES, **options):
    times_s = np.full(FRAMES, np.nan) if times_s is None else times_s
    sequence = SimpleNamespace(label="dive", names_and_times=lambda: (names, times_s))
    records = [SimpleNamespace(index=n, time_s=times_s[n], unit="m", reach=REACH_M, fix=fixes[n]) for n in NUMBERS]
    return Navigator(NavigationOptions.of({"navigation": path, **options})).navigate(sequence, records, links)


@pytest.fixture
def table(tmp_path):
    def write(header, *columns):
        rows = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
        (tmp_path / "navigation.csv").write_text("\n".join([header, *rows]))
        return tmp_path / "navigation.csv"

    return write


def assert_true(navigation, frames=slice(None), truth=TRUTH):
    poses = navigation.fixes.poses[frames]
    assert np.abs(position_of(poses) - position_of(truth[frames])).max() < 0.02
    assert np.abs(wrapped(poses[:, HEADING] - truth[frames, HEADING])).max() < 1e-3


@pytest.mark.parametrize(
    "header",
    [
        "east_m,north_m,heading_deg",
        "Easting (m),Northing (m),Heading (\N{DEGREE SIGN})",
        "x_east,y_north,heading",
        "E [m],N [m],HDG",
        "Easting,Northing,Heading\nm,m,deg",
    ],
)
def test_the_usual_headers_are_read_without_any_link(table, header):
    assert_true(navigate(table(header, EAST, NORTH, HEADING_DEG)))


def test_stated_units_are_believed(table):
    assert_true(navigate(table("north_ft,east_ft,heading_rad", NORTH / 0.3048, EAST / 0.3048, TRUTH[:, HEADING])))


@pytest.mark.parametrize(
    "cells",
    [NUMBERS, NAMES, [f"{name}.png" for name in NAMES], [f"dive\\{name:0>6}.PNG" for name in NAMES]],
)
def test_frames_go_by_number_stem_or_file_name_in_any_order(table, cells):
    columns = (list(cells)[::-1], EAST[::-1], NORTH[::-1], HEADING_DEG[::-1], TIMES_S[::-1])
    navigation = navigate(table("frame,east_m,north_m,heading_deg,time_s", *columns))
    assert_true(navigation)
    assert navigation.times_s.tolist() == TIMES_S.tolist()


def test_frame_numbers_that_could_be_off_by_one_are_refused(table):
    header, from_one = "frame,east_m,north_m,heading_deg", range(1, FRAMES + 1)
    with pytest.raises(InputError, match="frame 12 is not among"):
        navigate(table(header, from_one, EAST, NORTH, HEADING_DEG), names=[f"{n:05d}" for n in NUMBERS])
    with pytest.raises(InputError, match="count from 0 or be the names"):
        navigate(table(header, from_one[:5], EAST[:5], NORTH[:5], HEADING_DEG[:5]), names=list(map(str, from_one)))


def test_an_empty_fix_leaves_only_its_own_frame_without_one(table):
    east = [*EAST[:4], "", *EAST[5:]]
    navigation = navigate(table("frame,east_m,north_m,heading_deg", NUMBERS, east, NORTH, HEADING_DEG))
    assert np.flatnonzero(~navigation.fixes.complete).tolist() == [4]
    assert_true(navigation, navigation.fixes.complete)


YAW = np.pi / 2 - TRUTH[:, HEADING]
AMBIGUOUS = {
    "x,y,heading_deg": ("east or north", NORTH, EAST, HEADING_DEG),
    "x_m,y_m,heading_deg": ("east or north", EAST, NORTH, HEADING_DEG),
    "x,y,yaw_rad": ("east or north", NORTH, EAST, TRUTH[:, HEADING]),
    "x,y,qx,qy,qz,qw": ("east or north", EAST, NORTH, 0 * YAW, 0 * YAW, np.sin(YAW / 2), np.cos(YAW / 2)),
    "east,north,heading": ("degrees or radians", EAST, NORTH, TRUTH[:, HEADING]),
    "north,east,yaw_deg": ("the yaw could run", NORTH, EAST, HEADING_DEG),
}


@pytest.mark.parametrize("header", AMBIGUOUS)
def test_what_is_ambiguous_is_settled_by_the_images_or_refused(table, header):
    cause, *columns = AMBIGUOUS[header]
    assert_true(navigate(table(header, *columns), LINKS))
    with pytest.raises(InputError, match=cause):
        navigate(table(header, *columns))


def test_a_comma_that_could_mark_thousands_is_refused(table):
    with pytest.raises(InputError, match="decimals or thousands"):
        navigate(table("east_m,north_m,heading_deg", ['"512,340"'] * FRAMES, NUMBERS, NUMBERS))


def test_stated_columns_are_kept_when_the_beams_are_mirrored(table):
    navigation = navigate(
        table("east_m,north_m,heading_deg", EAST, NORTH, HEADING_DEG), odometry(TRUTH * (-1, 1, -1, 1))
    )
    assert_true(navigation)
    assert "--mirror" in navigation.warnings[0]


def test_a_mounting_is_applied_and_a_missing_turn_is_named(table):
    vehicle = TRUTH - (0, 0, np.radians(20), 0)
    vehicle = compose(vehicle, make_poses(-0.5 - 2j, 0.0))
    path = table("east_m,north_m,heading_deg", vehicle[:, 0], vehicle[:, 1], np.degrees(vehicle[:, HEADING]))
    arm = {"mount_forward_m": 2, "mount_starboard_m": 0.5}
    mounted = navigate(path, LINKS, mount_turn_deg=20, **arm)
    assert_true(mounted)
    assert mounted.warnings == []
    assert "--mount-turn 20" in navigate(path, LINKS, **arm).warnings[0]


@pytest.mark.parametrize("clock", ["seconds", "nanoseconds", "dates"])
def test_a_log_is_interpolated_by_time_through_north_but_not_across_a_gap(table, clock):
    dense = compose(make_poses(0j, -0.5), circle(10 * FRAMES - 9, share=0.3))
    times_s = TIMES_S[0] + np.arange(len(dense)) / 10
    kept = np.r_[0, 3:45:4, 76:110:4, 110]
    stamps = {
        "seconds": times_s,
        "nanoseconds": (times_s * 1e9).astype(np.int64),
        "dates": (times_s * 1e6).astype("datetime64[us]"),
    }[clock]
    columns = stamps[kept], dense[kept, 0], dense[kept, 1], np.degrees(dense[kept, HEADING]) % 360
    navigation = navigate(table("timestamp,east_m,north_m,heading_deg", *columns), times_s=TIMES_S)
    assert np.flatnonzero(~navigation.fixes.complete).tolist() == [5, 6, 7]
    assert_true(navigation, navigation.fixes.complete, dense[::10])


def test_another_clock_is_refused_until_its_offset_is_given(table):
    path = table("time_s,east_m,north_m,heading_deg", TIMES_S[1:], EAST[1:], NORTH[1:], HEADING_DEG[1:])
    with pytest.raises(InputError, match="--navigation-offset"):
        navigate(path, times_s=np.arange(FRAMES, dtype=float))
    assert_true(navigate(path, times_s=np.arange(FRAMES, dtype=float), navigation_offset_s=TIMES_S[0]), slice(1, None))


def northwards():
    """Fixes along a meridian at the edge of a UTM zone, where the grid's north is 2.5 degrees off."""
    return 60 + 1e-4 * np.arange(FRAMES), np.full(FRAMES, 11.9), np.zeros(FRAMES)


def assert_northwards(navigation):
    poses, (latitudes, longitudes, _) = navigation.fixes.poses, northwards()
    east, north = pyproj.Proj("EPSG:32632")(longitudes, latitudes)
    assert navigation.projection.name == "EPSG:32632"
    assert np.abs(position_of(poses) - (east + 1j * north)).max() < 1e-3
    course = np.arctan2(east[-1] - east[0], north[-1] - north[0])
    assert np.degrees(course) == pytest.approx(-2.51, abs=0.01)
    assert poses[:, HEADING] == pytest.approx(course, abs=1e-4)


def test_latitudes_go_to_utm_and_headings_to_the_grids_north(table):
    assert_northwards(navigate(table("Lat,Lon,Heading (deg)", *northwards())))
    east, north = pyproj.Proj("EPSG:32632")(northwards()[1], northwards()[0])
    assert_northwards(navigate(table("easting,northing,heading_deg", east, north, np.zeros(FRAMES)), crs="EPSG:32632"))


@pytest.mark.parametrize(("crs", "cause"), [("EPSG:3857", "true metres"), ("EPSG:4326", "in metres"), ("no", "name")])
def test_a_projection_that_would_distort_the_map_is_refused(table, crs, cause):
    with pytest.raises(InputError, match=cause):
        navigate(table("lat,lon,heading_deg", *northwards()), crs=crs)


def test_the_recordings_own_fixes_are_used_and_a_slow_receiver_is_interpolated():
    latitudes = np.repeat(northwards()[0][::2], 2)
    latitudes[-1] = northwards()[0][-1]
    fixes = [Fix(latitude_deg=latitude, longitude_deg=11.9, heading_deg=0.0) for latitude in latitudes]
    assert_northwards(navigate(fixes=fixes, times_s=np.arange(FRAMES) / 2))
    assert navigate(fixes=fixes, ignore_navigation=True).fixes is None


def test_an_option_without_navigation_is_an_error():
    with pytest.raises(InputError, match="--heading-sigma"):
        navigate(heading_sigma_deg=3)


def test_rough_navigation_still_settles_its_axes(table):
    rough = TRUTH + np.random.default_rng(0).normal(0, (2, 2, 0.1, 0), TRUTH.shape)
    navigation = navigate(table("x,y,heading_deg", rough[:, 1], rough[:, 0], np.degrees(rough[:, HEADING])), LINKS)
    assert_true(navigation, truth=rough)


def test_a_row_for_each_frame_is_not_stretched_over_a_videos_nominal_times(table):
    path = table("time_s,east_m,north_m,heading_deg", NUMBERS, EAST, NORTH, HEADING_DEG)
    with pytest.raises(InputError, match="only partly overlap"):
        navigate(path, times_s=np.arange(FRAMES) / 10)
    assert_true(navigate(path, times_s=TIMES_S))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("lat,lat_dir,lon,lon_dir", "32.5,S,52.25,W"),
        ("Lat,N/S,Lon,E/W", "32.5,s,52.25,w"),
        ("lat,lon", "32.5S,52.25 W"),
    ],
)
def test_a_hemispheres_letter_gives_the_sign(table, header, cells):
    navigation = navigate(table(f"{header},Heading (T)", [cells] * FRAMES, HEADING_DEG))
    latitudes, longitudes = navigation.projection.to_degrees(position_of(navigation.fixes.poses))
    assert (latitudes[0], longitudes[0]) == pytest.approx((-32.5, -52.25))


def test_what_a_receiver_writes_for_no_fix_is_a_gap(table):
    truth = TRUTH + np.array([512_000, 6_400_000, 0, 0])
    east, north, headings = truth[:, 0].copy(), truth[:, 1].copy(), HEADING_DEG.copy()
    east[2], north[2], east[5], headings[7] = 0, 0, -9999, -999
    navigation = navigate(table("east_m,north_m,heading_deg", east, north, headings))
    assert np.flatnonzero(~navigation.fixes.complete).tolist() == [2, 5, 7]
    assert_true(navigation, navigation.fixes.complete, truth)


def test_a_wrong_scale_and_an_unread_heading_are_named(table, caplog):
    in_feet = table("east_m,north_m,heading_deg", EAST / 0.3048, NORTH / 0.3048, HEADING_DEG)
    assert "moves 3.2" in navigate(in_feet, LINKS).warnings[0]
    navigate(table("east_m,north_m,course_deg", EAST, NORTH, HEADING_DEG))
    assert "not read: course_deg" in caplog.text
