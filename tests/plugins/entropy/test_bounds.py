"""The entropy game's bounds, against sums over every vector of counts and against simulation."""

import functools
import itertools
import math

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import oracular
from oracular.games.exchange import Exchange
from oracular.games.game import Context
from oracular.games.neural.oracle import NeuralOracle
from oracular.games.solution import Solution
from oracular.games.verification import verify
from oracular_plugins.entropy import additive, baselines, bayes, levels, lower_bounds, mixing_laws
from oracular_plugins.entropy.moments import CountMoments
from oracular_plugins.entropy.partitions import Partitions
from oracular_plugins.entropy.profiles import Profiles, SymbolDraws


def solved(symbols, samples, driver="exchange", units="nats"):
    return solved_once(symbols, samples, driver, units)


@functools.cache
def solved_once(symbols, samples, driver, units):
    problem = oracular.problem("entropy", symbols=symbols, samples=samples, units=units)
    return oracular.solve(problem, driver=driver)


@functools.cache
def all_counts(symbols, samples):
    bars = np.array(list(itertools.combinations(range(samples + symbols - 1), symbols - 1)))
    return np.diff(bars, prepend=-1, append=samples + symbols - 1) - 1


def chances(counts, p):
    ways = special.gammaln(counts[0].sum() + 1) - special.gammaln(counts + 1).sum(axis=1)
    return np.exp(ways + special.xlogy(counts, p).sum(axis=1))


def written_out(point, symbols):
    sizes = point[0::2].astype(int)
    p = np.repeat(point[1::2] / np.maximum(sizes, 1), sizes)
    return np.pad(p, (0, symbols - len(p)))


def brute_force_worst_case(estimator, symbols, samples):
    counts = all_counts(symbols, samples)
    estimates = estimator(counts)

    def gain(logits):
        p = special.softmax(logits)
        return -chances(counts, p) @ (estimates - stats.entropy(p)) ** 2

    starts = 2 * np.random.default_rng(0).standard_normal((15, symbols))
    return -min(optimize.minimize(gain, x, options={"maxiter": 25}).fun for x in starts)


@pytest.mark.parametrize(
    ("symbols", "samples", "low", "high", "plug_in", "miller_madow"),
    [
        (10, 10, 0.11979, 0.11987, 0.3406, 0.2643),
        (40, 10, 0.27902, 0.27908, 2.3762, 1.3268),
        (20, 20, 0.10563, 0.10645, 0.3410, 0.2275),
    ],
)
def test_reference_values(symbols, samples, low, high, plug_in, miller_madow):
    solution = solved(symbols, samples)
    assert solution.converged
    assert solution.gap <= 1e-3
    assert solution.lower <= high
    assert low <= solution.upper < solution.baselines["jvhw"]
    assert solution.baselines["plug-in"] == pytest.approx(plug_in, abs=1e-4)
    assert solution.baselines["miller-madow"] == pytest.approx(miller_madow, abs=1e-4)


@given(st.integers(2, 6), st.integers(1, 8), st.integers(0, 1000))
def test_laws_and_moments_agree_with_sums_over_all_counts(symbols, samples, seed):
    rng, counts = np.random.default_rng(seed), all_counts(symbols, samples)
    points, nodes = levels.Levels(symbols, 6).sample(4, rng), Partitions(symbols, samples)
    terms = np.pad(rng.standard_normal((2, samples)), [(0, 0), (1, 0)]) * [[1], [seed % 3]]
    risks = additive.risk_of(terms, CountMoments(symbols, samples), 1)(points)
    plain, scaled = terms[:, counts].sum(axis=2)
    estimates = plain + scaled * (counts > 0).sum(axis=1) / min(symbols, samples)
    assert additive.estimates(terms, Profiles.of(counts), symbols) == pytest.approx(estimates)
    for point, law, risk in zip(points, nodes.law(points), risks, strict=True):
        p = written_out(point, symbols)
        each = chances(counts, p)
        assert law == pytest.approx(np.bincount(nodes.index(Profiles.of(counts)), each), abs=1e-12)
        assert risk == pytest.approx(each @ (estimates - stats.entropy(p)) ** 2)


@pytest.mark.parametrize(("symbols", "samples"), [(3, 300), (5, 60), (200, 25)])
def test_moments_agree_with_the_law_of_partitions(symbols, samples):
    rng, nodes = np.random.default_rng(0), Partitions(symbols, samples)
    points = levels.Levels(symbols, 6).sample(60, rng)
    terms = np.pad(rng.standard_normal((2, samples)), [(0, 0), (1, 0)])
    errors = additive.estimates(terms, nodes.profiles, symbols) - levels.entropy(points)[:, None]
    risks = additive.risk_of(terms, CountMoments(symbols, samples), 1)(points)
    assert risks == pytest.approx((nodes.law(points) * errors**2).sum(axis=1), rel=1e-8)


@pytest.mark.parametrize(("symbols", "samples"), [(30, 10**5), (3000, 700), (500, 1000)])
def test_moments_and_the_samplers_agree_in_large_games(symbols, samples):
    rng = np.random.default_rng(0)
    point = levels.Levels(symbols, 4).embed(np.array([[1, 0.4, 5, 0.3, symbols - 6, 0.3]]))
    estimates = baselines.plug_in(levels.draw(point.repeat(2000, axis=0), samples, rng), samples)
    losses = (estimates - stats.entropy(written_out(point[0], symbols))) ** 2
    terms = special.entr(np.arange(samples + 1) / samples)
    exact = additive.risk_of(terms[None], CountMoments(symbols, samples), 1)(point)
    assert exact == pytest.approx(losses.mean(), abs=4 * stats.sem(losses))


def test_the_background_is_a_prior_with_that_posterior_mean():
    nodes, rng = Partitions(5, 7), np.random.default_rng(0)
    logs, means = bayes.law_and_mean(np.array([[5, 0.7]]), nodes.profiles, 7)
    p = rng.dirichlet([0.7] * 5, 10**5)
    drawn = nodes.index(Profiles.of(rng.multinomial(7, p)))
    assert np.exp(logs) == pytest.approx(np.bincount(drawn, minlength=len(logs)) / 10**5, abs=5e-3)
    common = drawn == np.argmax(logs)
    assert means[np.argmax(logs)] == pytest.approx(stats.entropy(p[common].T).mean(), abs=5e-3)


@pytest.mark.parametrize("driver", ["exchange", "ftpl"])
@pytest.mark.parametrize(("symbols", "samples"), [(2, 9), (5, 8)])
def test_both_bounds_hold_by_brute_force(symbols, samples, driver):
    solution, counts = solved(symbols, samples, driver), all_counts(symbols, samples)
    assert solution.converged
    assert brute_force_worst_case(solution.estimator, symbols, samples) <= solution.upper
    _, node = np.unique(np.sort(counts), axis=0, return_inverse=True)
    atoms = [written_out(atom, symbols) for atom in solution.prior.atoms]
    joint = np.array([np.bincount(node, chances(counts, p)) for p in atoms]).T
    joint, truths = joint * solution.prior.weights, stats.entropy(np.transpose(atoms))
    least = (joint * ((joint @ truths / joint.sum(axis=1))[:, None] - truths) ** 2).sum()
    assert least * (1 - 1e-8) <= solution.lower <= least


def test_a_randomised_estimator_has_the_risk_that_is_stated():
    solution = solved(5, 8, "ftpl")
    p = written_out(solution.prior.atoms[solution.prior.weights.argmax()], 5)
    counts = np.random.default_rng(0).multinomial(8, p, 20_000)
    losses = (solution.alternative("randomised")(counts) - stats.entropy(p)) ** 2
    stated = solution.outcome.alternatives["randomised"].bound.value
    assert 0.9 * stated < losses.mean() <= stated + 4 * stats.sem(losses)


@pytest.mark.parametrize(("symbols", "samples"), [(2, 9), (10, 10), (20, 20)])
def test_the_easier_game_is_easier_and_not_by_much(symbols, samples):
    upper = solved(symbols, samples).upper
    assert 0.95 * upper < lower_bounds.bayes_risk(symbols, samples) <= upper


@pytest.mark.parametrize(("driver", "n"), [("exchange", 80), ("ftpl", 45)])
def test_past_enumeration_the_bound_holds_in_simulation(driver, n):
    solution, rng = solved(n, n, driver), np.random.default_rng(0)
    assert solution.converged
    assert solution.gap < 0.015
    heaviest = solution.prior.atoms[np.argsort(-solution.prior.weights)[:3]]
    others = [rng.dirichlet([alpha] * n) for alpha in (0.02, 0.3, 5)]
    for index, p in enumerate([*(written_out(atom, n) for atom in heaviest), *others]):
        losses = (solution.estimator(rng.multinomial(n, p, 20_000)) - stats.entropy(p)) ** 2
        assert losses.mean() - 4 * stats.sem(losses) <= solution.upper
        assert index >= 3 or losses.mean() > 0.9 * solution.upper


def test_a_network_is_held_to_its_exact_risk():
    problem = oracular.problem("entropy", symbols=5, samples=8)
    oracle = NeuralOracle(problem.game(), Context(np.random.default_rng(0), 0.05), steps=400)
    found = oracular.solve(problem, driver=Exchange(most_rounds=2), bayes_oracle=oracle)
    exact = solved(5, 8)
    assert 0.9 * exact.lower < found.lower <= exact.upper
    assert brute_force_worst_case(found.estimator, 5, 8) <= found.upper < 1.15 * exact.upper


@given(st.sampled_from([(10, 10), (80, 80)]), st.integers(0, 1000))
def test_the_estimate_ignores_the_names_of_symbols(size, seed):
    rng, estimator = np.random.default_rng(seed), solved(*size).estimator
    counts = rng.multinomial(size[1], rng.dirichlet([0.3] * size[0]))
    for same in (rng.permutation(counts), counts[counts > 0]):
        assert estimator(same) == pytest.approx(estimator(counts), rel=1e-13)
    assert 0 <= estimator(counts) <= math.log(size[0])


@pytest.mark.parametrize("size", [(5, 8), (8, 70)])
def test_bits_are_nats_rescaled(size):
    nats, bits, counts = solved(*size), solved(*size, units="bits"), [size[1] - 3, 2, 1]
    assert bits.upper == pytest.approx(nats.upper / math.log(2) ** 2, rel=5e-3)
    assert bits.lower == pytest.approx(nats.lower / math.log(2) ** 2, rel=5e-3)
    assert bits.estimator(counts) == pytest.approx(nats.estimator(counts) / math.log(2), rel=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_a_small_search_climbs_a_low_peak_of_two_unequal_spikes(seed):
    def risk(atoms):
        chances = np.zeros((len(atoms), 20))
        for row, atom, each in zip(chances, atoms, levels.probabilities(atoms), strict=True):
            each = np.repeat(each, atom[0::2].astype(int))
            row[: len(each)] = each
        away = ((np.sqrt(chances) - np.sqrt([0.78, 0.1, *[0.12 / 18] * 18])) ** 2).sum(axis=1)
        return np.maximum(1.008 - 0.5 * away, 1 - 0.01 * (1 - chances[:, 0]))

    game = oracular.problem("entropy", symbols=20, samples=30_000).game()
    context = Context(np.random.default_rng(seed), 0.01)
    assert game.is_costly(on_partitions=False)
    assert game.worst_case(risk, game.domain.spikes(19, [1.0]), context, False).value >= 1.008


def test_a_peak_that_one_certificate_found_is_not_lost_by_the_next():
    game = oracular.problem("entropy", symbols=20, samples=30_000).game()
    needle, context = game.domain.spikes(7, [0.4321]), Context(np.random.default_rng(0), 0.01)

    def risk(atoms):
        return 1.0 + (abs(levels.entropy(atoms) - levels.entropy(needle)) < 1e-12)

    for hints in (needle, game.domain.spikes(19, [1.0])):
        assert game.worst_case(risk, hints, context, False).value >= 2


def test_verify_catches_an_understated_worst_case():
    solution = solved(10, 10)
    best = solution.outcome.best
    lowered = attrs.evolve(best, bound=attrs.evolve(best.bound, value=0.999 * solution.upper))
    checks = verify(Solution(solution.problem, attrs.evolve(solution.outcome, best=lowered)))
    assert [check.name for check in checks if not check.holds] == ["upper"]


@pytest.mark.parametrize("order", [5, 12, 21])
def test_the_best_polynomial_has_its_known_error_at_zero(order):
    # The error of degree K tends to 0.2265 / K², and is attained at the ends.
    assert baselines.best_polynomial(order)[0] * order**2 == pytest.approx(0.2265, rel=0.03)


def test_chao_shen_by_hand():
    shrunk = (1 - 2 / 6) * np.array([4, 1, 1]) / 6
    expected = (special.entr(shrunk) / (1 - (1 - shrunk) ** 6)).sum()
    assert baselines.chao_shen(Profiles.of(np.array([[1, 0, 4, 1]])), 6) == pytest.approx(expected)


@pytest.mark.parametrize(("symbols", "known"), [(20, 0.0581), (80, 0.1172)])
def test_forty_draws_are_solved_to_one_percent(symbols, known):
    solution = solved(symbols, 40)
    assert solution.converged
    assert solution.gap <= 0.01
    assert solution.upper == pytest.approx(known, rel=0.005)  # from rules on partitions
    assert all(check.holds for check in verify(solution))


def test_the_bound_holds_where_one_symbol_takes_nearly_every_draw():
    solution, counts = solved(4, 100), all_counts(4, 100)
    estimates, rng = solution.estimator(counts), np.random.default_rng(0)
    ways = special.gammaln(101) - special.gammaln(counts + 1).sum(axis=1)
    each = [*rng.dirichlet([20, 1, 0.3, 0.3], 150), *rng.dirichlet([8, 2, 2, 2], 150)]
    risks = [np.exp(ways + counts @ np.log(p)) @ (estimates - stats.entropy(p)) ** 2 for p in each]
    assert solution.lower < max(risks) <= solution.upper


@pytest.mark.parametrize(("symbols", "samples"), [(700, 600), (5000, 30_000)])
def test_the_approximation_of_a_risk_is_close_to_it(symbols, samples):
    points = levels.Levels(symbols, 5).sample(100, np.random.default_rng(0))
    terms = special.entr(np.arange(samples + 1) / samples)
    risk = additive.risk_of(terms[None], CountMoments(symbols, samples), 3)
    exact = risk(points)
    assert risk.approximate(points) == pytest.approx(exact, rel=5e-3, abs=1e-4 * exact.max())


def test_the_bound_holds_at_a_narrow_peak_of_a_spike_a_shoulder_and_a_tail():
    solution = solved(700, 600)
    steps = itertools.product(np.arange(0.4, 0.46, 0.01), range(20, 50, 2), np.arange(5, 9, 0.25))
    spike, size, count = np.transpose(list(steps))
    mass, one = size * count / 600, np.ones_like(size)
    points = np.column_stack([one, spike, size, mass, 699 - size, 1 - spike - mass])
    risk = solution.game.risk(solution.outcome.best.rule, solution.context())
    assert 0.9 * solution.upper < risk(points[spike + mass < 1]).max() <= solution.upper


def test_a_finer_tolerance_gets_a_rule_on_partitions():
    problem = oracular.problem("entropy", symbols=3, samples=270)
    found = oracular.solve(problem, tolerance=0.005, driver=Exchange(most_rounds=1))
    usual_one, counts = solved(3, 270), [[200, 40, 30], [90, 90, 90]]
    assert (found.outcome.best.rule.family, usual_one.outcome.best.rule.family) == (
        "entropy-bayes",
        "entropy-additive",
    )
    assert max(found.lower, usual_one.lower) <= min(found.upper, usual_one.upper)
    assert found.estimator(counts) == pytest.approx(usual_one.estimator(counts), abs=0.02)


def test_a_wide_bracket_is_called_settled_and_not_converged(cli):
    ran = cli("run", "entropy", "--symbols", 20_000, "--samples", 320, "--out", "wide.json")
    saved = oracular.load("wide.json")
    assert (ran.status, saved.converged, saved.summary()["status"]) == (3, False, "settled")
    assert 0.2 < saved.gap < 1
    assert "the run settled, but the bracket is wide" in " ".join(ran.out.split())


def test_a_saved_rule_does_not_depend_on_how_the_game_is_solved_today(monkeypatch, tmp_path):
    solution, counts = solved(5, 8), all_counts(5, 8)
    solution.save(tmp_path / "result.json")
    monkeypatch.setattr("oracular_plugins.entropy.game._FEW_PARTITIONS", 0)
    monkeypatch.setattr(bayes.Background, "spread_over", None)
    loaded = oracular.load(tmp_path / "result.json")
    assert np.array_equal(loaded.estimator(counts), solution.estimator(counts))


@given(st.integers(0, 1000))
def test_the_terms_from_mixing_laws_are_below_the_exact_bayes_risk_of_their_prior(seed):
    rng, symbols, samples = np.random.default_rng(seed), 4, 3
    rates = np.sort(rng.uniform(0.05, [0.3, 1, 4]))
    laws = mixing_laws.MixingLaws(rates, rng.dirichlet([1] * 3, 2))
    levels_of = np.array(list(itertools.product(range(3), repeat=symbols)))
    prior = laws.chances[:, levels_of].prod(axis=2).mean(axis=0)
    each = rates[levels_of] / rates[levels_of].sum(axis=1, keepdims=True)
    joint = prior * np.transpose([chances(all_counts(symbols, samples), p) for p in each])
    truths = stats.entropy(each.T)
    least = (joint * ((joint @ truths / joint.sum(axis=1))[:, None] - truths) ** 2).sum()
    sampling = SymbolDraws(symbols, samples, "nats")
    terms = np.ravel([mixing_laws.risk_terms(laws, law, sampling, 2000, rng) for law in (0, 1)])
    assert terms.mean() - 4 * stats.sem(terms) <= least


def test_no_usual_estimator_beats_the_bound_for_rare_symbols_under_its_prior():
    symbols, samples, rng = 20_000, 320, np.random.default_rng(0)
    bound = mixing_laws.lower_bound(SymbolDraws(symbols, samples, "nats"), Context(rng, 0.1)).value
    laws = mixing_laws.hardest_laws(symbols, samples)
    rates = np.array([rng.choice(laws.rates, symbols, p=laws.chances[i % 2]) for i in range(600)])
    counts = rng.multinomial(samples, rates / rates.sum(axis=1, keepdims=True))
    # The best linear function of the numbers of symbols seen once, twice and so on.
    features = np.column_stack([np.ones(600), *((counts == k).sum(axis=1) for k in range(1, 5))])
    truths = stats.entropy(rates.T)
    losses = (features @ np.linalg.lstsq(features, truths)[0] - truths) ** 2
    assert 2 * lower_bounds.bayes_risk(symbols, samples) < bound <= losses.mean()


def test_a_network_that_loses_to_a_baseline_gives_way_to_the_default_rule():
    problem = oracular.problem("entropy", symbols=2, samples=400)
    oracle = NeuralOracle(problem.game(), Context(np.random.default_rng(0), 0.05), steps=8)
    found = oracular.solve(
        problem, driver=Exchange(most_rounds=1), bayes_oracle=oracle, tolerance=0.05
    )
    assert found.outcome.best.rule.family == "entropy-bayes"
    assert found.upper < min(found.baselines.values())
    assert "the network did not beat" in found.outcome.best.bound.describe()
