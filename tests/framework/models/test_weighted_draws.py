"""Models with too many outcomes to sum over, against raw draws and closed forms."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import oracular
from oracular import Model
from oracular.games.context import Context
from oracular.games.driver import Driver, Round
from oracular.games.neural.oracle import NeuralOracle
from oracular.games.strategies import Prior
from oracular.games.verification import verify
from oracular.models.grids.samples import SufficientSource
from oracular.models.grids.tables import minimax_on


def weibull(shape, scale):
    return stats.weibull_min(shape, scale=scale)


def lifetimes(samples):
    return Model(weibull, [(1, 2), (1, 3)], samples=samples, target=lambda k, s: np.log(s))


def test_both_bounds_hold_on_raw_draws():
    found, rng = oracular.solve(lifetimes(12)), np.random.default_rng(0)
    assert found.gap <= found.outcome.tolerance == 0.05
    assert found.upper < found.baselines["maximum-likelihood"]
    assert "quadrature nodes" in found.evidence["upper"]["note"]
    risks = []
    for shape, scale in [(1, 1), (1, 1.7), (1, 3), (2, 1)]:
        losses = (found.estimator(scale * rng.weibull(shape, (8000, 12))) - np.log(scale)) ** 2
        risks.append(losses.mean())
        assert losses.mean() - 3 * stats.sem(losses) <= found.upper
    assert max(risks) > 0.93 * found.upper
    shapes, scales = found.prior.atoms.T[:, :, None, None]
    drawn = rng.choice(len(shapes), 3000, p=found.prior.weights)
    data = scales[drawn, 0] * rng.weibull(shapes[drawn, 0], (3000, 12))
    logs = weibull(shapes, scales).logpdf(data).sum(axis=2)
    posterior = special.softmax(logs.T + np.log(found.prior.weights), axis=1)
    variances = posterior @ np.log(scales.ravel()) ** 2 - (posterior @ np.log(scales.ravel())) ** 2
    assert found.lower - 3 * stats.sem(variances) <= variances.mean() <= found.upper


@pytest.mark.parametrize("samples", [8, 3000])
@pytest.mark.parametrize(
    "law", [lambda a: stats.nbinom(a, 0.3), lambda a: stats.beta(2, a / 2), lambda a: stats.t(3, a)]
)
def test_simulated_statistics_give_likelihood_ratios_their_true_law(law, samples):
    source = Model(law, [(1, 2)], samples=samples).game().survey.space.source
    assert isinstance(source, SufficientSource)

    @settings(max_examples=3)
    @given(st.floats(1, 1.5))
    def check(true):
        atoms, rng = np.array([[true], [true + 0.5 / samples**0.5]]), np.random.default_rng(0)
        rows = source.draws(atoms, np.array([3000, 0]), rng)
        [ratios] = np.diff(source.log_likelihood(atoms)(slice(None), rows), axis=0)
        draws = law(true).ppf((np.arange(4000) + 0.5) / 4000)
        first, second = (law(a).logpmf if draws[0] == 0 else law(a).logpdf for a in atoms[:, 0])
        variance = samples * np.var(second(draws) - first(draws))
        assert ratios.var() == pytest.approx(variance, rel=0.12)
        assert np.exp(ratios).mean() == pytest.approx(1, abs=4 * stats.sem(np.exp(ratios)))

    check()


def test_a_tiled_table_has_the_risks_and_curvature_of_the_dense_one():
    game = Model(lambda m: stats.logistic(m), [(0, 6)], samples=400).game()
    context = Context(np.random.default_rng(0), 0.1)
    space, atoms = game.draws(0.1), game.start(context)
    assert len(space.tiles) > 3
    weights = context.rng.dirichlet(np.full(len(atoms), 5))
    tiled, dense = (
        game.tabulation(context).table(atoms),
        minimax_on(game.problem.payoff, atoms, space).table,
    )
    some, others = tiled.actions(weights[None]), dense.actions(weights[None])
    assert tiled.risks(some) == pytest.approx(dense.risks(others), rel=1e-6)
    assert tiled.curvature(weights, some) == pytest.approx(
        dense.curvature(weights, others), abs=1e-8
    )


def test_an_estimator_that_reads_the_whole_sample_has_its_known_risk():
    game = Model(lambda m: stats.logistic(m), [(0, 1)], samples=50).game()
    mean = game.problem.users_estimator(lambda x: x.mean(axis=0))
    found = game.assess(mean, Context(np.random.default_rng(0), 0.1))
    assert 1 <= found.bound.value / (np.pi**2 / 3 / 50) <= 1.05


def test_thousands_of_draws_reach_the_information_bound_and_never_pass_maximum_likelihood():
    found = oracular.solve(Model(lambda m: stats.logistic(m), [(0, 3)], samples=5000))
    assert found.converged
    assert found.upper <= found.baselines["maximum-likelihood"]
    assert found.lower <= 3 / 5000 <= 1.005 * found.upper


class OneRound(Driver):
    """Answers with the reply to a prior on one point, which is a poor rule."""

    def rounds(self, game, bayes, search, context):
        reply = bayes.respond(Prior.uniform(game.start(context)[:1]))
        yield Round(reply.prior, reply.rule, None, float(reply.risks.max()))


@pytest.mark.parametrize("stated", ["distribution", "simulator"])
def test_a_baseline_that_wins_is_saved_applied_and_verified(stated, tmp_path):
    usual = {"mean": lambda x: x.mean(axis=0)}
    if stated == "distribution":
        model = Model(lambda m: stats.logistic(m), [(-8, 8)], samples=4, baselines=usual)
        oracle = None
    else:
        model = Model(
            simulator=lambda m, rng: rng.logistic(m[:, None], size=(len(m), 4)),
            batched=True,
            bounds=[(-8, 8)],
            baselines=usual,
        )
        oracle = NeuralOracle(model.game(), Context(np.random.default_rng(0), 0.1), steps=2)
    found = oracular.solve(model, driver=OneRound(), bayes_oracle=oracle, tolerance=0.2)
    assert found.upper == min(found.baselines.values()) == pytest.approx(np.pi**2 / 12, rel=0.06)
    assert "the estimator is the baseline" in found.evidence["upper"]["note"]
    found.save(tmp_path / "result.json")
    saved = oracular.load(tmp_path / "result.json")
    with pytest.raises(oracular.InputError, match="needs the model's code"):
        saved.estimator([1, 2, 2, 3])
    joined = saved.with_model(model)
    assert joined.estimator([1, 2, 2, 3]) == pytest.approx(2)
    assert all(each.holds for each in verify(joined))


def test_a_stored_baseline_gives_the_estimate_of_maximum_likelihood():
    saved = oracular.load(Path(__file__).parents[2] / "stored" / "model-v3-baseline.json")
    model = Model(lambda m: stats.logistic(m), [(-8, 8)], samples=4)
    assert saved.with_model(model).estimator([0, 1, 3, 4]) == pytest.approx(2, abs=1e-5)


def test_a_box_that_the_draws_resolve_too_finely_is_refused():
    with pytest.raises(oracular.InputError, match="narrow the bounds"):
        oracular.solve(lifetimes(20_000))


def test_draws_that_round_onto_a_pole_are_refused():
    model = Model(lambda b: [stats.beta(k, b) for k in (1, 2, 3)], [(0.05, 0.3)])
    with pytest.raises(oracular.InputError, match="density is infinite"):
        oracular.solve(model)
