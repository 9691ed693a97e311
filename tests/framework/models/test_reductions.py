"""Symmetric multinomials, normal pairs and long rows of cells, against plain computations."""

import itertools

import numpy as np
import pytest
from scipy import stats

import oracular
from oracular import InputError, Model, Simplex
from oracular.games.verification import verify

TARGETS = {
    "the cells": lambda p, data: p + 0 * data,
    "unseen mass": lambda p, data: (p * (data == 0)).sum(axis=0),
    "seen cells": lambda p, data: p * (data > 0),
}


def draws(p):
    return stats.multinomial(4, p)


@pytest.mark.parametrize("name", TARGETS)
def test_symmetric_bounds_hold_over_every_ordering(name):
    def weight(p):
        return 1 + (p**2).sum(axis=0)

    target = TARGETS[name]
    model = Model(draws, Simplex(3), target=target, weight=weight, symmetric=True)
    solution = oracular.solve(model)
    counts = np.array([(a, b, 4 - a - b) for a in range(5) for b in range(5 - a)])

    def tabled(p):
        mass = stats.multinomial.pmf(counts, 4, p[:, None]) * weight(p.T)[:, None]
        return mass[..., None], target(p.T[:, :, None], counts.T[:, None]).T.swapaxes(0, 1)

    mass, targets = tabled(
        np.array([(a, b, 90 - a - b) for a in range(91) for b in range(91 - a)]) / 90
    )
    errors = np.atleast_3d(targets) - solution.estimator(counts).reshape(len(counts), -1)
    assert solution.lower * 0.999 <= (mass * errors**2).sum(axis=(1, 2)).max() <= solution.upper

    mass, targets = tabled(solution.prior.atoms)
    joint = mass * solution.prior.weights[:, None, None]
    targets = np.atleast_3d(targets)
    bayes = (joint * (targets - (joint * targets).sum(axis=0) / joint.sum(axis=0)) ** 2).sum()
    assert solution.lower <= bayes <= solution.lower * (1 + 1e-6)


@pytest.mark.parametrize(
    ("cells", "role", "function"),
    [
        (3, "target", lambda p: p[0]),
        (3, "weight", lambda p: 1 + 5 * (np.hypot(p[0] - 0.2, p[1] - 0.3) < 0.01)),
        (9, "weight", lambda p: 1 + 9 * (p[3] == 1)),
        (9, "target", lambda p, data: p.max(axis=0) + (data[4] == 3) * (data[6] == 1)),
    ],
)
def test_a_false_claim_of_symmetry_is_refused(cells, role, function):
    with pytest.raises(InputError, match=f"relabelling changes its {role}"):
        oracular.solve(Model(draws, Simplex(cells), symmetric=True, **{role: function}))


def test_only_a_prior_with_too_many_orderings_is_left_sorted():
    few, many = (oracular.solve(Model(draws, Simplex(k), symmetric=True)) for k in (4, 12))
    assert few.prior.weights @ few.prior.atoms == pytest.approx([0.25] * 4)
    assert not few.prior_view().note
    assert (np.diff(many.prior.atoms) <= 1e-12).all()
    assert "all its orderings" in many.prior_view().note


def test_a_lopsided_estimator_of_a_symmetric_model():
    found = oracular.worst_case(Model(draws, Simplex(3), symmetric=True), lambda x: [1, 0, 0])
    assert found.upper == pytest.approx(2)


def test_a_plain_result_verifies_under_the_symmetric_model(tmp_path):
    oracular.solve(Model(draws, Simplex(3))).save(tmp_path / "r.json")
    saved = oracular.load(tmp_path / "r.json").with_model(Model(draws, Simplex(3), symmetric=True))
    assert all(check.holds for check in verify(saved))


COVARIANCE = [[1, 1.6], [1.6, 4]]
PAIR = Model(lambda a, b: stats.multivariate_normal([a, b], COVARIANCE), [(-1, 1), (0, 3)])


def test_a_normal_pair_is_summed_and_its_saved_rule_takes_the_data_as_they_are(tmp_path):
    solution = oracular.solve(PAIR)
    solution.save(tmp_path / "r.json")
    saved = oracular.load(tmp_path / "r.json")
    nodes = np.linspace(-7, 7, 101)
    weights = stats.norm.pdf(nodes)
    noise = np.stack(np.meshgrid(nodes, nodes), -1).reshape(-1, 2)
    noise, weights = noise @ np.linalg.cholesky(COVARIANCE).T, np.outer(weights, weights).ravel()
    grid = itertools.product(np.linspace(-1, 1, 5), np.linspace(0, 3, 5))
    risks = [
        np.average(((saved.estimator(at + noise) - at) ** 2).sum(axis=1), weights=weights)
        for at in np.array([*grid, *solution.prior.atoms])
    ]
    assert solution.gap <= 1e-4
    assert solution.lower <= max(risks) <= solution.upper
    rows = saved.rule_table().rows[::97]
    assert saved.estimator(rows[:, :2]) == pytest.approx(rows[:, 2:])
    assert all(check.holds for check in verify(saved.with_model(PAIR)))


def test_a_users_estimator_of_a_normal_pair_sees_the_data_as_they_are():
    assert oracular.worst_case(PAIR, lambda x, y: [x, y]).upper == pytest.approx(5, rel=1e-5)


@pytest.mark.parametrize(
    ("law", "bounds", "loss"),
    [(stats.expon, (0, 1.5), "squared"), (lambda t: stats.norm(t, 0.8), (0, 1.5), "absolute")],
)
def test_both_bounds_of_a_gapless_game_on_a_fine_grid(law, bounds, loss):
    solution = oracular.solve(Model(law, [bounds], loss=loss))
    atoms, edges = solution.prior.atoms, np.linspace(-6, 24, 120_001)
    estimates, power = solution.estimator(edges[1:] - 1.25e-4), 1 + (loss == "squared")
    highest = max(
        np.diff(law(t).cdf(edges)) @ abs(estimates - t) ** power for t in np.linspace(*bounds, 61)
    )
    assert solution.gap <= 1e-4
    assert solution.lower * (1 - 1e-4) <= highest <= solution.upper * (1 + 2e-5)

    atoms, weights = np.sort(atoms, axis=0), solution.prior.weights[atoms[:, 0].argsort()]
    joint = weights[:, None] * np.diff(law(atoms).cdf(np.union1d(edges[::8], atoms)))
    total = joint.sum(axis=0) + 1e-300
    best = (joint * atoms).sum(axis=0) / total
    if loss == "absolute":
        best = atoms[(joint.cumsum(axis=0) >= total / 2).argmax(axis=0), 0]
    assert solution.lower <= (joint * abs(best - atoms) ** power).sum()


def test_a_file_of_normal_pairs_is_checked_against_their_correlation(cli, tmp_path):
    oracular.solve(PAIR).save(tmp_path / "r.json")
    (tmp_path / "x.csv").write_text("x,y\n5.5,13.5\n")
    assert cli("apply", str(tmp_path / "r.json"), str(tmp_path / "x.csv")).status == 0
    (tmp_path / "x.csv").write_text("x,y\n7.5,-9.5\n")
    assert "cannot give" in cli("apply", str(tmp_path / "r.json"), str(tmp_path / "x.csv")).err
