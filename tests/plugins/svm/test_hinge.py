import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st

import oracular
from oracular.linear.design import Design
from oracular.linear.losses import signs
from oracular.linear.objective import LinearObjective
from oracular.subspace.newton import NewtonSolver
from oracular.subspace.samplers import AffineSampler, QRSampler
from oracular_plugins.svm import pooling
from oracular_plugins.svm.hinge import HingeLoss, RoundedHinge
from oracular_plugins.svm.interior import Margins


@given(seed=st.integers(0, 2**32), width=st.floats(0.01, 1))
def test_a_stand_in_is_smooth_and_just_under_the_hinge(seed, width):
    rng = np.random.default_rng(seed)
    scores, targets = rng.normal(size=(30, 1)), rng.choice([-1.0, 1.0], (30, 1))
    rounded, true = RoundedHinge(width, rng.random((30, 1))), HingeLoss().values(scores, targets)
    here, ahead, behind = (rounded.local(scores + h, targets) for h in (0, 1e-7, -1e-7))
    assert ((true - width / 2 - 1e-12 <= here.values) & (here.values <= true + 1e-12)).all()
    assert np.allclose((ahead.values - behind.values) / 2e-7, here.slopes[:, 0], atol=1e-5)
    assert np.allclose((ahead.slopes - behind.slopes) / 2e-7, here.curvatures, atol=1e-4)
    assert (rounded.tightened(scores, targets)[1] >= 0).all()


class ByStandIns(HingeLoss):
    def least(self, small, start, tolerance):
        return None


@given(st.integers(0, 10**6), st.sampled_from([2, 3]), st.sampled_from([1e-3, 1.0]), st.booleans())
def test_the_interior_point_method_agrees_with_the_stand_ins(seed, classes, penalty, affine):
    rng = np.random.default_rng(seed)
    features, targets = rng.standard_normal((40, 9)), signs(np.arange(40) % classes, classes)
    features[:, 0] += 2 * targets[:, 0]
    weights, point = rng.dirichlet(np.ones(40)), rng.standard_normal((10, targets.shape[1]))
    weights[:3] = 0  # as for rows that a defence has dropped
    wholes = [
        LinearObjective(Design(features), targets, loss, penalty, weights)
        for loss in (HingeLoss(), ByStandIns())
    ]
    sampler = wholes[0].adapt((AffineSampler if affine else QRSampler)(3))
    planes = [sampler.sample(point, rng) for _ in range(2)]
    starts = [plane.project(point) for plane in planes]
    ours, theirs = (NewtonSolver().solve(whole, planes, starts) for whole in wholes)
    for plane, one, other in zip(planes, ours, theirs, strict=True):
        assert one.value == pytest.approx(wholes[0].value(plane.lift(one.coordinates)))
        assert one.value == pytest.approx(other.value, rel=1e-5)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.3, 30]), st.booleans())
def test_pooling_finds_the_linear_programs_minimum(seed, signal, has_ties):
    rng = np.random.default_rng(seed)
    columns = np.vstack([rng.standard_normal((2, 400)), np.ones(400)])
    columns = columns.round() if has_ties else columns
    signed = columns * np.sign(signal * columns[0] + rng.standard_normal(400) + 0.5)
    margins = Margins(signed, np.ones(400), rng.dirichlet(np.ones(400)), np.zeros(3))
    best = scipy.optimize.linprog(
        np.r_[np.zeros(3), margins.weights],
        np.c_[-signed.T, -np.eye(400)],
        -margins.needed,
        bounds=[(None, None)] * 3 + [(0, None)] * 400,
    )
    found = pooling.least_hinge(margins, rng.standard_normal(3), 1e-8)
    assert margins.value(found, margins.beyond(found)) == pytest.approx(best.fun, 1e-6, 1e-9)


def test_a_walk_on_many_rows_solves_for_few_of_them(monkeypatch):
    sizes, solve = [], pooling.interior_point
    monkeypatch.setattr(
        pooling, "interior_point", lambda *a: sizes.append(len(a[0].weights)) or solve(*a)
    )
    rng = np.random.default_rng(0)
    features = rng.standard_normal((5000, 20))
    labels = features[:, 0] + rng.standard_normal(5000) > 0
    oracular.problem("svm", defence="none", steps=30).fit(features, labels, driver="walk")
    assert np.mean(sizes) < 400
