"""GPUs and clusters, without either: fake tensors, and a launcher's variables."""

import copy
import multiprocessing
from types import SimpleNamespace

import pytest
import torch
from lightning.pytorch import Trainer

import fathomer
from fathomer import InputError
from fathomer.depth.config import PRESETS as DEPTH_PRESETS
from fathomer.sonar.config import PRESETS as SONAR_PRESETS
from fathomer.training.batches import batches
from fathomer.training.cluster import Launch, current_launch
from fathomer.training.devices import placement
from fathomer.training.job import Position
from fathomer.training.module import TrainingModule
from fathomer.training.run import Run
from tests.training.fake_devices import META, fake_device


class Prepared(Exception):
    """Carries a job out of `train`, in place of fitting it."""


def prepared_job(monkeypatch, train):
    def stop(run, job):
        raise Prepared(job, run.config.training)

    monkeypatch.setattr(Run, "fit", stop)
    with pytest.raises(Prepared) as caught:
        train()
    return caught.value.args


def step_on_fake_device(job, settings, device_name):
    batch = next(batches(job, settings, first_step=0))
    module = TrainingModule(copy.deepcopy(job), settings).to(META)
    module.trainer = SimpleNamespace(precision="32-true", global_rank=0, world_size=1)
    module.position = Position(step=50, epoch=20.0, share=0.25)  # where the paper's feature loss is on
    with fake_device(device_name) as device:
        module._device = device
        optimiser = module.configure_optimizers()
        loss = module.training_step({name: values.to(device) for name, values in batch.items()})["loss"]
        loss.backward()
        module.on_before_optimizer_step(optimiser)
        optimiser.step()
        module.update_average()
        assert loss.device.type == device_name
        assert all(weight.grad.device == device for weight in optimiser.param_groups[0]["params"])


def test_the_fake_devices_refuse_what_real_ones_do():
    with fake_device("mps") as device:
        weight = torch.ones(3, device=device, requires_grad=True)
        weight.sum().backward()
        faults = {
            "foreach": lambda: torch.nn.utils.clip_grad_norm_(weight, 1, foreach=True),
            "device": lambda: weight + torch.ones(3),
            "float64": weight.double,
            "full range": lambda: torch.empty(3, dtype=torch.int64, device=device).random_(-(2**63), None),
        }
        for words, fault in faults.items():
            with pytest.raises((RuntimeError, AssertionError), match=words):
                fault()


@pytest.mark.parametrize(
    "preset", [name if name == "fast" else pytest.param(name, marks=pytest.mark.slow) for name in DEPTH_PRESETS]
)
def test_every_depth_preset_steps_on_fake_gpus(preset, train, monkeypatch, request):
    options = {"encoder": request.getfixturevalue("dinov2_folder")} if preset == "accurate" else {}
    config = {"size": (128, 128), "training": {"batch_size": 2}}
    job, settings = prepared_job(monkeypatch, lambda: train("model", preset=preset, config=config, **options))
    for device in ("cuda", "mps"):
        step_on_fake_device(job, settings, device)


@pytest.mark.parametrize("preset", SONAR_PRESETS)
def test_every_sonar_preset_steps_on_fake_gpus(preset, pairs_file, monkeypatch):
    job, settings = prepared_job(monkeypatch, lambda: fathomer.sonar.train(pairs_file, "model", preset=preset))
    for device in ("cuda", "mps"):
        step_on_fake_device(job, settings, device)


def test_batches_for_a_gpu_are_read_ahead_without_a_process_that_a_signal_could_kill(train, monkeypatch):
    job, settings = prepared_job(monkeypatch, lambda: train("model", steps=3))
    module = TrainingModule(job, settings)
    module.trainer = SimpleNamespace(global_rank=0, world_size=1)
    module._device = torch.device("cuda", 0)
    for _, ahead, plain in zip(range(3), module.train_dataloader(), batches(job, settings, 0), strict=False):
        torch.testing.assert_close(ahead, plain)
        assert not multiprocessing.active_children()


@pytest.fixture
def srun(monkeypatch):
    """Makes this process the sixth task of `srun -n 8` on two nodes, with some GPUs in sight."""

    def start(gpus, **variables):
        for name, value in {
            "NTASKS": 8,
            "STEP_NUM_TASKS": 8,
            "NNODES": 2,
            "PROCID": 5,
            "LOCALID": 1,
            **variables,
        }.items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        return placement(current_launch(), devices=1, mixed_precision=False)

    return start


def test_a_command_typed_inside_an_allocation_is_one_process(monkeypatch):
    for name, value in {"SLURM_NTASKS": 8, "SLURM_NNODES": 2, "SLURM_PROCID": 5}.items():
        monkeypatch.setenv(name, str(value))
    assert current_launch() == Launch()


@pytest.mark.parametrize("nodes", [1, 2, 3])
def test_srun_needs_no_tasks_per_node_and_no_equal_nodes(srun, nodes):
    trainer = Trainer(**srun(gpus=0, NNODES=nodes), logger=False)
    trainer.strategy.cluster_environment.validate_settings(trainer.num_devices, trainer.num_nodes)
    assert (trainer.world_size, trainer.global_rank, trainer.strategy.root_device.type) == (8, 5, "cpu")


def test_each_slurm_task_gets_a_gpu_of_its_own(srun):
    assert srun(gpus=4)["devices"] == [1]
    with pytest.raises(InputError, match=r"4 processes on this node would share 1 GPUs.*--gpus-per-task"):
        srun(gpus=1)
    assert srun(gpus=1, GPUS_PER_TASK=1)["devices"] == [0]
