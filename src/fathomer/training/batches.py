"""The batches of a run. Each is a function of the seed and the step alone, which makes resuming exact."""

from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import count

import numpy as np
import torch

from fathomer.core.arrays import Array
from fathomer.training.config import TrainSettings
from fathomer.training.job import NOISE_VALUES, Batch, Job


class Stream(IntEnum):
    """The independent streams of random numbers that come from a run's seed."""

    ORDER = 0
    NOISE = 1
    TORCH = 2


def batches(
    job: Job,
    settings: TrainSettings,
    first_step: int,
    rank: int = 0,
    processes: int = 1,
    refits_at: Callable[[int], bool] = lambda _step: False,
) -> Iterator[Batch]:
    """This process's share of each step's batch, so that N processes see what one would with N times the batch.

    The steps that refit draw the held-out examples too.
    """
    per_step = settings.batch_size * processes
    own_rows = slice(rank * settings.batch_size, (rank + 1) * settings.batch_size)
    for step in count(start=first_step):
        draws = range(step * per_step, (step + 1) * per_step)
        examples = job.examples + job.held_out_examples if refits_at(step) else job.examples
        indices = np.array([_example_at(draw, examples, settings.seed) for draw in draws[own_rows]])
        generator = np.random.default_rng([settings.seed, Stream.NOISE, step])
        noise = generator.random((per_step, NOISE_VALUES), dtype=np.float32)
        yield job.batch(indices, torch.from_numpy(noise[own_rows]))


def torch_seed(seed: int, step: int, rank: int) -> int:
    """For the random numbers that a step draws on its device, such as dropout's."""
    return int(np.random.SeedSequence([seed, Stream.TORCH, step, rank]).generate_state(1)[0])


def _example_at(draw: int, examples: int, seed: int) -> int:
    """The example that a run takes at its nth draw. Every epoch is shuffled anew."""
    epoch, place = divmod(draw, examples)
    return _shuffled(examples, seed, epoch)[place]


@lru_cache(maxsize=4)
def _shuffled(examples: int, seed: int, epoch: int) -> Array:
    return np.random.default_rng([seed, Stream.ORDER, epoch]).permutation(examples)
