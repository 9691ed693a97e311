import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

import oracular
from oracular import networks

DIGITS = load_digits()


def test_images_on_another_scale_are_refused(tmp_path):
    images = DIGITS.images[:300] * 15
    problem = oracular.problem("mlp", defence="none", steps=1)
    problem.fit(images, DIGITS.target[:300]).save(tmp_path / "fit.json")
    with pytest.raises(oracular.InputError, match="same scale"):
        oracular.load(tmp_path / "fit.json").predict(images / 255)


def test_divergence_in_the_last_update_is_an_error():
    problem = oracular.problem(
        "mlp", defence="none", learning_rate=1000, steps=1, epochs=1, batch=2000
    )
    with pytest.raises(oracular.OracularError, match="diverged"):
        problem.fit(DIGITS.data, DIGITS.target)


def test_the_walk_has_a_ceiling_by_default():
    batches = [(torch.tensor(DIGITS.data).float(), torch.tensor(DIGITS.target))] * 3
    with pytest.raises(oracular.OracularError, match="diverged"):
        list(networks.walk(torch.nn.Linear(64, 10), batches, learning_rate=1e6, steps=2))


def test_a_rate_that_kills_the_neurons_is_an_error_though_the_loss_stays_low():
    problem = oracular.problem("mlp", hidden="12,12,12,12", learning_rate=0.5, steps=3)
    with pytest.raises(oracular.OracularError, match="of its own rows wrong"):
        problem.fit(DIGITS.data, DIGITS.target)


@pytest.mark.parametrize("options", [{"hidden": "none"}, {"hidden": "8", "penalty": 10}])
def test_a_high_rate_is_not_blamed_for_data_that_cannot_be_learnt(options):
    rng = np.random.default_rng(0)
    problem = oracular.problem("mlp", defence="none", learning_rate=0.05, steps=3, **options)
    fit = problem.fit(rng.normal(size=(500, 5)), rng.integers(2, size=500))
    assert fit.mean_loss == pytest.approx(np.log(2), abs=0.02)


def test_torchs_default_type_has_no_say():
    problem = oracular.problem("mlp", defence="none", steps=1, epochs=1)
    usual = problem.fit(DIGITS.data, DIGITS.target).loss
    torch.set_default_dtype(torch.float64)
    try:
        assert problem.fit(DIGITS.data, DIGITS.target).loss == usual
    finally:
        torch.set_default_dtype(torch.float32)


def test_each_size_past_its_limit_is_refused_before_torch_is_imported():
    script = """
import sys, numpy as np, oracular
for options in [
    {"hidden": "1000000"},
    {"hidden": [5] * 101},
    {"hidden": "20000,20000"},
    {"hidden": "600000", "batch": 2000},
    {"hidden": "600000", "defence": "spectral-signatures"},
    {"hidden": "1000,1000", "defence": "averaged-walks", "walks": 1000},
]:
    try:
        oracular.problem("mlp", **options).fit(np.eye(2000, 3), np.arange(2000) % 2)
    except oracular.InputError as error:
        print(error)
print("torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    expected = ["999,999", "of 100", "100,000,000", *["1,073,741,824"] * 2, "in all", "False"]
    for line, limit in zip(done.stdout.splitlines(), expected, strict=True):
        assert limit in line
