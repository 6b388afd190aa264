"""The options of a search."""

from fathomer.sonar.mapping.options import NavigationOptions
from fathomer.sonar.recordings.options import RecordingOptions


class FindOptions(NavigationOptions, RecordingOptions):
    """Keyword arguments of `find`: how to read the recording, and the navigation that puts targets on a map."""
