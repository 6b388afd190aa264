from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fathomer import InputError
from fathomer.sonar import open_recording
from tests.sonar.recordings.samples import aris_file, aris_frame, echo, oculus_log, oculus_ping

SAMPLES = [
    aris_file(*[aris_frame(echo(48, 5))] * 2),
    oculus_ping(echo(8, 3)) * 2,
    oculus_log(*[oculus_ping(echo(8, 3), 2)] * 2),
]
FIELDS = [
    [1024 + n for n in (12, 436, 452, 464, 468, 476, 480)],
    [0, 6, 10, 20, 97, 102, 106, 110, 122, 134],
    [4, 48, 52, 76, 100, 120, 124, 297],
]


@pytest.mark.parametrize("which", range(3), ids=["aris", "oculus-stream", "oculus-log"])
@given(
    edits=st.lists(st.tuples(st.integers(0, 99), st.integers(0, 3), st.binary(min_size=1, max_size=4)), max_size=4),
    length=st.integers(-9000, 9000),
)
def test_a_fuzzed_recording_is_read_or_refused_cleanly(tmp_path, which, edits, length):
    data = bytearray(SAMPLES[which])
    for field, shift, noise in edits:
        start = FIELDS[which][field % len(FIELDS[which])] + shift
        data[start : start + len(noise)] = noise
    (tmp_path / "a.raw").write_bytes(data[:length] if length > 0 else data)
    with suppress(InputError):
        assert all(0 < fan.image.size < 1.1e6 for fan in open_recording(tmp_path / "a.raw"))


@pytest.mark.parametrize(
    ("name", "maker"), [("a.son", "BlueView"), ("a.GLF", "Tritech"), ("a.ecd", "Tritech"), ("a.ddf", "DIDSON")]
)
def test_a_format_that_cannot_be_read_is_named_with_the_way_out(tmp_path, name, maker):
    (tmp_path / name).write_bytes((b"DDF\x03" if maker == "DIDSON" else b"SO") + bytes(100))
    with pytest.raises(InputError, match=f"(?i){maker}.*export"):
        open_recording(tmp_path / name)
