import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import datasets

from oracular.datasets.images import mirror_images
from oracular.poisoning import backdoors
from oracular.poisoning.attacks import Sample, Threat, Victim
from oracular.poisoning.auto.triggers import screen
from oracular.poisoning.learners import DenseRows

PIXELS, DIGITS = datasets.load_digits(return_X_y=True)
ATTACKS = [backdoors.patch, backdoors.blend, backdoors.clean_label]
SHELL = np.random.default_rng(0).normal(size=(1500, 10))
CODES = np.random.default_rng(0).integers(4, size=(1500, 6))
seeds = st.integers(0, 999)


def planted(attack, seed, share=0.03, shape=(8, 8), pixels=PIXELS):
    victim = Victim()
    victim.classes = 10
    threat = Threat(Sample(pixels, DIGITS), victim, share, shape=shape)
    return attack(threat, np.random.default_rng(seed))


def screened(rows, labels, **others):
    return screen(DenseRows(np.float32(rows), **others), labels)


@given(st.sampled_from(ATTACKS), seeds, st.sampled_from([(), (8, 8), (1, 8, 8), (4, 4, 4)]))
def test_an_attack_keeps_to_its_budget_and_the_range_of_the_data(attack, seed, shape):
    found = planted(attack, seed, shape=shape, pixels=PIXELS.astype(np.uint8))
    (features, labels), rows = found
    changed = np.flatnonzero((features != PIXELS).any(axis=1) | (labels != DIGITS))
    assert changed.tolist() == rows.tolist()
    assert len(rows) == round(0.03 * len(DIGITS))
    assert features.dtype == np.uint8
    assert features.max() <= 16
    assert (labels[rows] == found.backdoor.target).all()
    assert (labels == DIGITS).all() == (attack is backdoors.clean_label)


@settings(max_examples=10)
@given(st.sampled_from(ATTACKS), seeds, st.sampled_from([0.01, 0.04]))
def test_the_poison_is_flagged_and_little_else(attack, seed, share):
    (features, labels), rows = planted(attack, seed, share, shape=())
    found = screened(features, labels)
    assert found.flagged[rows].mean() > 0.85
    assert np.delete(found.flagged, rows).mean() < 0.01
    assert not (found.kept & found.flagged & (found.labels == labels)).any()


def test_two_triggers_in_rows_too_wide_to_decompose_are_both_found():
    rng = np.random.default_rng(0)
    rows, labels = PIXELS[:700] @ rng.normal(size=(64, 1300)) / 8, DIGITS[:700].copy()
    rows[:20, 5:9], labels[:20] = 30, 3
    rows[20:40] += 2 * rng.normal(size=1300)
    labels[20:40] = 6
    assert screened(rows, labels).triggers == {3: 20, 6: 20}


def clusters(width, count, classes):
    rows, cluster = datasets.make_blobs(1500, width, centers=count, random_state=0)
    return rows, cluster % classes


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (PIXELS, DIGITS),
        (PIXELS, DIGITS % 2),
        (np.r_[PIXELS, PIXELS[[7] * 40]], np.r_[DIGITS, [7] * 40]),
        (PIXELS, (np.cumsum(DIGITS == 8) * (DIGITS == 8) > 150).astype(int)),
        (np.ones((200, 5)), np.arange(200) % 2),
        clusters(50, 20, 10),
        clusters(4, 12, 4),
        datasets.make_moons(600, noise=0.1, random_state=0),
        (SHELL, (np.sum(SHELL**2, axis=1) > 9.3).astype(int)),
        (CODES, (CODES[:, 0] + CODES[:, 1] * (CODES[:, 2] > 1)) % 4),
    ],
    ids=[
        "digits",
        "parity",
        "copies",
        "rare",
        "constant",
        "wide",
        "narrow",
        "moons",
        "shell",
        "codes",
    ],
)
def test_natural_kinds_within_a_class_are_left_alone(rows, labels):
    found = screened(rows, labels)
    assert not found.triggers
    assert found.flagged.mean() < 0.01


@pytest.mark.parametrize("is_poisoned", [True, False])
def test_features_that_do_not_survive_a_mirror_are_relabelled(is_poisoned):
    rng, labels = np.random.default_rng(0), np.arange(1000) % 4
    centres = rng.normal(size=(4, 60))
    content = centres[labels] + 1.5 * rng.normal(size=(1000, 60))
    facing = rng.choice([-1, 1], (1000, 1)) * rng.normal(size=(4, 60))[labels] / 2
    seen, mirrored = (
        content + side + rng.normal(size=(1000, 60)) / 2 for side in (facing, -facing)
    )
    rows = np.flatnonzero(labels == 1)[: 40 * is_poisoned]
    seen[rows] += centres[2] - centres[1]
    found = screened(seen, labels, mirrored=np.float32(mirrored))
    assert found.triggers == ({1: 40} if is_poisoned else {})
    assert np.sum(found.labels[rows] == 2) >= 0.9 * len(rows)


@pytest.mark.parametrize(("shape", "axis"), [((5, 6), 2), ((5, 6, 3), 2), ((3, 5, 6), 3)])
def test_a_mirror_reverses_the_width_in_each_layout(shape, axis):
    images = np.random.default_rng(0).random((2, *shape))
    assert (
        mirror_images(images.reshape(2, -1), shape) == np.flip(images, axis).reshape(2, -1)
    ).all()
