"""Every public function and command takes its options from the same declarations, and refuses any other."""

import inspect

import pytest
import typer

import fathomer
from fathomer import InputError
from fathomer.cli.commands import command_tree
from fathomer.core.options import Options, option
from fathomer.depth.data.options import FootageOptions
from fathomer.sonar.recordings.options import RecordingOptions


class Example(Options):
    width_m: float = option(1.0, help="The width.", flag="--width", gt=0)
    mirror: bool = option(False, help="Mirror it.")


def test_a_fault_names_the_option_as_both_interfaces_spell_it():
    with pytest.raises(InputError, match=r"--width \(width_m\): Input should be greater than 0"):
        Example.of({"width_m": -1})


def test_an_option_that_would_have_no_effect_is_refused_only_if_it_was_stated():
    Example.of({"width_m": None, "mirror": False}).refuse(["width_m", "mirror"], "nothing is drawn")
    with pytest.raises(InputError, match=r"--width.*no effect, since nothing is drawn"):
        Example.of({"width_m": 1.0}).refuse(["width_m", "mirror"], "nothing is drawn")


def test_choices_may_be_typed_in_any_case():
    assert RecordingOptions.of({"range_direction": "Up"}).range_direction == "up"
    assert FootageOptions.of({"packing": "Side by side"}).packing == "side-by-side"


@pytest.mark.parametrize(
    ("job", "name", "group"),
    [("depth", name, FootageOptions) for name in ("check", "train", "evaluate", "tune", "prune")]
    + [("sonar", name, RecordingOptions) for name in ("convert", "find", "mosaic", "train", "tune")],
)
def test_a_command_offers_every_option_of_its_group(job, name, group):
    command = typer.main.get_command(command_tree(job)).commands[job].commands[name]
    declared = {name for name in group.model_fields if group.command_line_form(name)}
    assert declared <= {parameter.name for parameter in command.params}


def functions_with_options():
    for package in (fathomer.depth, fathomer.sonar):
        for name in dir(package):
            function = getattr(package, name)
            if inspect.isfunction(function) and inspect.getfullargspec(function).varkw:
                yield pytest.param(function, id=f"{package.__name__}.{name}")


@pytest.mark.parametrize("function", list(functions_with_options()))
def test_an_unknown_keyword_is_refused_before_any_work(function, depth_model, footage, survey):
    arguments = {"model": depth_model, "out": "out.yaml", "board": "9x6:5", "query": survey / "00000.png"}
    data = footage if "depth" in function.__module__ else survey
    parameters = inspect.signature(function).parameters.values()
    required = [one.name for one in parameters if one.default is one.empty and one.kind is one.POSITIONAL_OR_KEYWORD]
    with pytest.raises(InputError, match="calibraton: there is no such option"):
        function(*(arguments.get(name, data) for name in required), calibraton="rig.yaml")
