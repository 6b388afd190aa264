"""Opening one of a matcher's models by its name or its folder."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.runtime.bundled import model_path
from fathomer.runtime.engine import EngineName, Graph, open_graph
from fathomer.runtime.model_folder import ModelFolder
from fathomer.sonar.details import SonarDetails
from fathomer.sonar.kinds import KINDS
from fathomer.sonar.matching.baselines import BASELINES
from fathomer.sonar.matching.members import Member, NetworkMember

if TYPE_CHECKING:
    from torch import nn


def torch_module(folder: ModelFolder, file: str) -> "nn.Module":
    """One of a model's graphs, in PyTorch."""
    from fathomer.sonar.networks.build import load_network

    return load_network(folder).graph(file).eval()


def network_member(name: str, folder: ModelFolder, graph: Callable[[str], Graph]) -> NetworkMember:
    """The member of a stored model's kind, which runs the graphs that `graph` opens."""
    comparison = folder.manifest.config.get("network", {}).get("comparison")
    if comparison not in KINDS:
        raise InputError(folder.path, f"it is a matcher of an unknown kind, {comparison}", "Upgrade Fathomer")
    details = SonarDetails.parse(folder.manifest.details, folder.path)
    return KINDS[comparison].load("member")(name, details, graph)


def load_member(model: PathLike, engine: EngineName = "auto") -> Member:
    """A model folder, "bundled", or a baseline by name."""
    name = str(model).lower()
    if name in BASELINES and not Path(model).exists():
        return BASELINES[name](name)
    folder = ModelFolder.open(model_path(model), "sonar")

    def graph(file: str) -> Graph:
        return open_graph(folder, file, engine, lambda: torch_module(folder, file))

    return network_member(str(model), folder, graph)
