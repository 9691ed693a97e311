"""The weight under which a mean risk is taken, as a quadrature rule on the parameter set."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from oracular.arrays import Floats, cartesian_product
from oracular.errors import InputError
from oracular.games.domains import Ball, Box, Domain, Simplex
from oracular.games.oracles import Objective
from oracular.games.strategies import Prior
from oracular.models.grids.survey import Survey
from oracular.models.statement.constraints import ConstrainedSet
from oracular.models.statement.functions import NumericFunction
from oracular.models.statement.parameter_sets import lattice_of
from oracular.numerics.quadrature import gauss_legendre

_ORDER = 4
_FEWEST_INSIDE = 24
_TAILS = np.array([1e-5, 1e-3, 0.02, 0.1, 0.3])


def typical_prior(survey: Survey, typical: Any, count: float) -> Prior:
    """Return about `count` quadrature nodes, with weights that follow a density and sum to one.

    Up to two dimensions the rule is Gauss's, on panels that follow both the information in the
    data and the density. Beyond that it is a Sobol sequence.

    Args:
        survey: The model's parameter set, and where its functions jump.
        typical: None for the uniform density, a function of the parameters, a SciPy distribution,
            or a list of one for each parameter. It is restricted to the set.
        count: The number of nodes to aim at.
    """
    domain, density = survey.domain, _density(typical, survey.domain)
    whole = domain.whole if isinstance(domain, ConstrainedSet) else domain
    lattice = lattice_of(domain)
    strides = lattice.strides if lattice else np.zeros(domain.dim)
    if (domain.dim <= 2 or survey.is_factored) and not isinstance(whole, Simplex):
        count *= 1 if isinstance(domain, Box) else 2
        counts = [count ** (1 / domain.dim)] * domain.dim
        if domain.dim > 2:
            counts = list(survey.counts(count, count))
        box = domain if isinstance(domain, Box) else Box(domain.low, domain.high)
        evens = [np.linspace(0, 1, math.ceil(each / _ORDER) + 1) for each in counts]
        edges = [box.from_unit(np.tile(u[:, None], domain.dim))[:, i] for i, u in enumerate(evens)]
        for axis, places in survey.discontinuities.items():
            edges[axis] = np.union1d(edges[axis], places if len(places) < 4 * len(evens[0]) else [])
        if density:
            edges = list(map(np.union1d, edges, _quantiles(density, domain)))
        rules = [gauss_legendre(each, _ORDER) for each in edges]
        for axis, (nodes, _) in enumerate(rules):
            if lattice and 2 * len(nodes) * strides[axis] > domain.width[axis]:
                rules[axis] = lattice.values(axis), np.ones(len(lattice.values(axis)))
        atoms, weights = _product(rules)
    else:
        atoms = _uniform_sample(whole, count, strides)
        weights = np.ones(len(atoms))
    atoms = lattice.project(atoms) if lattice else atoms
    projected = domain.project(atoms)
    inside = (abs(projected - atoms) <= 1e-12 * domain.width).all(axis=1)
    # A thin set holds next to no nodes, so there the nearest points stand for them.
    kept = inside if inside.sum() >= min(_FEWEST_INSIDE, len(atoms) / 4) else slice(None)
    atoms, weights = projected[kept], weights[kept]
    if density:
        weights = weights * density(atoms)
    if not weights.sum() > 0:
        raise InputError("typical puts no weight on the parameter set")
    return Prior(atoms, weights).only(weights > 1e-14 * weights.max())


def _density(typical: Any, domain: Domain) -> Objective | None:
    if typical is None:
        return None
    if callable(typical) and not hasattr(typical, "pdf"):
        function = NumericFunction("typical", typical, domain.dim)
    else:
        laws = typical if isinstance(typical, list | tuple) else [typical]
        if len(laws) not in (1, domain.dim) or not all(
            hasattr(law, "rvs") or hasattr(law, "pdf") for law in laws
        ):
            raise InputError(
                "typical must be a density function, a SciPy distribution, "
                "or a list of one distribution for each parameter"
            )

        def joint(*point: Floats) -> Any:
            if len(laws) < len(point) and not hasattr(laws[0], "support"):
                return laws[0].pdf(np.stack(point, axis=-1))
            return math.prod(
                law.pdf(x) if hasattr(law, "pdf") else law.pmf(np.round(x))
                for law, x in zip(laws * (len(point) // len(laws)), point, strict=True)
            )

        joint.__name__ = "<lambda>"  # so that errors name no function of ours
        function = NumericFunction("typical", joint, domain.dim)

    def checked(atoms: Floats) -> Floats:
        values = function.scalars(atoms)
        if values.min() < 0:
            raise function.fault(atoms[values.argmin()], "is negative")
        return values

    return checked


def _quantiles(density: Objective, domain: Domain) -> list[Floats]:
    """Some quantiles of each marginal, from a grid that grows finer towards the bounds."""
    ends = np.geomspace(
        1e-10, 0.02, 400 if domain.dim == 1 else 30 if domain.dim == 2 else 15 - 3 * domain.dim
    )
    unit = np.unique(
        [
            *ends,
            *(1 - ends),
            *np.linspace(
                0,
                1,
                4001 if domain.dim == 1 else 141 if domain.dim == 2 else 2 ** (7 - domain.dim) + 1,
            ),
        ]
    )
    edges = (domain.low + domain.width * unit[:, None]).clip(domain.low, domain.high).T
    atoms, volumes = _product([gauss_legendre(each, 1) for each in edges])
    atoms = lattice.project(atoms) if (lattice := lattice_of(domain)) else atoms
    inside = (domain.project(atoms) == atoms).all(axis=1) & (volumes > 0)
    masses = np.zeros(len(atoms))
    if inside.any():
        masses[inside] = volumes[inside] * density(atoms[inside])
    masses, levels = masses.reshape([len(unit) - 1] * domain.dim), np.r_[_TAILS, 0.5, 1 - _TAILS]
    found = []
    for axis, each in enumerate(edges):
        below = np.append(
            0, np.moveaxis(masses, axis, 0).reshape(len(each) - 1, -1).sum(1).cumsum()
        )
        found.append(np.interp(levels * below[-1], below, each))
    return found


def _product(rules: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    nodes, weights = zip(*rules, strict=True)
    atoms = cartesian_product(nodes)
    return atoms, functools.reduce(np.multiply.outer, weights).ravel()


def _uniform_sample(whole: Domain, count: float, strides: Floats) -> Floats:
    """A Sobol sequence in a box, a ball or a simplex. Its seed differs with its size."""
    power, dim = round(math.log2(count)), whole.dim
    size = dim - isinstance(whole, Simplex) + isinstance(whole, Ball)
    cube = scipy.stats.qmc.Sobol(size, rng=power).random_base2(power).clip(1e-12, 1 - 1e-12)
    if isinstance(whole, Simplex):  # each cell takes a Beta(1, cells after it) share of the rest
        left = np.cumprod(cube ** (1 / np.arange(size, 0, -1)), axis=1)
        return np.asarray(-np.diff(left, prepend=1, append=0))
    if isinstance(whole, Ball):
        normal = scipy.special.ndtri(cube[:, 1:])
        lengths = whole.radius * cube[:, :1] ** (1 / dim) / np.linalg.norm(normal, axis=1)[:, None]
        return np.asarray(whole.center + lengths * (abs(normal) if whole.positive else normal))
    return np.asarray(whole.low - strides / 2 + (whole.width + strides) * cube)
