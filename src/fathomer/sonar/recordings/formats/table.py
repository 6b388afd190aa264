"""Which reader opens which file. A new format is a module with a `PingFile`, and a line in `_READERS`."""

from collections.abc import Callable
from pathlib import Path

from fathomer.core.errors import InputError
from fathomer.io.bags import is_bag
from fathomer.io.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, children
from fathomer.io.frames import Frames, Source
from fathomer.io.sources import open_frames
from fathomer.sonar.recordings.formats import aris, oculus, oculus_messages
from fathomer.sonar.recordings.formats.pings import PingFile
from fathomer.sonar.recordings.formats.ros_pings import open_bag
from fathomer.sonar.recordings.polar import Ping

_READERS: dict[bytes, Callable[[Path], PingFile]] = {  # by the file's first bytes
    aris.SIGNATURE: aris.ArisFile,
    oculus_messages.MESSAGE_ID: oculus.OculusStream,
    oculus.LOG_MAGIC: oculus.OculusLog,
    oculus.SQLITE_MAGIC: oculus.OculusDatabase,
}

_TRITECH_GEMINI = (
    "this is a Tritech Gemini log, which Fathomer cannot read",
    "Replay it in Tritech's Genesis or Gemini software, and export a video or images",
)
_UNREADABLE = {  # by suffix: the cause, and the remedy
    ".son": (
        "this is a Teledyne BlueView recording, which Fathomer cannot read",
        "Export a video or images from BlueView's ProViewer, or with its SDK",
    ),
    ".glf": _TRITECH_GEMINI,
    ".ecd": _TRITECH_GEMINI,
    ".v4log": ("this is a Tritech Seanet log, which Fathomer cannot read", "Export images from Seanet Pro"),
}
_DIDSON_SIGNATURE = b"DDF"  # followed by the version, of which ARIS has the fifth
_READABLE_SUFFIXES = (".aris", ".ddf", ".oculus", ".raw")


def open_source(path: Path, topic: str | None) -> Frames | Source[Ping]:
    """The pings of a sonar's own file or of a bag; or else images, which need a geometry."""
    if is_bag(path):
        return open_bag(path, topic)
    reader = _reader_of(path) if path.is_file() else None
    if reader is not None:
        return reader(path)
    return open_frames(_only_video(path) or path, grey=True, square_pixels=True)


def _only_video(path: Path) -> Path | None:
    """The video in a folder that holds no other frames, as `convert --video` leaves one."""
    if not path.is_dir() or children(path, IMAGE_SUFFIXES):
        return None
    videos = children(path, VIDEO_SUFFIXES)
    return videos[0] if len(videos) == 1 else None


def _reader_of(path: Path) -> Callable[[Path], PingFile] | None:
    """None for a file that is no sonar's own."""
    suffix = path.suffix.lower()
    if suffix in _UNREADABLE:
        raise InputError(path, *_UNREADABLE[suffix])
    with path.open("rb") as file:
        start = file.read(max(len(signature) for signature in _READERS))
    for signature, reader in _READERS.items():
        if start.startswith(signature):
            return reader
    if start.startswith(_DIDSON_SIGNATURE):
        cause = "this is a DIDSON recording, and only ARIS's DDF version 5 is read"
        raise InputError(path, cause, "Export a video from Sound Metrics' DIDSON software")
    if suffix in _READABLE_SUFFIXES:
        raise InputError(path, "it does not start as an ARIS or Oculus recording does", "Copy or export it again")
    return None
