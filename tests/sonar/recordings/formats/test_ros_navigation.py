import numpy as np
import pytest

from fathomer.sonar import open_recording
from fathomer.sonar.recordings.polar import image_ping
from tests.sonar.recordings.bags import BagWriter
from tests.sonar.recordings.samples import echo, oculus_ping


def pings(*times_s):
    bag = BagWriter(2)
    for time_s in times_s:
        bag.add("/sonar", "apl_msgs/msg/RawData", time_s, data=oculus_ping(echo(8, 3)))
    return bag


def yawed(degrees):
    return {"z": np.sin(np.radians(degrees) / 2), "w": np.cos(np.radians(degrees) / 2)}


def add_odometry(bag, time_s, x, y, yaw_deg, topic="/odom", frame_id="odom"):
    pose = {"pose": {"position": {"x": x, "y": y}, "orientation": yawed(yaw_deg)}}
    bag.add(topic, "nav_msgs/msg/Odometry", time_s, frame_id, pose=pose)


def add_satellites(bag, time_s, north_m, status=0):
    position = {"latitude": 45 + north_m / 111_200, "longitude": 7.0, "status": {"status": status}}
    bag.add("/fix", "sensor_msgs/msg/NavSatFix", time_s, **position)


@pytest.mark.parametrize(("frame_id", "expected"), [("odom", (1, 2, 5)), ("world_ned", (2, 1, 85))])
def test_odometry_is_interpolated_to_each_ping(tmp_path, frame_id, expected):
    bag = pings(10.5)
    add_odometry(bag, 10, 0, 0, yaw_deg=100, frame_id=frame_id)
    add_odometry(bag, 11, 2, 4, yaw_deg=70, frame_id=frame_id)
    (fan,) = open_recording(bag.write(tmp_path))
    assert (fan.fix.east_m, fan.fix.north_m, fan.fix.heading_deg) == pytest.approx(expected)
    assert (fan.fix.time_s, fan.fix.frame, fan.fix.latitude_deg) == (10.5, 0, None)


def test_nothing_is_made_up_in_a_gap_or_beyond_the_ends(tmp_path):
    bag = pings(5, 11.5, 20, 30, 40)
    for time_s in range(10, 33):
        add_satellites(bag, time_s, north_m=time_s, status=-1 if 13 < time_s < 28 else 0)
        bag.add("/imu", "sensor_msgs/msg/Imu", time_s, orientation=yawed(180))
    fixes = [fix for fix in open_recording(bag.write(tmp_path)).navigation() if fix.latitude_deg]
    assert [fix.frame for fix in fixes] == [1, 3]
    assert (fixes[0].latitude_deg, fixes[0].longitude_deg) == pytest.approx((45 + 11.5 / 111_200, 7), abs=1e-9)
    assert fixes[0].heading_deg == pytest.approx(270)


def test_satellites_give_the_position_and_turn_the_odometrys_heading_to_north(tmp_path):
    bag = pings(*range(10, 30))
    for time_s in range(10, 30):  # going north, along the odometry's x axis, and looking 10 degrees to starboard
        add_odometry(bag, time_s, x=time_s, y=0, yaw_deg=-10)
        add_satellites(bag, time_s, north_m=time_s)
    path = bag.write(tmp_path)
    fix = open_recording(path).frame(3).fix
    assert (fix.east_m, fix.longitude_deg, fix.heading_deg) == (None, pytest.approx(7), pytest.approx(10))
    assert open_recording(path, navigation_topic="odom").frame(3).fix.east_m == 13


def test_a_dive_with_satellites_only_at_the_surface_uses_its_odometry(tmp_path):
    bag = pings(*range(10, 20))
    for time_s in range(10, 20):
        add_odometry(bag, time_s, x=time_s, y=0, yaw_deg=0)
        add_satellites(bag, time_s, north_m=0, status=0 if time_s < 12 else -1)
    assert [fix.east_m for fix in open_recording(bag.write(tmp_path)).navigation()] == list(range(10, 20))


def test_of_two_odometry_topics_none_is_guessed(tmp_path, caplog):
    bag = pings(10)
    for time_s in (10, 11):
        add_odometry(bag, time_s, 1, 0, 0, topic="/dvl")
        add_odometry(bag, time_s, 2, 0, 0, topic="/filtered")
    path = bag.write(tmp_path)
    assert open_recording(path).navigation() == [] and "--navigation-topic" in caplog.text
    assert open_recording(path, navigation_topic="/filtered").frame(0).fix.east_m == 2


def test_a_bag_goes_from_file_to_map_with_no_option(cli, survey, tmp_path):
    recording, bag = open_recording(survey, frames=":3"), BagWriter(1)
    poses = np.loadtxt(survey / "poses.csv", delimiter=",", skiprows=1)[:3, 1:4]
    for number, image in enumerate(recording.source.read(recording.indices)):
        ping = image_ping(image, recording.geometry)
        ranges = ping.first_range + ping.range_step * np.arange(len(image))
        fields = {"azimuth_angles": ping.bearings_rad, "ranges": ranges, "data_size": 1, "intensities": image.tobytes()}
        bag.add("/sonar", "acoustic_msgs/msg/SonarImage", 100 + number, **fields)
        east_m, north_m, heading_deg = poses[number]
        add_odometry(bag, 100 + number, east_m, north_m, yaw_deg=90 - heading_deg)
    done = cli("sonar", "mosaic", bag.write(tmp_path), "--out", tmp_path / "map", "--json")
    assert (done.status, done.json["fixes"], done.json["dropped_links"]) == (0, 3, 0) and done.json["links"] >= 2
    track = np.genfromtxt(tmp_path / "map" / "trajectory.csv", delimiter=",", names=True)
    assert np.column_stack([track["x_m"], track["y_m"]]) == pytest.approx(poses[:, :2], abs=0.2)
    assert track["time_s"].tolist() == [100, 101, 102]
