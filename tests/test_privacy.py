"""Nothing phones home."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import TINY_DEPTH

WATCHED = """
import sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "socket.gethostbyname", "urllib.Request"):
        print("NETWORK", event, flush=True)
        raise OSError("no network")
sys.addaudithook(watch)
import json, os, fathomer
footage, pairs, config = sys.argv[1:]
fathomer.depth.train(footage, "d", config=json.loads(config), steps=30)
fathomer.sonar.train(pairs, "s", steps=1)
from importlib.util import find_spec
for engine in ["onnxruntime"] + ["openvino"] * bool(find_spec("openvino")):
    fathomer.depth.predict(fathomer.load_depth("d", engine), footage, "out", frames=":1")
fathomer.export("d", "d.onnx")
fathomer.sonar.evaluate(pairs, out="page")
assert not any("telemetry" in name for name in sys.modules if name.startswith("openvino"))
print("DONE", os.environ["ORT_DISABLE_TELEMETRY"])
"""


@pytest.mark.slow
def test_nothing_attempts_a_connection(footage, pairs_file, tmp_path):
    """Python's sockets are watched and refused. Where there is strace, so are those of native libraries."""
    environment = {name: value for name, value in os.environ.items() if name not in ("CI", "ORT_DISABLE_TELEMETRY")}
    trace = tmp_path / "trace"
    tracer = ["strace", "-f", "--seccomp-bpf", "-o", trace, "-e", "trace=connect,sendto,sendmsg,sendmmsg"]
    tracer += ["-e", "inject=connect:error=ENETUNREACH"]
    traced = shutil.which("strace") and not subprocess.run([*tracer, "true"], capture_output=True).returncode
    done = subprocess.run(
        [*(tracer if traced else []), sys.executable, "-c", WATCHED, footage, pairs_file, json.dumps(TINY_DEPTH)],
        capture_output=True,
        text=True,
        env=environment,
    )
    assert done.stdout == "DONE 1\n", done.stderr
    assert not traced or "AF_INET" not in trace.read_text()
