import resource
import subprocess
import sys

import h5py
import numpy as np
import pytest

from fathomer import InputError
from fathomer.sonar.data.pairs import read_pairs


def test_a_cut_or_newer_pairs_file_is_refused(pairs_file, tmp_path):
    (tmp_path / "p.h5").write_bytes(pairs_file.read_bytes()[:9000])
    with pytest.raises(InputError, match="not a whole HDF5"):
        read_pairs(tmp_path / "p.h5")
    with h5py.File(tmp_path / "q.h5", "w") as file:
        file.attrs.update(format="fathomer-pairs", format_version=2)
    with pytest.raises(InputError, match="newer"):
        read_pairs(tmp_path / "q.h5")


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_a_file_that_does_not_fit_in_memory_is_refused_by_name(tmp_path):
    with h5py.File(tmp_path / "large.h5", "w") as file:
        file.attrs.update(format="fathomer-pairs", format_version=1)
        file.create_dataset("test/patches", (999_999, 96, 96), np.uint8, chunks=True)
    done = subprocess.run(
        [sys.executable, "-m", "fathomer", "sonar", "evaluate", "large.h5", "--model", "correlation", "--no-report"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9,) * 2),
    )
    assert done.returncode == 2 and "large.h5: its patches do not fit in the memory" in done.stderr, done.stderr
