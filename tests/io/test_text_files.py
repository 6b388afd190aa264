import csv

import pytest

from fathomer import InputError
from fathomer.depth.config import PIPELINE
from fathomer.io.csv_files import read_table, write_table
from fathomer.io.documents import read_mapping
from fathomer.reports.page import Report
from fathomer.reports.table import Table
from fathomer.training.options import RecipeOptions


@pytest.mark.parametrize(
    "text",
    [
        "name,x_m\na,1.5\n",
        "\ufeffNAME;X (m)\r\na;1,5\r\n;\r\n",
        "Dive 3, port side\n\n x_m \t Name\n1.5\ta\n",
        'sep=,\nname,x_m,,\n# a note\n"a", 1.5,,\nname,x_m,,\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, newline="")
    rows = read_table(tmp_path / "t.csv", {"name": (), "x_m": ()}, ("name", "x_m"))
    assert [(row.text("name"), row.number("x_m")) for row in rows] == [("a", 1.5)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,x_m\na,1,5\n", "line 2: there are more"),
        ("name,x_m\na,n/a\n", "not a number"),
        ("a,b\n", "no line names"),
    ],
)
def test_table_faults_are_named(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "t.csv", {"name": (), "x_m": ()}, ("name", "x_m"))[0].number("x_m")


def test_text_stays_text_in_tables_and_pages(tmp_path):
    write_table(tmp_path / "t.csv", ["name", "x"], [("=cmd()", -1.5)])
    assert list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))[1] == ["'=cmd()", "-1.5"]
    tag = "<script>alert(1)</script>"
    page = Report(tag).text(tag).tables(Table(tag, [tag], [[tag]])).write(tmp_path / "r.html").read_text()
    assert "<script>" not in page and page.count("&lt;script&gt;") == 6


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.yaml", b"a: " + b"[" * 5000, "nested deeper"),
        ("a.json", b"[" * 100_000, "nested deeper"),
        ("a.yaml", b"a: &x [1]\nb: [*x, *x]", "aliases"),
        ("a.yaml", b"#" * 1_100_000, "limit"),
        ("a.yaml", "a: 1".encode("utf-16"), "UTF-8"),
    ],
    ids=["yaml-depth", "json-depth", "aliases", "size", "utf-16"],
)
def test_documents_past_a_limit_are_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_mapping(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.yaml", "\ufeffPreset: Paper\r\nTraining:\r\n\tLearning-Rate: 2e-4\r\n\tsteps: 7\r\n"),
        ("c.toml", 'preset = "paper"\n[training]\nlearning_rate = 2e-4\nsteps = 7'),
        ("c.json", '{"preset": "paper", "training": {"learning_rate": 2e-4, "steps": 7}}'),
    ],
)
def test_configuration_is_laid_over_the_preset(tmp_path, name, text):
    (tmp_path / name).write_text(text, newline="")
    config = PIPELINE.configure(RecipeOptions.of({"config": tmp_path / name, "seed": 3}))
    training = config.training
    assert (config.loss.feature, training.learning_rate, training.steps, training.epochs, training.seed) == (
        0.05,
        2e-4,
        7,
        None,
        3,
    )


def test_unknown_keys_and_two_lengths_are_errors():
    with pytest.raises(InputError, match=r"training\.speed: unknown key"):
        PIPELINE.configure(RecipeOptions.of({"config": {"training": {"speed": 1}}}))
    with pytest.raises(InputError, match="one of minutes"):
        PIPELINE.configure(RecipeOptions.of({"minutes": 1, "steps": 2}))


def eastings(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    units = {"east": {"m": 1, "ft": 0.3048}}
    rows = read_table(tmp_path / "a.csv", {"east": ["easting"], "north": []}, ["east"], units=units)
    return [row.optional_number("east") for row in rows]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('east,north\n"512,340",7.5', [512340]),
        ("east;north\n512,340;7,5", [512.34]),
        ("east;north\n512.340;7,5", [512340]),
        ("east;north\n512.340;7", [512.34]),
        ("east;north\n0,000;1506456461.865\n7,015;1506456462.5", [0, 7.015]),
        ('east,north\n"1,512,340",7\n"512,340.25",8', [1512340, 512340.25]),
        ("east;north\n512.340,25;7", [512340.25]),
        ("Easting (ft),north\n10,7\n,8\nNaN,9", [3.048, None, None]),
        ("east_ft,north\n10,7", [3.048]),
        ("east,north\n[ft],[ft]\n10,7", [3.048]),
    ],
)
def test_numbers_and_units_are_read_as_the_table_states_them(tmp_path, text, values):
    assert eastings(tmp_path, text) == pytest.approx(values)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('east,north\n"512,340","7,120"', "line 2.*decimals or thousands"),
        ("East (furlongs),north\n1,2", "is in furlongs"),
        ("east_m,north\nft,ft\n1,2", "row of units"),
        ("east;north\n1,2.3,4;5", "not a number"),
    ],
)
def test_an_ambiguous_number_or_unit_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        eastings(tmp_path, text)


def test_written_times_and_positions_keep_their_digits(tmp_path):
    write_table(tmp_path / "a.csv", ["time_s", "north_m", "share"], [(1506456461.865, 6445123.456, 0.000012345)])
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == "1506456461.865,6445123.456,1.2345e-05"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "preset: fast\npreset: paper"),
        ("a.yaml", "training: {seed: 1, Seed: 2}"),
        ("a.json", '{"training": {"seed": 1, "seed": 2}}'),
    ],
)
def test_a_key_given_twice_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="given twice"):
        PIPELINE.configure(RecipeOptions(config=tmp_path / name))


def test_rules_and_totals_are_no_rows(tmp_path):
    (tmp_path / "a.csv").write_text("frame,east\n-,-\n0,1.5\n1,2\nTotal,3.5\n```\n")
    rows = read_table(tmp_path / "a.csv", {"frame": [], "east": []}, ["east"])
    assert [row.number("east") for row in rows] == [1.5, 2]
