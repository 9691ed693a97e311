"""Checks for the samplers and solvers of the walk, on points that are vectors."""

import hypothesis.strategies as st
import numpy as np

from oracular.arrays import Floats
from oracular.subspace.objectives import FunctionObjective
from oracular.subspace.samplers import SubspaceSampler
from oracular.subspace.solvers import BlackBoxSolver, Minimum
from oracular.subspace.spaces import Plane
from oracular.testing.checking import GENERATORS, Check, Suite, require, skip

_sampler, _solver = Suite(), Suite()
_SIZES = st.integers(1, 30)
_SCALES = st.sampled_from([1.0, 0.0, 1e-8, 1e8])


def sampler_checks(sampler: SubspaceSampler[Floats]) -> list[Check]:
    """Return the checks that a sampler's subspaces hold the point and span the space."""
    return _sampler.on(sampler)


def solver_checks(solver: BlackBoxSolver) -> list[Check]:
    """Return the checks that a black-box solver descends, and reports true values."""
    return _solver.on(solver)


def _same(one: Floats, other: Floats) -> bool:
    return bool(
        np.linalg.norm(one - other) <= 1e-9 * max(np.linalg.norm(one), np.linalg.norm(other))
    )


@_sampler.holds(25, size=_SIZES, scale=_SCALES, rng=GENERATORS)
def holds_the_point(
    sampler: SubspaceSampler[Floats], size: int, scale: float, rng: np.random.Generator
) -> None:
    """Each subspace holds the point that it was drawn for, even zero, which stays as it was."""
    point = scale * rng.standard_normal(size)
    given = point.copy()
    subspace = sampler.sample(given, rng)
    back = subspace.lift(subspace.project(point))
    require(np.array_equal(given, point), "the point was changed")
    require(_same(back, point), f"a subspace {np.linalg.norm(back - point):.2g} away")


@_sampler.holds(size=_SIZES, rng=GENERATORS)
def project_undoes_lift(
    sampler: SubspaceSampler[Floats], size: int, rng: np.random.Generator
) -> None:
    """Lifting coordinates and projecting the result gives those coordinates."""
    subspace = sampler.sample(point := rng.standard_normal(size), rng)
    coordinates = rng.standard_normal(np.shape(subspace.project(point)))
    back = subspace.project(subspace.lift(coordinates))
    require(_same(back, coordinates), f"{back} in place of {coordinates}")


@_sampler.holds(4, size=st.integers(2, 12), rng=GENERATORS)
def reaches_every_direction(
    sampler: SubspaceSampler[Floats], size: int, rng: np.random.Generator
) -> None:
    """Many subspaces through one point together span the space, so that no walk is trapped."""
    point, moves = rng.standard_normal(size), []
    for _ in range(30 * size):
        subspace = sampler.sample(point, rng)
        start = subspace.project(point)
        moves.append(subspace.lift(start + rng.standard_normal(np.shape(start))) - point)
    rank = np.linalg.matrix_rank(np.array(moves), 1e-8)
    require(rank == size, f"{rank} directions of {size}")


@_sampler.holds(4, seed=st.integers(0, 1000))
def sampling_repeats_with_its_seed(sampler: SubspaceSampler[Floats], seed: int) -> None:
    """All randomness comes from the generator that is passed in."""
    point, other = np.linspace(1, 2, 40), np.cos(np.arange(40.0))
    first, again = (sampler.sample(point, np.random.default_rng(seed)) for _ in range(2))
    require(
        _same(*(each.lift(each.project(other)) for each in (first, again))),
        "two results for one seed",
    )


class _Bowl:
    """A convex quadratic, some planes through one point, and what a solver makes of them."""

    def __init__(self, solver: BlackBoxSolver, size: int, rng: np.random.Generator) -> None:
        root = np.eye(size) + rng.standard_normal((size, size)) / (3 * np.sqrt(size))
        self.hessian, self.bottom = root.T @ root, rng.standard_normal(size)
        self.start = rng.standard_normal(size)
        bases = np.linalg.qr(rng.standard_normal((3, size, min(size, 3))))[0]
        self.planes = [Plane.through(self.start, basis) for basis in bases]
        objective = FunctionObjective(self.value, lambda x: self.hessian @ (x - self.bottom))
        starts = [plane.project(self.start) for plane in self.planes]
        self.found: list[Minimum] = list(solver.solve(objective, self.planes, starts))
        require(
            len(self.found) == len(starts), f"{len(self.found)} minima for {len(starts)} subspaces"
        )

    def value(self, point: Floats) -> float:
        return float((point - self.bottom) @ self.hessian @ (point - self.bottom) / 2)


@_solver.holds(size=_SIZES, rng=GENERATORS)
def reports_true_values(solver: BlackBoxSolver, size: int, rng: np.random.Generator) -> None:
    """There is a minimum for each subspace, in order, with the objective's own value there."""
    bowl = _Bowl(solver, size, rng)
    for plane, found in zip(bowl.planes, bowl.found, strict=True):
        true = bowl.value(plane.lift(found.coordinates))
        require(np.isclose(found.value, true), f"{found.value} in place of {true}")


@_solver.holds(size=_SIZES, rng=GENERATORS)
def descends_a_bowl(solver: BlackBoxSolver, size: int, rng: np.random.Generator) -> None:
    """On a convex quadratic, a solver gains at least half of what the subspace allows."""
    bowl = _Bowl(solver, size, rng)
    for plane, found in zip(bowl.planes, bowl.found, strict=True):
        slope = plane.basis.T @ bowl.hessian @ (bowl.start - bowl.bottom)
        possible = slope @ np.linalg.solve(plane.basis.T @ bowl.hessian @ plane.basis, slope) / 2
        gained = bowl.value(bowl.start) - bowl.value(plane.lift(found.coordinates))
        require(gained >= possible / 2 - 1e-9, f"a gain of {gained:.3g} out of {possible:.3g}")


@_solver.holds(rng=GENERATORS)
def monotone_solver_never_climbs(solver: BlackBoxSolver, rng: np.random.Generator) -> None:
    """A solver that calls itself monotone never ends above its start, even on a rugged function."""
    if not solver.monotone:
        skip("the solver does not call itself monotone")

    def rugged(x: Floats) -> float:
        return float(x @ x - 3 * np.cos(7 * x).sum())

    start = 0.05 * rng.standard_normal(2)
    objective = FunctionObjective(rugged, lambda x: 2 * x + 21 * np.sin(7 * x))
    (found,) = solver.solve(objective, [Plane(np.eye(2))], [start.copy()])
    end = rugged(found.coordinates)
    require(end <= rugged(start), f"{end} from {rugged(start)}")
