import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge

import oracular
from oracular.linear.victim import LinearVictim
from oracular.poisoning import attacks
from oracular.poisoning.auto.ridge import LeaveOneOutRidge

seeds = st.integers(0, 2**32)
MODELS = ["least-squares", "logistic", "svm"]


def split(name, seed=0, rows=300, columns=12):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows + 1000, columns))
    if name == "least-squares":
        targets = features[:, :4].sum(axis=1) + rng.normal(0, 0.5, len(features))
    else:
        targets = np.arange(len(features)) % 2
        features[:, :4] += 2 * targets[:, None]
    whole = oracular.problem(name).dataset(features, targets)
    return whole.take(np.arange(rows)), whole.take(np.arange(rows, rows + 1000)), rng


def error(name, defence, data, test):
    score = oracular.problem(name, defence=defence).fit(data, test=test).test
    return score.rmse / 10 if name == "least-squares" else 1 - score.accuracy


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("attack", [attacks.gradient, attacks.sphere])
def test_the_attacks_do_harm_and_auto_undoes_it(name, attack):
    clean, test, rng = split(name)
    data, rows = oracular.problem(name).poison(clean, attack, 0.2, rng)
    base = error(name, "none", clean, test)
    assert error(name, "none", data, test) > base + 0.05
    assert error(name, "auto", data, test) < base + 0.02
    assert np.isin(rows, oracular.problem(name).fit(data).flagged).mean() > 0.9


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "attack", [attacks.flips, attacks.gradient, attacks.sphere, attacks.adaptive]
)
def test_an_attack_keeps_to_its_budget_and_its_box(name, attack):
    clean, _, rng = split(name, rows=60)
    data, rows = oracular.problem(name).poison(clean, attack, 0.2, rng)
    changed = (data.features != clean.features).any(axis=1) | (data.targets != clean.targets)
    assert np.flatnonzero(changed).tolist() == rows.tolist()
    assert len(rows) == 12
    assert (data.features <= clean.features.max(axis=0) + 1e-9).all()
    assert (data.features >= clean.features.min(axis=0) - 1e-9).all()
    if attack is attacks.sphere and clean.classes:
        members = clean.features[clean.targets == 0]
        radius = np.median(np.linalg.norm(members - members.mean(axis=0), axis=1))
        poison = data.features[rows][data.targets[rows] == 0]
        assert np.linalg.norm(poison - members.mean(axis=0), axis=1).max() <= radius * (1 + 1e-9)


@pytest.mark.parametrize(
    ("name", "classes"), [*zip(MODELS, [0, 2, 2], strict=True), ("logistic", 3)]
)
def test_the_implicit_gradient_matches_retraining(name, classes):
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(40, 4)), np.arange(40) % (classes or 7)
    problem, nudge = oracular.problem(name, penalty=0.05), 1e-3 * rng.normal(size=(3, 4))
    data = problem.dataset(features, targets)
    goal, rows = attacks.Sample(features[20:], data.targets[20:]), np.arange(3)

    def damage(by):
        moved = np.r_[features[:3] + by * nudge, features[3:]]
        victim = LinearVictim(problem, data, 0.05)
        return [victim.damage(attacks.Sample(moved, data.targets), rows, goal) for _ in range(3)][
            -1
        ]

    change = (damage(1)[0] - damage(-1)[0]) / 2
    assert np.vdot(damage(0)[1], nudge) == pytest.approx(change, rel=0.02)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("defence", ["auto", "trim"])
def test_flipped_rows_are_flagged(name, defence):
    clean, _, rng = split(name)
    data, rows = oracular.problem(name).poison(clean, attacks.flips, 0.15, rng)
    fit = oracular.problem(name, defence=defence).fit(data)
    assert np.isin(rows, fit.flagged).mean() > 0.8
    assert np.isin(fit.flagged, rows).mean() > 0.8


@pytest.mark.parametrize("defence", ["walk", "averaged-walks", "tuned-l2"])
def test_shrinking_defences_help_where_rows_are_few(defence):
    images, digits = load_digits(return_X_y=True)
    problem, rng = oracular.problem("logistic"), np.random.default_rng(0)
    whole = problem.dataset(images[digits < 2], digits[digits < 2])
    guarded, gains = oracular.problem("logistic", defence=defence, k=3), []
    for _ in range(4):
        data = problem.poison(whole.take(np.arange(80)), attacks.flips, 0.2, rng)[0]
        accuracy = guarded.fit(data, test=whole).test_accuracy
        gains.append(error("logistic", "none", data, whole) - (1 - accuracy))
    assert np.mean(gains) > 0.03


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=8)
@given(seed=seeds)
def test_auto_leaves_clean_data_nearly_alone(name, seed):
    clean, test, _ = split(name, seed)
    assert len(oracular.problem(name).fit(clean).flagged) <= 6
    assert error(name, "auto", clean, test) < error(name, "none", clean, test) + 0.015


def test_auto_keeps_natural_subgroups_and_a_skewed_tail():
    images, digits = load_digits(return_X_y=True)
    assert len(oracular.problem("logistic").fit(images, digits % 2).flagged) < 40
    clean = split("least-squares")[0]
    fit = oracular.problem("least-squares").fit(clean.features, np.exp(clean.targets / 2))
    assert len(fit.flagged) <= 12


@settings(max_examples=8)
@given(seed=seeds)
def test_auto_keeps_a_rare_class(seed):
    rng, labels = np.random.default_rng(seed), np.arange(1000) < 20
    fit = oracular.problem("logistic").fit(rng.normal(size=(1000, 5)) + labels[:, None], labels)
    assert not labels[fit.flagged].any()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("columns", [slice(1), slice(None)])
def test_huge_values_harm_neither_the_scaling_nor_the_model(name, columns):
    clean, test, _ = split(name)
    features = clean.features.copy()
    features[:45, columns] = 1e12
    data = oracular.problem(name).dataset(features, clean.targets)
    assert error(name, "auto", data, test) < error(name, "none", clean, test) + 0.015


def test_flips_are_found_in_wide_sparse_data():
    rng = np.random.default_rng(0)
    labels = np.arange(1500) % 2
    words = np.where(
        rng.random((1500, 30)) < 0.3, labels[:, None], rng.integers(2, 200, (1500, 30))
    )
    places = (
        np.repeat(np.arange(1500), 30),
        (100 * words + rng.integers(0, 100, words.shape)).ravel(),
    )
    counts = scipy.sparse.csr_array((np.ones(45000), places))
    fit = oracular.problem("logistic").fit(counts, labels ^ (np.arange(1500) < 150))
    assert np.mean(fit.flagged < 150) > 0.9
    assert len(fit.flagged) > 130


@given(seed=seeds)
def test_the_quick_ridges_held_out_scores_are_those_of_refitting(seed):
    rng = np.random.default_rng(seed)
    features, targets, weights = rng.normal(size=(12, 4)), rng.normal(size=(12, 2)), rng.random(12)
    quick = LeaveOneOutRidge(features, targets, weights, np.array([0.01, 0.1]))
    peer = Ridge(quick.penalty).fit(features[1:], targets[1:], weights[1:])
    assert np.allclose(quick.held_out[0], peer.predict(features[:1])[0])
    peer = Ridge(quick.penalty).fit(features[3:], targets[3:], weights[3:])
    assert np.allclose(quick.without(np.arange(3)), peer.predict(features[:3]))


@pytest.mark.parametrize("share", [0.02, 0.12, 0.25])
def test_auto_finds_no_wrong_labels_where_the_features_say_nothing(share):
    rng = np.random.default_rng(0)
    fit = oracular.problem("logistic").fit(rng.normal(size=(1000, 10)), rng.random(1000) < share)
    assert not fit.flagged.size


@pytest.mark.parametrize("levels", [(3,) * 8, (30,), (2, 3, 4, 2)])
def test_auto_does_not_take_common_categories_for_clumps_of_poison(levels):
    shares = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        chances = [0.1 ** (np.arange(count) / (count - 1)) for count in levels]
        blocks = [np.eye(len(p))[rng.choice(len(p), 1000, p=p / p.sum())] for p in chances]
        scores = np.hstack(blocks) @ rng.normal(0, 1.5, sum(levels))
        labels = scores + rng.logistic(size=1000) > np.median(scores)
        shares.append(
            len(oracular.problem("logistic").fit(np.hstack(blocks), labels).flagged) / 1000
        )
    assert np.mean(shares) < 0.02
