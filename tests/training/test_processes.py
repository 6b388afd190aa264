"""Training across processes, and processes that die."""

import json
import os
import signal
import socket
import sys
import time
from pathlib import Path

import pytest
import torch

import fathomer
from fathomer.core.settings import merged
from tests.support import TINY_DEPTH, TINY_PAPER, TINY_SONAR, fathomer_process


def wait_for(path, processes):
    deadline = time.time() + 240
    while not path.exists():
        assert time.time() < deadline and all(p.poll() is None for p in processes), [
            p.communicate() for p in processes if p.poll() is not None
        ]
        time.sleep(0.02)


def config_file(folder, config):
    (folder / "config.json").write_text(json.dumps(config))
    return folder / "config.json"


@pytest.mark.slow
def test_two_processes_make_the_update_of_one_with_twice_the_batch(footage, tmp_path):
    states = []
    for devices in (1, 2):
        training = {"batch_size": 4 // devices, "freeze_statistics": 0, "precision": "float32", "validations": 1}
        out = tmp_path / str(devices)
        fathomer.depth.train(footage, out, config=merged(TINY_DEPTH, {"training": training}), steps=1, devices=devices)
        states.append(torch.load(out / "checkpoint.pt", weights_only=True)["optimizer_states"][0]["state"])
    for one, two in zip(*(state.values() for state in states), strict=True):
        torch.testing.assert_close(two["exp_avg"], one["exp_avg"], rtol=1e-3, atol=1e-7)
    assert sum(one["exp_avg"].abs().sum() for one in states[0].values()) > 1e-3


@pytest.mark.slow
def test_slurm_processes_end_a_time_budget_together(footage, tmp_path):
    slurm = {
        "SLURM_NTASKS": 2,
        "SLURM_STEP_NUM_TASKS": 2,
        "SLURM_NNODES": 1,
        "SLURM_NODEID": 0,
    }
    slurm |= {"SLURM_JOB_NAME": "test", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    arguments = (
        "depth",
        "train",
        footage,
        "--out",
        tmp_path / "m",
        "--config",
        config_file(tmp_path, TINY_DEPTH),
        "--minutes",
        0.2,
        "--json",
    )
    tasks = [fathomer_process(*arguments, environment=slurm | {"SLURM_PROCID": n, "SLURM_LOCALID": n}) for n in (0, 1)]
    outputs = [task.communicate(timeout=240) for task in tasks]
    assert [task.returncode for task in tasks] == [0, 0], outputs
    assert json.loads(outputs[0][0])["task"] == "depth" and not outputs[1][0]


@pytest.mark.slow
def test_a_killed_run_resumes(footage, tmp_path):
    config = config_file(tmp_path, merged(TINY_DEPTH, {"training": {"validations": 30}}))
    arguments = ("depth", "train", footage, "--out", tmp_path / "m", "--config", config, "--steps", 150, "--json")
    first = fathomer_process(*arguments)
    wait_for(tmp_path / "m" / "checkpoint.pt", [first])
    first.kill()
    first.communicate()
    out, err = fathomer_process(*arguments, "--resume").communicate(timeout=240)
    assert json.loads(out)["training"]["steps"] == 150 and "step 5:" not in err


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def two_nodes(*arguments):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--nproc-per-node=1",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    return [fathomer_process(*arguments, launcher=[*launcher, f"--node-rank={node}"]) for node in (0, 1)]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")
@pytest.mark.parametrize("task", ["depth", "sonar"])
def test_two_nodes_train_and_resume_after_a_worker_is_killed(task, footage, pairs_file, tmp_path):
    data, preset, config = {
        "depth": (footage, "paper", TINY_PAPER),
        "sonar": (pairs_file, "densenet-two-channel", TINY_SONAR),
    }[task]
    config = config_file(tmp_path, merged(config, {"training": {"validations": 10}}))
    arguments = (task, "train", data, "--out", tmp_path / "m", "--preset", preset, "--config", config, "--steps", 40)
    nodes = two_nodes(*arguments)
    wait_for(tmp_path / "m" / "checkpoint.pt", nodes)
    os.kill(int(Path(f"/proc/{nodes[1].pid}/task/{nodes[1].pid}/children").read_text().split()[0]), signal.SIGKILL)
    for node in nodes:
        node.communicate(timeout=240)
    assert all(node.returncode for node in nodes)
    nodes = two_nodes(*arguments, "--resume")
    outputs = [node.communicate(timeout=240) for node in nodes]
    assert [node.returncode for node in nodes] == [0, 0], outputs
    assert fathomer.info(tmp_path / "m")["training"]["steps"] == 40 and "step 4:" not in outputs[0][1]


@pytest.mark.slow
def test_sigterm_to_the_parent_of_several_processes_saves_the_run(footage, tmp_path):
    config = config_file(tmp_path, merged(TINY_DEPTH, {"training": {"validations": 1000}}))
    out = tmp_path / "m"
    parent = fathomer_process(
        "depth", "train", footage, "--out", out, "--config", config, "--steps", 5000, "--devices", 2
    )
    wait_for(out / "checkpoint.pt", [parent])
    parent.terminate()
    _, errors = parent.communicate(timeout=240)
    assert parent.returncode == 130 and "Traceback" not in errors, errors
    assert "was interrupted" in (out / "report.html").read_text()
