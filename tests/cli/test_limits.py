"""Input past a limit is refused by the command, under a 2 GB cap on its memory."""

import resource
import struct
import subprocess
import sys
import zlib

import h5py
import numpy as np
import pytest

from fathomer.sonar.recordings.formats.aris import SIGNATURE


def huge_png(path):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", 50_000, 50_000, 8, 2, 0, 0, 0)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", b"") + chunk(b"IEND", b""))


def huge_aris(path):
    header = bytearray(1024)
    for offset, value in {436: 1, 452: 40, 468: 2**31, 516: 1}.items():
        struct.pack_into("<I", header, offset, value)
    header[12:16], header[464:468] = SIGNATURE, struct.pack("<f", 1500)
    path.write_bytes(SIGNATURE.ljust(1024, b"\0") + header)


def huge_arrays(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("pairs", (10**7, 2, 96, 96), np.uint8, chunks=True)
        file.create_dataset("labels", (10**7,), np.uint8, chunks=True)


def huge_text(path):
    with path.open("wb") as file:
        file.truncate(3 * 10**9)


def aliases(path):
    lines = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    path.write_text("\n".join(["k0: &k0 [1]", *lines]))


CASES = {
    "a.png": (huge_png, "sonar match {0} {0}", "limit"),
    "a.aris": (huge_aris, "sonar convert {} --out out", "limit"),
    "a.h5": (huge_arrays, "sonar evaluate {}", "limit"),
    "a.csv": (huge_text, "sonar evaluate {}", "limit"),
    "aliases.yaml": (aliases, "sonar train . --out out --config {}", "aliases"),
    "nested.yaml": (lambda path: path.write_text("[" * 100_000), "sonar train . --out out --config {}", "nested"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
@pytest.mark.parametrize("name", CASES)
def test_oversized_input_is_refused_by_name(name, tmp_path):
    write, command, cause = CASES[name]
    write(tmp_path / name)
    done = subprocess.run(
        [sys.executable, "-m", "fathomer", *command.format(name).split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2),
    )
    (tmp_path / name).unlink()
    assert done.returncode == 2 and name in done.stderr and cause in done.stderr, done.stderr
