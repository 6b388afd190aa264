import numpy as np

from fathomer.depth.two_eyes.edges import Outlines
from fathomer.depth.two_eyes.membrane import Membrane

SHAPE = (21, 30)
NO_OUTLINES = Outlines(line=np.zeros(SHAPE, bool), halo=np.zeros(SHAPE, bool))


def test_a_plane_is_in_balance():
    y, x = np.indices(SHAPE, np.float32)
    plane = 0.1 * x - 0.2 * y
    assert np.abs(Membrane(plane, NO_OUTLINES, 6).tension(plane)[1:-1, 1:-1]).max() < 1e-4


def test_it_settles_where_an_exact_solver_does():
    rng = np.random.default_rng(0)
    membrane = Membrane(np.zeros(SHAPE, np.float32), NO_OUTLINES, 6)
    stiffness = (rng.random(SHAPE) < 0.1).astype(np.float32)
    force = stiffness * rng.normal(1, 1, SHAPE).astype(np.float32)
    impulses = np.eye(force.size, dtype=np.float32).reshape(-1, *SHAPE)
    matrix = np.array([(stiffness * impulse + membrane.tension(impulse)).ravel() for impulse in impulses])
    exact = np.linalg.solve(matrix, force.ravel()).reshape(SHAPE)
    np.testing.assert_allclose(membrane.settle(force, stiffness), exact, atol=0.01)
