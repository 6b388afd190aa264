"""Writing small ROS bags."""

import sqlite3
from contextlib import closing

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from fathomer.sonar.recordings.formats.ros_messages import DEFINITIONS

_STORES = {}
_DEFAULTS = {"string": "", "bool": False}


class BagWriter:
    """Messages are given as nested dictionaries, and whatever they leave out is zero."""

    def __init__(self, version, definitions=None):
        """`definitions` take the place of Fathomer's own of the same names."""
        self.version, self.entries = version, []
        key = version, str(definitions)
        if key not in _STORES:
            _STORES[key] = get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.LATEST)
            types = {}
            for name, text in (DEFINITIONS | (definitions or {})).items():
                types |= get_types_from_msg(text, name)
            _STORES[key].register(types)
        self.store = _STORES[key]

    def _message(self, type_name, values):
        _, fields = self.store.fielddefs[type_name]
        return self.store.types[type_name](**{name: self._value(kind, values.get(name)) for name, kind in fields})

    def _value(self, kind, value):
        node, detail = kind
        if node.name == "BASE":
            return _DEFAULTS.get(detail[0], 0) if value is None else value
        if node.name == "NAME":
            return self._message(detail, value or {})
        (element_node, element), length = detail
        if element_node.name == "NAME":
            return [self._message(element, item) for item in value or []]
        if isinstance(value, bytes):
            return np.frombuffer(value, np.uint8)
        return np.array([0] * length if value is None else value, element[0])

    def add(self, topic, type_name, time_s, frame_id="", **values):
        stamp = {"sec": int(time_s), "nanosec": round(time_s % 1 * 1e9)}
        message = self._message(type_name, {"header": {"stamp": stamp, "frame_id": frame_id}} | values)
        self.entries.append((time_s, topic, message))

    def write(self, folder, with_definitions=True):
        """Each message is recorded half a second after its stamp."""
        path, connections = folder / ("a.bag" if self.version == 1 else "a"), {}
        serialise = self.store.serialize_ros1 if self.version == 1 else self.store.serialize_cdr
        with rosbag1.Writer(path) if self.version == 1 else rosbag2.Writer(path, version=9) as writer:
            for time_s, topic, message in sorted(self.entries, key=lambda entry: entry[0]):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=self.store)
                writer.write(connections[topic], round((time_s + 0.5) * 1e9), serialise(message, message.__msgtype__))
        if not with_definitions:
            with closing(sqlite3.connect(path / "a.db3")) as database, database:
                database.execute("DELETE FROM message_definitions")
        return path
