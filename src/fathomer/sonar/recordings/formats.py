"""Which reader opens which file. A new format is a module with a `PingFile`, and a line in `_READERS`."""

from collections.abc import Callable
from pathlib import Path

from fathomer.core.errors import InputError
from fathomer.io.bags import is_bag
from fathomer.io.frames import Frames, Source
from fathomer.io.sources import open_frames
from fathomer.sonar.recordings import aris, oculus, oculus_messages
from fathomer.sonar.recordings.pings import PingFile
from fathomer.sonar.recordings.polar import Ping
from fathomer.sonar.recordings.ros_pings import open_bag

_READERS: dict[bytes, Callable[[Path], PingFile]] = {  # by the file's first bytes
    aris.SIGNATURE: aris.ArisFile,
    oculus_messages.MESSAGE_ID: oculus.OculusStream,
    oculus.LOG_MAGIC: oculus.OculusLog,
    oculus.SQLITE_MAGIC: oculus.OculusDatabase,
}

_TRITECH_EXPORT = "Replay it in Tritech's Genesis or Gemini software, and export a video or images"
_DAMAGED = "it does not start as an ARIS (DDF 5) or Oculus recording does", "Copy or export it again"
_UNREADABLE = {  # by suffix: the cause, and the remedy
    ".son": (
        "this is a Teledyne BlueView recording, whose format is not published",
        "Export a video or images from BlueView's ProViewer, or with its SDK",
    ),
    ".glf": ("this is a Tritech Gemini log, which Fathomer cannot read", _TRITECH_EXPORT),
    ".ecd": ("this is a Tritech Gemini log, which Fathomer cannot read", _TRITECH_EXPORT),
    ".v4log": ("this is a Tritech Seanet log, which Fathomer cannot read", "Export images from Seanet Pro"),
    ".ddf": (
        "this is a DIDSON recording (DDF 3 or 4), and only ARIS's DDF 5 is read",
        "Export a video from Sound Metrics' DIDSON software",
    ),
    ".aris": _DAMAGED,
    ".oculus": _DAMAGED,
    ".raw": _DAMAGED,
}


def open_source(path: Path, topic: str | None) -> Frames | Source[Ping]:
    """The pings of a sonar's own file or of a bag; or else images, which need a geometry."""
    if is_bag(path):
        return open_bag(path, topic)
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(max(len(signature) for signature in _READERS))
        for signature, reader in _READERS.items():
            if start.startswith(signature):
                return reader(path)
        if path.suffix.lower() in _UNREADABLE:
            raise InputError(path, *_UNREADABLE[path.suffix.lower()])
    return open_frames(path, grey=True, square_pixels=True)
