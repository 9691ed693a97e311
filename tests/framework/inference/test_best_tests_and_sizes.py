"""Best tests and sample sizes, against closed forms and plain sums."""

import attrs
import numpy as np
import pytest
from scipy import optimize, stats

import oracular
from oracular import InputError, Model


def binomial(trials):
    return oracular.problem("binomial", trials=trials)


def test_the_best_test_of_a_normal_mean_is_the_one_sided_one(tmp_path):
    found = oracular.best_test(Model(lambda t: stats.norm(t, 1), [(-5, 5)]), lambda t: -t, 2, 0.1)
    assert (
        found.lower <= stats.norm.cdf(2 - stats.norm.isf(0.1)) <= found.upper < found.lower + 1e-4
    )
    assert found.prior.weights @ found.prior.atoms == pytest.approx(0, abs=1e-3)
    found.save(tmp_path / "test.json")
    opened = oracular.load(tmp_path / "test.json")
    assert opened.rejects([1.27, 1.29]) == pytest.approx([0, 1], abs=1e-3)
    assert "0.7637" in opened.report().statements[0]


@pytest.mark.parametrize(("trials", "against"), [((6, 9), (0.7, 0.2)), ((12, 5), (0.3, 0.05))])
def test_the_best_test_of_two_proportions_matches_a_linear_program(trials, against):
    problem = oracular.problem("two-proportions", trials=trials[0], treated_trials=trials[1])
    found = oracular.best_test(problem, null=lambda p, q: q - p, against=against)
    x, y = np.indices(np.add(trials, 1)).reshape(2, -1)

    def chances(p, q):
        return stats.binom.pmf(x, trials[0], p) * stats.binom.pmf(y, trials[1], q)

    p, q = np.indices([41, 41]).reshape(2, -1, 1) / 40
    line = np.linspace(0, 1, 801)[:, None]
    null = np.vstack([chances(p, q)[(q >= p)[:, 0]], chances(line, line)])
    best = -optimize.linprog(-chances(*against), null, np.full(len(null), 0.05), bounds=(0, 1)).fun
    rejects = found.rejects(np.column_stack([x, y]))
    assert (null @ rejects).max() <= 0.05
    assert chances(*against) @ rejects == pytest.approx(found.lower)
    assert [found.lower, found.upper] == pytest.approx([best] * 2, rel=2e-4)


def test_power_gives_the_least_size_and_the_one_from_which_it_holds(tmp_path):
    def power(n):
        x = np.arange(n + 1)
        smaller = np.minimum(stats.binom.cdf(x, n, 0.1), stats.binom.sf(x - 1, n, 0.1))
        return stats.binom.pmf(x, n, 0.3) @ (smaller <= 0.025)

    found = oracular.sample_size(binomial, power=0.8, null=0.1, against=0.3)
    enough = np.array([power(n) >= 0.8 for n in range(1, 120)])
    assert (found.n, found.holds_from) == (enough.argmax() + 1, np.flatnonzero(~enough)[-1] + 2)
    assert found.n < found.holds_from
    found.save(tmp_path / "size.json")
    assert oracular.load(tmp_path / "size.json").value == pytest.approx(power(found.n))
    assert list(found.report().panels) == ["power"]


def test_width_is_the_greatest_expected_one():
    def width(n):
        x = np.arange(n + 1)
        widths = [np.diff(stats.binomtest(each, n).proportion_ci())[0] for each in x]
        return stats.binom.pmf(x, n, 0.5) @ widths

    found = oracular.sample_size(binomial, width=0.4)
    assert width(found.n) <= 0.4 < width(found.n - 1)


@pytest.mark.parametrize(("regret", "expected"), [(0.05, 6), (0.1, 2)])
def test_the_trial_sizes_of_manski_and_tetenov(regret, expected):
    found = oracular.sample_size(lambda n: oracular.problem("two-arms", trials=n), risk=regret)
    assert found.n == expected


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({}, "exactly one"),
        ({"power": 0.8}, "null and against"),
        ({"power": 0.8, "null": 0.5, "against": 1.5}, "within their bounds"),
        ({"power": 0.8, "null": 0.5, "against": 0.5, "most": 200}, "no sample size up to 200"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused(goal, message):
    with pytest.raises(InputError, match=message):
        oracular.sample_size(binomial, **goal)


def test_verify_simulates_a_saved_test(tmp_path):
    model = Model(lambda t: stats.norm(t, 1), [(-5, 5)])
    oracular.best_test(model, lambda t: -t, 2, 0.1).save(tmp_path / "test.json")
    opened = oracular.load(tmp_path / "test.json")
    with pytest.raises(InputError, match="needs its model"):
        opened.verify()
    opened = opened.with_model(model)
    assert [check.holds for check in opened.verify()] == [True, True]
    assert [c.holds for c in attrs.evolve(opened, size=0.09).verify()] == [True, False]
    assert [c.holds for c in attrs.evolve(opened, lower=0.78).verify()] == [False, True]


@pytest.mark.parametrize(
    "goal", [{"risk": 0.02}, {"width": 0.5}, {"power": 0.8, "null": 0.2, "against": 0.7}]
)
def test_verify_recomputes_a_saved_size(goal, tmp_path):
    oracular.sample_size(binomial, **goal).save(tmp_path / "size.json")
    opened = oracular.load(tmp_path / "size.json")
    assert all(check.holds for check in opened.verify())
    assert not all(check.holds for check in attrs.evolve(opened, n=opened.n - 1).verify())
    assert not all(check.holds for check in opened.verify(build=lambda n: binomial(2 * n)))


def test_a_saved_size_asks_for_each_function_that_it_was_found_with(tmp_path):
    def coin(trials):
        return Model(lambda p: stats.binom(trials, p), [(0, 1)])

    def in_threes(data, null):  # coarser than the default ordering, so it needs more trials
        return -(data // 3)

    goal = {"power": 0.8, "null": lambda p: 0.1 - p, "against": 0.9}
    oracular.sample_size(coin, **goal, ordering=in_threes).save(tmp_path / "size.json")
    opened = oracular.load(tmp_path / "size.json")
    assert opened.n > oracular.sample_size(coin, **goal).n
    functions = {"build": coin, "null": goal["null"], "ordering": in_threes}
    for missing in functions:
        with pytest.raises(InputError, match=rf"verify\({missing}="):
            opened.verify(**(functions | {missing: None}))
    for check in opened.verify(**functions):
        assert check.holds and check.recomputed == pytest.approx(check.stored)
