"""Intervals, tests and sample sizes that were saved in format 3 open with the same answers."""

from pathlib import Path

import pytest

import oracular

STORED = Path(__file__).parents[2] / "stored"


def test_a_stored_interval_keeps_its_ends_and_gives_p_values():
    found = oracular.load(STORED / "interval-v3-two-proportions.json")
    assert (found.estimate, found.low, found.high) == pytest.approx(
        (5 / 6 - 2 / 8, -0.0164382, 0.9016218), abs=1e-6
    )
    assert found.pvalue(0) == pytest.approx(0.05749, rel=1e-3)
    assert all(check.holds for check in found.verify(0))


def test_a_stored_test_rejects_as_neyman_and_pearsons_does():
    # Of 12 trials at 0.3, seven or more succeed with a chance of 0.0386, and six with 0.07925.
    test = oracular.load(STORED / "test-v3-binomial.json")
    rejections = [test.rejects(count) for count in (5, 6, 7)]
    assert rejections == pytest.approx([0, (0.05 - 0.0386) / 0.07925, 1], abs=1e-4)


def test_a_stored_sample_size_keeps_its_answer():
    assert oracular.load(STORED / "size-v3-binomial.json").n == 17
