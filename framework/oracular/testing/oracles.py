"""Checks for the two oracles of a game."""

import hypothesis.strategies as st
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Ball, Box, Domain
from oracular.games.oracles import BayesOracle, MaxOracle, Objective
from oracular.games.strategies import Prior
from oracular.testing.checking import GENERATORS, Check, Suite, require

_search, _bayes = Suite(), Suite()
_DOMAINS = st.sampled_from([Box(-3, 5), Box([0, 10], [1e-3, 20]), Ball([1, 1], 2)])


def max_oracle_checks(oracle: MaxOracle, *, examples: int | None = None) -> list[Check]:
    """Return the checks of a max oracle. For a slow one, `examples` limits the trials."""
    return _search.on(oracle, examples)


def bayes_oracle_checks(oracle: BayesOracle, atoms: Floats) -> list[Check]:
    """Return the checks of a Bayes oracle, which ask it about priors on `atoms`.

    `atoms` is (atoms, parameters): several points from all over the game's domain.
    """
    return _bayes.on((oracle, atoms), None if oracle.exact else 1)


def _hill(domain: Domain, top: Floats) -> Objective:
    return lambda points: -(((points - top) / domain.width) ** 2).sum(axis=1)


@_search.holds(domain=_DOMAINS, rng=GENERATORS)
def stays_in_the_domain(oracle: MaxOracle, domain: Domain, rng: np.random.Generator) -> None:
    """The objective is called only inside the domain, even when it rises towards the outside."""
    rising = _hill(domain, domain.high + domain.width)

    def guarded(points: Floats) -> Floats:
        outside = abs(domain.project(points) - points) / domain.width
        require(
            outside.max(initial=0) < 1e-9, f"a point {outside.max(initial=0):.2g} widths outside"
        )
        return rising(points)

    guarded(oracle.maximise(guarded, domain, rng).points)


@_search.holds(domain=_DOMAINS, rng=GENERATORS)
def reports_true_values_in_order(
    oracle: MaxOracle, domain: Domain, rng: np.random.Generator
) -> None:
    """There is at least one peak, each with the objective's own value, the highest first."""

    def waves(points: Floats) -> Floats:
        unit = domain.to_unit(points).sum(axis=1)
        return np.asarray(np.cos(15 * unit) + unit)

    peaks = oracle.maximise(waves, domain, rng, domain.sample(2, rng))
    require(len(peaks.values), "no peak")
    require(
        np.allclose(peaks.values, waves(peaks.points)), "values that the objective does not take"
    )
    require((np.diff(peaks.values) <= 0).all(), f"the values {peaks.values}")


@_search.holds(domain=_DOMAINS, rng=GENERATORS)
def finds_the_top_of_a_hill(oracle: MaxOracle, domain: Domain, rng: np.random.Generator) -> None:
    """The top of a concave quadratic is found to within 5% of the domain's width."""
    top = domain.sample(1, rng)[0]
    found = oracle.maximise(_hill(domain, top), domain, rng).points[0]
    require((abs(found - top) <= 0.05 * domain.width).all(), f"{found} in place of {top}")


@_search.holds(4, domain=_DOMAINS, seed=st.integers(0, 1000))
def search_repeats_with_its_seed(oracle: MaxOracle, domain: Domain, seed: int) -> None:
    """All randomness comes from the generator that is passed in."""
    hill = _hill(domain, domain.low + domain.width / 3)
    first, again = (oracle.maximise(hill, domain, np.random.default_rng(seed)) for _ in range(2))
    require(np.array_equal(first.points, again.points), "two results for one seed")


def _prior(atoms: Floats, rng: np.random.Generator) -> Prior:
    weights = rng.dirichlet(np.full(len(atoms), 0.5)) + 1e-3
    return Prior(atoms, weights / weights.sum())


def _slack(oracle: BayesOracle, risks: Floats) -> float:
    return float(abs(risks).max()) * (1e-6 if oracle.exact else 0.3)


@_bayes.holds(5, rng=GENERATORS)
def risks_match_the_risk_function(
    subject: tuple[BayesOracle, Floats], rng: np.random.Generator
) -> None:
    """A reply's risks are what `risk` gives for its rule at the same atoms."""
    oracle, atoms = subject
    reply = oracle.respond(_prior(atoms, rng))
    again = oracle.risk(reply.rule)(atoms)
    apart = reply.prior.weights @ abs(again - reply.risks)
    require(apart <= _slack(oracle, again), f"{reply.risks} against {again}")


@_bayes.holds(5, rng=GENERATORS)
def no_other_reply_is_better(subject: tuple[BayesOracle, Floats], rng: np.random.Generator) -> None:
    """Under its own prior, a reply has no more mean risk than the reply to any other prior."""
    oracle, atoms = subject
    replies = [oracle.respond(_prior(atoms, rng)) for _ in range(3)]
    for reply in replies:
        least = min(reply.prior.weights @ other.risks for other in replies)
        require(
            reply.value <= least + _slack(oracle, reply.risks), f"{reply.value} against {least}"
        )


@_bayes.holds(2, rng=GENERATORS)
def solves_the_game_on_atoms(subject: tuple[BayesOracle, Floats], rng: np.random.Generator) -> None:
    """`solve_on_atoms` gives a prior under whose reply no atom's risk is far above the mean."""
    oracle, atoms = subject
    reply = oracle.solve_on_atoms(_prior(atoms, rng), 0.01)
    weights, highest = reply.prior.weights, reply.risks.max()
    require(weights.min() >= 0 and abs(weights.sum() - 1) < 1e-9, f"the weights {weights}")
    allowed = 0.05 * abs(reply.value) + _slack(oracle, reply.risks)
    require(
        highest - reply.value <= allowed, f"a risk of {highest} against a mean of {reply.value}"
    )
