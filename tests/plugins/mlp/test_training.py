from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import torch

import oracular
from oracular.datasets.data import like
from oracular.networks.adam import AdamSolver
from oracular.poisoning import backdoors
from oracular.poisoning.audit import breach


def mlp(**options):
    return oracular.problem("mlp", **{"hidden": "64", "learning_rate": 0.01, "steps": 4} | options)


@pytest.mark.parametrize("attack", [backdoors.patch, backdoors.blend, backdoors.clean_label])
def test_each_backdoor_works_until_auto_removes_it(digits, attack):
    data = mlp().dataset(digits[0][0].reshape(-1, 64), digits[0][1])
    test = like(data.encoding, data.classes, digits[1][0].reshape(-1, 64), digits[1][1])
    poisoned, rows = mlp().poison(data, attack, 0.04, np.random.default_rng(0))
    plain, guarded = (mlp(defence=name).fit(poisoned, test=test) for name in ("none", "auto"))
    before, after = (breach(fit, poisoned.backdoor, test).success for fit in (plain, guarded))
    # Clean labels have less hold on a network.
    assert before > (0.05 if attack is backdoors.clean_label else 0.5) > 0.02 > after
    assert guarded.test_accuracy > max(0.95, plain.test_accuracy - 0.01)
    assert np.isin(rows, guarded.flagged).mean() > 0.9
    if attack is not backdoors.blend:  # which is too faint to set its rows apart
        assert f"class {poisoned.backdoor.target} share a pattern" in guarded.notes[0]


@pytest.mark.parametrize(
    "defence",
    [
        "walk",
        "averaged-walks",
        "tuned-l2",
        "trim",
        "partition",
        "spectral-signatures",
        "activation-clustering",
    ],
)
def test_every_defence_gives_a_model_that_survives_saving(digits, defence, tmp_path):
    options = {"walks": 2, "partitions": 3, "epochs": 2, "steps": 3, "k": 20, "trim": 0.05}
    fit = mlp(defence=defence, **options).fit(*digits[0], test=digits[1])
    fit.save(tmp_path / "fit.json")
    assert fit.test_accuracy > 0.75
    assert not fit.stopped_short
    saved = oracular.load(tmp_path / "fit.json").predictions(digits[1][0])
    assert (saved.probabilities == fit.predictions(digits[1][0]).probabilities).all()


def test_the_loss_is_the_stated_objective_as_torch_computes_it(digits):
    images, labels = digits[0]
    fit = mlp(penalty=0.01, steps=1).fit(images, labels)
    (network,) = fit.predictor.members
    signal = torch.tensor((images.reshape(-1, 64) - network.centre) / network.scale).float()
    for weight, bias in zip(network.weights, network.biases, strict=True):
        scores = torch.nn.functional.linear(signal, torch.tensor(weight), torch.tensor(bias))
        signal = scores.relu()
    loss = torch.nn.functional.cross_entropy(scores, torch.tensor(labels)).item()
    assert fit.loss == pytest.approx(
        loss + 0.005 * sum((w**2).sum() for w in network.weights), 1e-5
    )


def test_a_partition_is_moved_only_by_its_own_rows(digits):
    images, labels = digits[0][0][:200], digits[0][1][:200]
    relabelled = np.r_[10, labels[1:]]
    problem = mlp(defence="partition", partitions=4, steps=1, epochs=2)
    one, other = problem.fit(images, labels, seed=1), problem.fit(images, relabelled, seed=2)
    pairs = zip(one.predictor.members, other.predictor.members, strict=True)
    assert sum(not np.array_equal(a.weights[0], b.weights[0]) for a, b in pairs) == 1


def test_a_rare_flag_that_settles_the_class_is_kept_and_sparse_rows_are_the_same():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.normal(size=(800, 8)), rng.random((800, 8)) < 0.08]
    labels = (rows[:, 0] > 0) | (rows[:, 8] > 0)
    fit = mlp(steps=2).fit(rows, labels)
    assert not fit.notes
    assert np.sum(rows[fit.flagged, 8]) < 0.1 * np.sum(rows[:, 8])
    assert mlp(steps=2).fit(scipy.sparse.csr_array(rows), labels).loss == pytest.approx(fit.loss)


def test_class_weights_shift_the_answers():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(600, 2)), rng.random(600) < 0.2
    fit = mlp(hidden="none", defence="none", class_weight="balanced").fit(rows, labels)
    assert fit.predictions(rows).probabilities[:, 1].mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("defence", ["auto", "walk", "trim"])
def test_an_interrupted_fit_resumes_from_its_last_step(digits, defence, tmp_path, monkeypatch):
    def interrupt(step, figures):
        if step == 3:
            raise KeyboardInterrupt

    problem = mlp(defence=defence, epochs=1, learning_rate=0.002)
    data = [each[:300] for each in digits[0]]
    with pytest.raises(KeyboardInterrupt):
        problem.fit(*data, checkpoint=tmp_path / "notes", watch=interrupt)
    whole, made, solve = problem.fit(*data), [], AdamSolver.solve
    monkeypatch.setattr(AdamSolver, "solve", lambda *given: made.append(1) or solve(*given))
    resumed = problem.fit(*data, checkpoint=tmp_path / "notes", resume=True)
    assert (resumed.loss, resumed.trace.tolist()) == (whole.loss, whole.trace.tolist())
    assert len(made) == (5 if defence == "trim" else 1)


def test_a_stored_network_keeps_opening_and_predicting(digits):
    fit = oracular.load(Path(__file__).parents[2] / "stored" / "fit-v1-mlp.json")
    assert fit.score(*digits[1]).accuracy == fit.test_accuracy > 0.85
