"""Registers the subspace drivers, and the samplers and solvers that they can use."""

from oracular.hooks import Component, hookimpl

DRIVER, SAMPLER, SOLVER = "training driver", "sampler", "solver"

_COMPONENTS = [
    (DRIVER, "adaptive", "adaptive:adaptive", "For a black box: keep the directions that paid."),
    (DRIVER, "walk", "drivers:walk_driver", "Minimise in one random subspace after another."),
    (DRIVER, "grassmann", "grassmann:grassmann", "Turn a subspace until it holds the optimum."),
    (DRIVER, "grassmann-plain", "grassmann:grassmann_plain", "The same, with no past steps kept."),
    (SAMPLER, "affine", "samplers:AffineSampler", "A uniform plane through the point."),
    (SAMPLER, "qr", "samplers:QRSampler", "The span of the point and random directions."),
    (SAMPLER, "svd", "samplers:SVDSampler", "The same law as qr, by singular vectors."),
    (SAMPLER, "coordinate", "samplers:CoordinateSampler", "Free k of the coordinates."),
    (SOLVER, "newton", "newton:NewtonSolver", "Damped Newton, in many subspaces at once."),
    (SOLVER, "trust-region", "growing:TrustRegionSolver", "A model of values that may be noisy."),
    (SOLVER, "bfgs", "solvers:bfgs", "SciPy's BFGS, with or without a gradient."),
    (SOLVER, "l-bfgs-b", "solvers:l_bfgs_b", "SciPy's L-BFGS-B, with or without a gradient."),
    (SOLVER, "nelder-mead", "solvers:nelder_mead", "SciPy's simplex method, on values alone."),
    (SOLVER, "powell", "solvers:powell", "SciPy's Powell method, on values alone."),
]
_OF_LINEAR_MODELS = [
    ("multinomial", "multinomial", "Learn a few mixed rows that train the same model."),
    ("multinomial-plain", "multinomial_plain", "The same, starting from random mixtures."),
]


@hookimpl
def oracular_components() -> list[Component]:
    return [
        Component(role, name, f"oracular.subspace.{path}", summary)
        for role, name, path, summary in _COMPONENTS
    ] + [
        Component(DRIVER, name, f"oracular.linear.multinomial:{function}", summary)
        for name, function, summary in _OF_LINEAR_MODELS
    ]
