"""Large product grids, against closed forms and sums that are written out here."""

import math

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular import InputError, Model
from oracular.games.context import Context
from oracular.games.strategies import Prior
from oracular.models.compile import likelihood_game
from oracular.models.grids import factored, penalised
from oracular.models.grids.mean_rows import mean_rows
from oracular.models.grids.tables import table_of
from oracular.models.laws.scipy_laws import from_scipy
from oracular.models.typical import baseline, likelihood_on_grids

pytestmark = pytest.mark.filterwarnings("ignore:the model cannot give")


def arms(*trials, bounds=(0, 1), **options):
    def laws(*chances):
        return [stats.binom(n, p) for n, p in zip(trials, chances, strict=True)]

    return Model(laws, [bounds] * len(trials), **options)


def two_arm_risks(estimator, trials, target, p, q):
    counts = [np.arange(n + 1) for n in trials]
    estimates = estimator(np.stack(np.meshgrid(*counts, indexing="ij"), axis=-1))
    first, second = (
        stats.binom.pmf(k, n, at[:, None]) for k, n, at in zip(counts, trials, (p, q), strict=True)
    )
    truth = target(p[:, None], q)
    return first @ estimates**2 @ second.T - 2 * truth * (first @ estimates @ second.T) + truth**2


@pytest.mark.parametrize(("trials", "signs"), [(560, [1, -1]), (4, [1, -1, -1, 1])])
def test_a_contrast_of_equal_arms_has_the_value_of_hodges_and_lehmann(trials, signs):
    """Along a line the arms are one binomial, and the rule for that line is worst there."""
    count = len(signs)
    model = arms(*[trials] * count, target=lambda *p: sum(map(np.multiply, signs, p)))
    found = oracular.solve(model, tolerance=0.02)
    assert found.converged
    assert found.lower <= count**2 / 4 / (1 + math.sqrt(count * trials)) ** 2 <= found.upper
    assert found.evidence["upper"]["method"] == "exact sum"


def test_both_bounds_of_an_odds_ratio_hold_by_sums_written_out():
    def target(p, q):
        return np.log(p / (1 - p) * (1 - q) / q)

    found = oracular.solve(arms(45, 31, bounds=(0.1, 0.8), target=target))
    assert found.converged
    assert found.evidence["upper"]["maximum"] == "bounded"
    chances = np.linspace(0.1, 0.8, 701)
    risks = two_arm_risks(found.estimator, (45, 31), target, chances, chances)
    assert found.upper * (1 - 1e-4) < risks.max() <= found.upper
    assert np.trapezoid(np.trapezoid(risks)) / 700**2 == pytest.approx(found.mean_risk, rel=1e-4)

    (p, q), weights = found.prior.atoms.T, found.prior.weights
    joint = np.einsum(
        "a,xa,ya->axy",
        weights,
        stats.binom.pmf(np.arange(46)[:, None], 45, p),
        stats.binom.pmf(np.arange(32)[:, None], 31, q),
    )
    truth = target(p, q)[:, None, None]
    bayes_risk = (joint * (truth - (joint * truth).sum(0) / joint.sum(0)) ** 2).sum()
    assert found.lower <= bayes_risk < found.lower * (1 + 1e-8)

    def clipped(counts):
        return target(*np.moveaxis(counts / [45, 31], -1, 0).clip(0.1, 0.8))

    usual = two_arm_risks(clipped, (45, 31), target, chances, chances).max()
    assert found.baselines["maximum-likelihood"] == pytest.approx(usual, rel=1e-4)


@pytest.mark.parametrize(("trials", "tolerance"), [((120, 70), 1e-4), ((14, 12, 9), 1e-2)])
def test_all_the_proportions_at_once_cost_the_sum_of_their_minimax_risks(trials, tolerance):
    """The least favourable prior is a product of beta laws, so it fills the box."""
    found = oracular.solve(arms(*trials))
    assert found.converged and found.gap <= tolerance
    assert found.lower <= sum(1 / 4 / (1 + math.sqrt(n)) ** 2 for n in trials) <= found.upper


def test_both_bounds_of_a_choice_between_large_arms_hold_by_sums_written_out():
    trials = 150, 110
    options = {"actions": [0, 1], "loss": lambda arm, gain: -arm * gain, "criterion": "regret"}
    found = oracular.solve(arms(*trials, target=lambda p, q: q - p, **options))
    assert found.converged and found.gap <= 1e-4

    def masses(p, q):
        return (
            stats.binom.pmf(np.arange(n + 1), n, at[:, None])
            for n, at in zip(trials, (p, q), strict=True)
        )

    chances = np.linspace(0, 1, 1201)
    first, second = masses(chances, chances)
    treats = first @ found.estimator(np.indices([151, 111]).transpose(1, 2, 0))[..., 1] @ second.T
    gains = chances - chances[:, None]
    assert found.upper * (1 - 1e-3) < (gains.clip(0) - treats * gains).max() <= found.upper

    (p, q), weights = found.prior.atoms.T, found.prior.weights
    first, second = masses(p, q)
    regrets = [first.T * (weights * gain.clip(0)) @ second for gain in (q - p, p - q)]
    assert found.lower <= np.minimum(*regrets).sum() < found.lower * (1 + 1e-8)


def test_a_prevalence_rises_with_the_positives_and_keeps_its_bound():
    def laws(share, false, true):
        positive = share * true + (1 - share) * false
        return [stats.binom(300, positive), stats.binom(60, false), stats.binom(25, true)]

    model = Model(laws, [(0, 0.1), (0, 0.03), (0.7, 1)], target=lambda share, *_: share)
    found, rng = oracular.solve(model, tolerance=0.03), np.random.default_rng(0)
    assert found.converged
    assert (np.diff(found.estimator([[positives, 1, 21] for positives in range(45)])) > 0).all()
    worst = 0
    for atom in found.prior.atoms[np.argsort(-found.prior.weights)[:4]]:
        data = np.column_stack([law.rvs(50_000, random_state=rng) for law in laws(*atom)])
        worst = max(worst, np.mean((found.estimator(data) - atom[0]) ** 2))
    assert 0.97 * found.lower < worst < 1.02 * found.upper


@pytest.mark.parametrize(
    ("trials", "target"), [((50, 13), np.maximum), ((14, 14), lambda p, q: abs(p - 2 * q))]
)
def test_a_risk_that_peaks_on_a_kink_of_the_target_is_found(trials, target):
    found = oracular.solve(arms(*trials, bounds=(0.1, 0.5), target=lambda p, q: target(p, q)))
    chances = np.linspace(0.1, 0.5, 2001)  # which holds points of both kinks
    assert found.converged
    assert two_arm_risks(found.estimator, trials, target, chances, chances).max() <= found.upper


def test_no_atom_and_no_call_leaves_a_constrained_ball():
    def target(p, q):
        return p - q + np.sqrt(0.0401 - (p - 0.5) ** 2 - (q - 0.5) ** 2)

    model = attrs.evolve(
        arms(25, 22, target=target, constraints=[lambda p, q: p + q - 0.9]),
        bounds=oracular.Ball([0.5, 0.5], 0.2),
    )
    atoms = oracular.solve(model, tolerance=0.02, slack=0).prior.atoms
    assert np.linalg.norm(atoms - 0.5, axis=1).max() <= 0.2 + 1e-12
    assert atoms.sum(axis=1).min() >= 0.9 - 1e-12


def test_a_share_of_the_mean_risk_that_costs_too_much_is_lowered(monkeypatch):
    monkeypatch.setattr(penalised, "_BOLD_SHARE", 3000.0)
    assert oracular.solve(arms(25, 22, target=lambda p, q: p - q), tolerance=1e-3).converged


class WithHiddenChance(stats.rv_discrete):
    """A law with a parameter that is not among its arguments."""

    def _pmf(self, k):
        return stats.binom.pmf(k, 30, self.chance)

    def _updated_ctor_param(self):
        return {"a": 0, "b": 30, "name": "binom"}


def test_only_the_arguments_of_scipys_own_laws_say_which_are_the_same():
    chances = np.array([[0.1], [0.2], [0.1]])
    _, first, index = from_scipy(stats.binom(n=5, p=chances)).distinct((3, 1), 0)
    assert (first.tolist(), index.tolist()) == ([0, 1], [0, 1, 0])
    assert from_scipy(WithHiddenChance(a=0, b=30, name="binom")()).distinct((3, 1), 0) is None


MODELS = {
    "a dependence on one point": Model(
        lambda p, q: [stats.binom(30, np.where(q == 0.5, p / 2, p)), stats.binom(24, q)],
        [(0, 1)] * 2,
    ),
    "columns of one distribution": Model(
        lambda p, q: stats.binom([30, 24], np.stack([p, q], axis=-1)),
        [(0, 1)] * 2,
        target=lambda p, q: p * q,
        loss="log",
    ),
    "no broadcasting": Model(
        lambda p, q: [stats.binom(30, float(p)), stats.poisson(9 * float(q))],
        [(0, 1)] * 2,
        weight=lambda p, q: 1 + p,
    ),
}


@pytest.mark.parametrize("name", MODELS)
@given(seed=st.integers(0, 2**32))
def test_a_factored_table_is_the_dense_one(name, seed):
    game, rng = MODELS[name].game(), np.random.default_rng(seed)
    payoff, space = game.problem.payoff, game.survey.space
    assert game.survey.is_factored
    atoms = rng.choice([0.05, 0.3, 0.5, 0.9], (12, 2))
    weights = rng.dirichlet(np.ones(12))
    singly = np.concatenate([space.masses(atom[None]) for atom in atoms])
    dense, unit = table_of(payoff, atoms, singly, space.nodes)
    expected = unit * dense.risks(dense.actions(weights[None]))

    mixed = Prior(atoms[8:], weights[8:] / weights[8:].sum())
    table, unit = mean_rows(game.survey, mixed, payoff, space, None).table(atoms[:8])
    risks = unit * table.risks(table.actions(np.append(weights[:8], weights[8:].sum())[None]))
    assert risks == pytest.approx(np.append(expected[:8], mixed.weights @ expected[8:]), abs=1e-12)
    least = factored.least_losses(Prior(atoms, weights), payoff, space).sum()
    assert least == pytest.approx(weights @ expected, abs=1e-12)


@given(seed=st.integers(0, 2**32))
def test_a_factored_choice_is_the_dense_one(seed):
    model = arms(
        30, 24, target=lambda p, q: p - q, actions=[-0.3, 0, 0.4], loss=lambda a, t: abs(a - t)
    )
    game, rng = model.game(), np.random.default_rng(seed)
    payoff, space = game.problem.payoff, game.survey.space
    atoms, weights = rng.uniform(0.05, 0.95, (12, 2)), rng.dirichlet(np.ones(12))
    dense, unit = table_of(payoff, atoms, space.masses(atoms), space.nodes)
    expected = unit * dense.risks(dense.actions(weights[None]))

    rows = mean_rows(game.survey, Prior(atoms[8:], weights[8:]), payoff, space, None)
    table, unit = rows.table(atoms[:8])
    risks = unit * table.risks(table.actions(np.append(weights[:8], rows.shares)[None]))
    assert risks[:8] == pytest.approx(expected[:8], abs=1e-12)
    least = factored.least_losses(Prior(atoms, weights), payoff, space).sum()
    assert least == pytest.approx(weights @ expected, abs=1e-12)


@given(
    st.sampled_from([0, 1e-300, 1e-9, 0.3, 1 - 1e-12, 1, 1.5, -0.1, np.nan]),
    st.sampled_from([0, 1, 40, 40.0, 7.5, 5000]),
    st.sampled_from([[0], [0, 1], [0, 1, 40], [-1, 0], [0.5, 1]]),
)
def test_the_quick_probabilities_of_counts_are_scipys(chance, trials, counts):
    chances, counts = np.array([[chance], [0.5]]), np.array(counts, float)
    for law in (stats.binom(trials, chances), stats.poisson(mu=trials * chances)):
        logs = from_scipy(law).log_density(counts)
        assert logs == pytest.approx(law.logpmf(counts), rel=1e-11, abs=1e-11, nan_ok=True)


@pytest.mark.parametrize("most_atoms", [2000, 40])
def test_two_arms_are_nowhere_much_worse_than_the_plain_difference(monkeypatch, most_atoms):
    """Too few atoms cannot hold the risk down, and then it is the bracket that gives way."""
    monkeypatch.setattr(likelihood_game, "_MOST_LIMITED", most_atoms)
    model = arms(24, 21, target=lambda p, q: p - q)
    found = oracular.solve(model, never_worse_than="maximum-likelihood", tolerance=2e-3)
    p = np.sin(np.linspace(0, np.pi / 2, 801)) ** 2
    risks = two_arm_risks(found.estimator, (24, 21), np.subtract, p, p)
    assert (risks <= 1.05 * np.add.outer(p * (1 - p) / 24, p * (1 - p) / 21) + 1e-10).all()
    assert found.lower < risks.max() <= found.upper < 1.001 * (1 / 24 + 1 / 21) / 4
    assert found.converged == (most_atoms == 2000)


def test_a_ceiling_at_every_parameter_is_refused_for_too_many_outcomes():
    with pytest.raises(InputError, match="300,000 outcomes"):
        oracular.solve(arms(30, 30, 30, 30), never_worse_than="maximum-likelihood")


def test_maximum_likelihood_on_a_subgrid_has_the_risk_of_the_exact_one(monkeypatch):
    """Under p ≥ q it pools the arms where they are out of order, so neither decides alone."""

    def pooled(counts):
        p, q = np.moveaxis(counts / [60, 50], -1, 0)
        return np.maximum(p - q, 0)

    model = arms(60, 50, target=lambda p, q: p - q, constraints=[lambda p, q: p - q])
    for module in (baseline, likelihood_on_grids):
        monkeypatch.setattr(module, "MOST_CLIMBS", 300)
    found = model.game().maximum_likelihood.assess(Context(np.random.default_rng(0), 1e-2)).bound
    chances = np.linspace(0, 1, 201)
    exact = np.tril(two_arm_risks(pooled, (60, 50), np.subtract, chances, chances)).max()
    assert "subgrid" in found.note
    assert exact * 0.995 < found.value < exact * 1.03


def test_absolute_loss_on_two_arms_converges_and_its_bounds_hold():
    model = oracular.Model(
        lambda p, q: [stats.binom(28, p), stats.binom(22, q)],
        [(0, 1)] * 2,
        target=lambda p, q: p - q,
        loss="absolute",
    )
    found, (x, y) = oracular.solve(model, slack=0), np.indices((29, 23)).reshape(2, -1)
    assert found.converged

    def chances(p, q):
        return stats.binom.pmf(x, 28, p) * stats.binom.pmf(y, 22, q)

    p, q = np.indices((61, 61)).reshape(2, -1, 1) / 60
    errors = abs(found.estimator(np.column_stack([x, y])) - (p - q))
    assert (chances(p, q) * errors).sum(axis=1).max() <= found.upper
    p, q = found.prior.atoms.T[:, :, None]
    losses = abs((p - q) - (p - q).T) @ (found.prior.weights[:, None] * chances(p, q))
    assert losses.min(axis=0).sum() == pytest.approx(found.lower, rel=1e-6)
