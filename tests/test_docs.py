"""The guides' commands and Python examples, in order, as a reader would run them."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from fathomer.depth.config import PIPELINE
from fathomer.training.options import RecipeOptions
from tests import fake_ros

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

GUIDES = [page.name for page in PAGES if re.search("^```(sh|python)$", page.read_text(), re.MULTILINE)]


@pytest.mark.slow
@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_can_be_followed_to_its_end(guide, cli, monkeypatch):
    fake_ros.install(monkeypatch)
    blocks = re.findall(
        r"^```(sh|python|yaml)\n(.*?)^```", (ROOT / "docs" / guide).read_text(), re.MULTILINE | re.DOTALL
    )
    for language, text in blocks:
        if language == "python":
            exec(text, {})
        elif language == "yaml" and guide in ("depth.md", "training.md"):
            PIPELINE.configure(RecipeOptions.of({"config": yaml.safe_load(text)}))
        elif language == "sh":
            for line in re.sub(r"--minutes \d+", "--steps 8", text).splitlines():
                result = cli(*shlex.split(line)[1:])
                assert result.status == 0, (line, result.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_modules_exist(page):
    text = page.read_text()
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https?:)(.*?)\)", text)):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    for module in re.findall(r"`((?:core|io|reports|runtime|nn|training|tasks|depth|sonar)/[\w/]+\.py)`", text):
        assert (ROOT / "src" / "fathomer" / module).exists(), module
