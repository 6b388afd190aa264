"""What the tests and the doctests share."""

import pytest


@pytest.fixture(autouse=True)
def _own_working_folder(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
