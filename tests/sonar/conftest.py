import pytest

from fathomer.sonar.data.pairs import read_pairs


@pytest.fixture(scope="session")
def patches(pairs_file):
    """The two sides of twelve simulated pairs."""
    part = read_pairs(pairs_file, ["test"])["test"]
    return part.patches[part.pairs[::20][:12].T]
