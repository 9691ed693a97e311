"""Draws reduced to sufficient statistics, against statistics stated by hand and raw samples."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import oracular
from oracular import Model
from oracular.games.context import Context
from oracular.games.strategies import Prior
from oracular.games.verification import verify
from oracular.models.compile.compiler import _family_of
from oracular.models.grids.draws import DataSource
from oracular.models.grids.posterior import PosteriorRule
from oracular.models.laws.statistic_laws import gamma_spread_law
from oracular.models.reductions.summarising import Summarising
from oracular.models.statement.parameter_sets import domain_of
from oracular.numerics.quadrature import gauss_legendre


class Cubed(stats.rv_continuous):
    """The cube of a draw is exponential, and `ripple` spoils that."""

    def _argcheck(self, rate, ripple):
        return rate > 0

    def _pdf(self, x, rate, ripple):
        total = 1 + ripple * rate**2 / (rate**2 + 15**2)
        return 3 * rate * x**2 * np.exp(-rate * x**3) * (1 + ripple * np.cos(15 * x**3)) / total

    def _rvs(self, rate, ripple, size=None, random_state=None):
        return (random_state.exponential(size=size) / rate) ** (1 / 3)


class Heavy(Cubed):
    def _pdf(self, x, rate, ripple):
        return 1.0001 * super()._pdf(x, rate, ripple)


CUBED = Cubed(a=0)

# One draw, the bounds, and the law of a sufficient statistic of n draws.
BY_HAND = {
    "normal mean": (lambda u: stats.norm(u, 9), (90, 99), lambda u, n: stats.norm(u, 9 / n**0.5)),
    "normal spread": (lambda s: stats.norm(3, s), (1, 2), lambda s, n: stats.chi2(n, scale=s**2)),
    "Laplace": (lambda s: stats.laplace(1, s), (1, 3), lambda s, n: stats.gamma(n, scale=s)),
    "Pareto": (lambda a: stats.pareto(a), (1, 3), lambda a, n: stats.gamma(n, scale=1 / a)),
    "beta": (lambda a: stats.beta(1, a), (1, 3), lambda a, n: stats.gamma(n, scale=1 / a)),
    "a subclass": (lambda a: CUBED(a, 0), (1, 3), lambda a, n: stats.gamma(n, scale=1 / a)),
    "inverse Gaussian": (lambda u: stats.invgauss(u), (1, 2), lambda u, n: stats.invgauss(u / n)),
    "Poisson": (lambda u: stats.poisson(u), (0, 2), lambda u, n: stats.poisson(n * u)),
    "geometric": (lambda p: stats.geom(p), (0.3, 1), lambda p, n: stats.nbinom(n, p)),
}


def is_summarised(model):
    return [type(each).__name__ for each in model.game().reductions] == ["Summarising"]


def first(parameter, *_):
    return parameter


def check_on_raw_samples(found, draw, target=first):
    """At the prior's heaviest atom, the risk of a minimax rule is the value of the game."""
    prior = found.outcome.prior
    atom = prior.atoms[prior.weights.argmax()]
    losses = (found.estimator(draw(np.random.default_rng(0), *atom)) - target(*atom)) ** 2
    margin = 4 * stats.sem(losses)
    assert found.lower - margin <= losses.mean() <= found.upper + margin


@pytest.mark.parametrize("name", BY_HAND)
def test_a_sample_has_the_bounds_of_its_statistic_stated_by_hand(name):
    law, bounds, by_hand = BY_HAND[name]
    found = oracular.solve(Model(law, [bounds], samples=20), slack=0)
    exact = oracular.solve(Model(lambda a: by_hand(a, 20), [bounds]), slack=0)
    assert found.upper <= 1.0001 * found.lower
    assert found.lower <= exact.upper
    assert exact.lower <= found.upper
    assert found.evidence["upper"]["maximum"] == "bounded"
    check_on_raw_samples(found, lambda rng, a: law(a).rvs((10_000, 20), random_state=rng))


def test_a_thousand_bernoulli_draws_have_the_known_risk_and_rule():
    found = oracular.solve(Model(lambda p: stats.bernoulli(p), [(0, 1)], samples=1000), slack=0)
    assert found.lower <= 0.25 / (1 + 1000**0.5) ** 2 <= found.upper <= 1.0001 * found.lower
    assert "Bernstein" in found.evidence["upper"]["note"]
    expected = (300 + 1000**0.5 / 2) / (1000 + 1000**0.5)
    assert found.estimator(np.arange(1000) < 300) == pytest.approx(expected, abs=1e-3)


def test_torch_draws_are_reduced_too():
    torch = pytest.importorskip("torch")
    model = Model(lambda rate: torch.distributions.Exponential(rate), [(1, 2)], samples=9)
    exact = oracular.solve(Model(lambda rate: stats.gamma(9, scale=1 / rate), [(1, 2)]))
    assert oracular.solve(model).upper == pytest.approx(exact.upper, rel=1e-4)


SAMPLES = {
    "gamma shape": (lambda k: stats.gamma(k), [(0.5, 3)]),
    "truncated normal": (lambda u: stats.truncnorm(-2 - u, 2 - u, u), [(-1, 1)]),
    "uniform": (lambda a: stats.uniform(0, a), [(1, 2)]),
    "shifted exponential": (lambda a: stats.expon(a), [(0, 1)]),
    "uniform with two ends": (lambda a, b: stats.uniform(a, b - a), [(0, 0.3), (1, 1.5)]),
    "serial numbers": (lambda n: stats.randint(1, n + 1), [range(20, 40)]),
    "two-parameter exponential": (lambda a, s: stats.expon(a, s), [(0, 0.2), (1, 2)]),
    "Pareto": (lambda m, a: stats.pareto(a, scale=m), [(1, 1.1), (1, 2)]),
    "power": (lambda m, a: stats.powerlaw(a, scale=m), [(1, 1.1), (1, 2)]),
    "lognormal": (lambda m, s: stats.lognorm(s, scale=m), [(1, 2), (1, 2)]),
    "gamma": (lambda k, s: stats.gamma(k, scale=s), [(0.5, 2), (1, 2)]),
    "inverse gamma": (lambda k, s: stats.invgamma(k, scale=s), [(2, 3), (1, 2)]),
    "inverse Gaussian": (lambda u, s: stats.invgauss(u, scale=s), [(0.5, 1), (1, 2)]),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_statistics_have_the_law_and_the_likelihood_ratios_of_raw_samples(name):
    law, bounds = SAMPLES[name]
    game = Model(law, bounds, samples=8).game()

    @settings(max_examples=3)
    @given(st.integers(0, 1000))
    def check(seed):
        rng = np.random.default_rng(seed)
        atoms = game.domain.sample(2, rng)
        laws = [law(*(atom.astype(int) if name == "serial numbers" else atom)) for atom in atoms]
        data = laws[0].rvs((4000, 8), random_state=rng).astype(float)
        raw = np.array([getattr(it, "logpmf", getattr(it, "logpdf", 0))(data) for it in laws])
        ratios = np.diff(DataSource(game.family).log_likelihood(atoms)(slice(None), data), axis=0)
        assert ratios == pytest.approx(np.diff(raw.sum(axis=2), axis=0), abs=1e-8)
        space, statistics = game.grids.coarse, game.family.statistics_of(data)
        waves = [
            np.sin((x - statistics.mean(axis=0)) / statistics.std(axis=0) + 1).prod(axis=1)
            for x in (statistics, space.nodes)
        ]
        summed = space.masses(atoms[:1])[0] @ waves[1]
        assert summed == pytest.approx(waves[0].mean(), abs=4.5 * stats.sem(waves[0]) + 1e-3)

    check()


@pytest.mark.parametrize("count", [3, 12])
def test_the_extremes_of_uniform_draws_have_their_joint_law_on_any_cells(count):
    game = Model(lambda a, b: stats.uniform(a, b - a), [(0, 0.5), (1, 2)], samples=count).game()
    space, rng = game.grids.coarse, np.random.default_rng(0)
    atoms = np.vstack([game.domain.sample(5, rng), [[0, 2], [0.5, 1]]])
    (x, y), (a, b) = (axis.points for axis in space.axes), atoms.T[:, :, None, None]
    within = ((np.minimum(y, b) - np.maximum(x[:, None], a)).clip(0) / (b - a)) ** count
    exact = -np.diff(np.diff(within, axis=1)).reshape(len(atoms), -1)
    values, weights = rng.random((space.size, 2)), rng.random((2, len(atoms)))
    assert space.masses(atoms) == pytest.approx(exact, abs=1e-13)
    assert space.expect(atoms, values) == pytest.approx(exact @ values, rel=1e-9)
    assert space.mixtures(atoms, weights) == pytest.approx(weights @ exact, abs=1e-13)


class BareUniform(stats.rv_continuous):
    def _pdf(self, x):
        return np.full_like(x, 0.5)

    def _ppf(self, levels):
        return 2 * levels - 1


MOVING = {
    "uniform with no cdf": (lambda a, b: BareUniform(a=-1, b=1)(a, b), [(0, 0.1), (1, 1.2)]),
    "uniform": (lambda a, b: stats.uniform(a, b - a), [(0, 0.3), (1, 1.5)]),
    "Pareto": (lambda m, a: stats.pareto(a, scale=m), [(1, 1.2), (1, 2)]),
    "uniform location": (lambda a: stats.uniform(a, 1), [(0, 0.1)]),
}


@pytest.mark.parametrize("name", MOVING)
def test_both_bounds_hold_on_raw_draws_whose_support_moves(name, tmp_path):
    law, bounds = MOVING[name]
    model, rng = Model(law, bounds, samples=5, target=first), np.random.default_rng(0)
    oracular.solve(model, tolerance=0.1, slack=0).save(tmp_path / "result.json")
    found = oracular.load(tmp_path / "result.json")
    assert found.gap <= 0.1
    assert found.evidence["upper"]["method"] == "quadrature"
    check_on_raw_samples(found, lambda rng, *at: law(*at).rvs((20_000, 5), random_state=rng))
    atoms, weights = found.prior.atoms.T, found.prior.weights
    data = law(*atoms[:, rng.choice(len(weights), 1500, p=weights), None]).rvs((1500, 5), rng)
    joint = weights * law(*atoms).pdf(data[:, :, None]).prod(axis=1)
    posterior = joint / joint.sum(axis=1, keepdims=True)
    variances = posterior @ atoms[0] ** 2 - (posterior @ atoms[0]) ** 2
    assert variances.mean() == pytest.approx(found.lower, abs=4 * stats.sem(variances))


@pytest.mark.parametrize("count", [2, 3, 24, 1000])
def test_the_spread_of_gamma_draws_has_its_known_mean(count):
    shapes = np.array([[0.05], [1], [400]])
    logs, weights = gauss_legendre(np.linspace(-70, 12, 1500), 8)
    spreads = np.exp(logs)
    masses = np.exp(gamma_spread_law(shapes, count).log_density(spreads)) * spreads * weights
    means = count * (special.digamma(count * shapes) - special.digamma(shapes) - np.log(count))
    assert masses.sum(axis=1) == pytest.approx(1, abs=1e-9)
    assert masses @ spreads == pytest.approx(means.ravel(), rel=1e-8)


def test_gamma_draws_with_two_parameters_meet_a_reference_value():
    def law(shape, mean):
        return stats.gamma(shape, scale=mean / shape)

    def target(shape, mean):
        return np.log(mean)

    model = Model(law, [(0.5, 3), (20, 150)], samples=24, target=target)
    found = oracular.solve(model, tolerance=0.05, slack=0)
    assert found.lower <= 0.0704
    assert 0.0675 <= found.upper <= 1.05 * found.lower
    check_on_raw_samples(found, lambda rng, k, m: rng.gamma(k, m / k, (20_000, 24)), target)


def test_arms_are_reduced_one_by_one_wherever_they_stand():
    def laws(rate):
        return [stats.poisson(rate), stats.expon(scale=rate)] * 5 + [stats.binom(4, rate / 2)]

    def by_hand(rate):
        return [stats.poisson(5 * rate), stats.gamma(5, scale=rate), stats.binom(4, rate / 2)]

    found, exact = (oracular.solve(Model(each, [(1, 2)]), slack=0) for each in (laws, by_hand))
    assert found.upper == pytest.approx(exact.upper, rel=1e-4)
    assert found.estimator([2, 1.5] * 5 + [3]) == pytest.approx(exact.estimator([10, 7.5, 3]), 1e-3)


NEAR_MISSES = {
    "t": lambda u: stats.t(1e6, u),
    "a normal cut at 7": lambda u: stats.truncnorm(-7, 7, u),
    "a narrow change of form": lambda u: stats.gamma(1 + 1e-5 * (abs(u - 1.03) < 0.002), scale=u),
    "a change by `if`": lambda u: stats.norm(u) if u > 1.01 else stats.logistic(u),
    "a law that parts": lambda u: [stats.norm(u)] * 2 + [stats.norm(u + (abs(u - 1.03) < 0.002))],
    "a second end that moves": lambda u: stats.powerlaw(2, 0.1 * (abs(u - 1.03) < 0.002), u),
    "a density that is nearly flat": lambda u: stats.truncexpon(1e-6, u, 1e6),
    "nearly an exponential": lambda u: stats.gamma(1 + 1e-6, u, u),
    "a cut and a scale": lambda u: stats.triang(0.5, 0, u),
    "too much mass": lambda u: Heavy(a=0)(u, 0),
    "a ripple": lambda u: CUBED(u, 1e-3),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_family_that_nearly_matches_gets_no_closed_form(name):
    model = Model(NEAR_MISSES[name], [(1, 2)], samples=None if name == "a law that parts" else 3)
    domain = domain_of(model)
    with pytest.raises(oracular.InputError, match="form"):
        Summarising(family := _family_of(model, domain), domain).apply(family)


def test_a_family_that_changes_its_form_is_simulated():
    assert Model(NEAR_MISSES["a change by `if`"], [(1, 2)], samples=3).game().grids is None


def test_a_target_that_depends_on_the_data_keeps_all_of_them():
    def target(p, data):
        return p * data[0]

    assert not is_summarised(
        Model(lambda p: stats.bernoulli(p), [(0, 1)], samples=4, target=target)
    )


def test_an_estimator_that_is_no_function_of_the_statistic_gets_its_own_risk():
    model = Model(lambda u: stats.norm(u), [(-1, 1)], samples=3)
    assert is_summarised(model)
    assert 1 <= oracular.worst_case(model, lambda x: x[0], slack=0).upper <= 1.05
    coins = Model(lambda p: stats.bernoulli(p), [(0, 1)], samples=5)
    assert oracular.worst_case(coins, lambda x: x[0]).upper == pytest.approx(0.25, 1e-5)
    limited = oracular.solve(coins, never_worse_than=lambda x: (x[0] + x[1]) / 2, by=1)
    assert limited.estimator([0] * 5) == pytest.approx(0, abs=0.01)


def test_a_posterior_rule_is_still_applied_and_scored_on_the_draws():
    game = Model(lambda u: stats.norm(u), [(-1, 1)], samples=4).game()
    prior, rng = Prior(np.array([[-1.0], [1]]), np.array([0.5, 0.5])), np.random.default_rng(0)
    rule = PosteriorRule(prior.atoms, prior.weights[None])
    assert game.estimator(rule, rng)([1, -1, 0.5, 0]) == pytest.approx(np.tanh(0.5))
    at_zero = stats.norm(0, 2).expect(lambda total: np.tanh(total) ** 2)
    assert at_zero <= game.upper_bound(rule, prior, Context(rng, 0.1)).value <= 1.06 * at_zero


def test_a_saved_rule_stands_alone_and_knows_the_support_of_one_draw(tmp_path):
    model = Model(lambda s: stats.weibull_min(2, scale=s), [(1, 2)], samples=4)
    found, row = oracular.solve(model), [0.5, 1, 2, 1.5]
    found.save(tmp_path / "result.json")
    loaded = oracular.load(tmp_path / "result.json")
    assert loaded.estimator(row) == found.estimator(row)
    assert loaded.estimator(row) == pytest.approx(loaded.estimator([np.sqrt(7.5 / 4)] * 4))
    with pytest.warns(UserWarning, match="cannot give"):
        loaded.estimator([-0.5, 1, 2, 1.5])
    assert model.game().excludes(np.array([row, [-0.5, 1, 2, 1.5]])).tolist() == [False, True]
    assert all(check.holds for check in verify(loaded.with_model(model)))
    other = Model(lambda s: stats.expon(scale=s), [(1, 2)], samples=4)
    assert other.game().reductions[0].reduced(loaded.outcome.best.rule) is None


def test_counts_must_each_be_possible_even_if_their_sum_is():
    game = Model(lambda p: stats.bernoulli(p), [(0, 1)], samples=3).game()
    rows = np.array([[1, 1, 0], [2, 0, 0], [0.5, 0.5, 1], [-1, 1, 1]])
    assert game.excludes(rows).tolist() == [False, True, True, True]
