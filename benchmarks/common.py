"""What the benchmark scripts share: the real data, scratch space, timing and Markdown tables."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fathomer.reports.table import cell_text

SEQUENCES = {"hamlyn-6": 20, "hamlyn-20": 13, "heart-side-by-side.mp4": 240}
"""The development sequences, and how many of their first frames are trained on."""


def data(name):
    if "FATHOMER_TEST_DATA" not in os.environ:
        sys.exit("Set FATHOMER_TEST_DATA to the folder of real data; see docs/benchmarks.md.")
    return Path(os.environ["FATHOMER_TEST_DATA"], name)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def row(*cells):
    print("| " + " | ".join(cell_text(c.item() if isinstance(c, np.generic) else c) for c in cells) + " |", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def side_by_side(calls, rounds=5):
    """Each call's median seconds. The calls take turns, so that all meet the same machine."""
    times = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            call()  # the first call after another engine's finds its threads still spinning
            begun, count = time.perf_counter(), 0
            while not count or time.perf_counter() - begun < 0.2:
                call()
                count += 1
            times[name].append((time.perf_counter() - begun) / count)
    return {name: float(np.median(values)) for name, values in times.items()}


def run_python(*arguments):
    """Seconds, peak megabytes and the output of one Python process."""
    with tempfile.NamedTemporaryFile() as usage:
        # A child inherits its parent's peak, so a small process in between does the measuring.
        measure = (
            "import resource, subprocess, sys, time; t = time.perf_counter();"
            "status = subprocess.call([sys.executable, *sys.argv[2:]]);"
            "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024;"
            "open(sys.argv[1], 'w').write(str([time.perf_counter() - t, peak])); sys.exit(status)"
        )
        done = subprocess.run(
            [sys.executable, "-Sc", measure, usage.name, *map(str, arguments)], capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        return *json.load(usage), done.stdout


def command(*arguments):
    return run_python("-m", "fathomer", *arguments)
