import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from oracular.linear.design import Design
from oracular.linear.scaling import robust_scaling

seeds = st.integers(0, 2**32)


@pytest.mark.parametrize("stored", [np.asarray, np.float32, scipy.sparse.csr_array])
@given(seed=seeds)
def test_the_implicit_matrix_is_the_explicit_one(stored, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(0, 3, (9, 4)) * 1.0
    centre, scale, right, left = (
        rng.random(4),
        1 + rng.random(4),
        rng.random((4, 2)),
        rng.random((9, 2)),
    )
    design, explicit = Design(stored(matrix), centre, scale), (matrix - centre) / scale
    assert np.allclose(design.times(right), explicit @ right)
    assert np.allclose(design.transposed_times(left), explicit.T @ left)
    assert np.allclose(design.column_squares(left), explicit.T**2 @ left)
    assert np.allclose(design.row_squares(), np.sum(explicit**2, axis=1))


@given(seed=seeds, poison=st.sampled_from([1e-9, 1e3, -1e12]))
def test_a_fifth_of_the_rows_cannot_move_the_scaling_far(seed, poison):
    rng, units = np.random.default_rng(seed), np.array([1e-3, 1, 50, 1e5])
    matrix = rng.normal(size=(400, 4)) * units
    matrix[rng.choice(400, 80, replace=False)] = poison * units
    centre, scale = robust_scaling(matrix)
    assert (np.abs(centre) < units).all()
    assert ((units / 3 < scale) & (scale < 7 * units)).all()


def test_columns_in_like_units_share_a_scale_even_if_poison_fills_the_blank_ones():
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (200, 60)) * (rng.random((200, 60)) < np.linspace(0, 1, 60) ** 4)
    poisoned = pixels.astype(float)
    poisoned[:40] += rng.random((40, 60))
    for matrix in (pixels, poisoned):
        assert len(set(robust_scaling(matrix).scale)) == 1


@pytest.mark.parametrize("poison", [1e-6, 1e9])
def test_poison_does_not_rescale_a_column_of_flags(poison):
    rng = np.random.default_rng(0)
    matrix = np.c_[
        rng.normal(size=(200, 3)) * [1, 1e2, 1e4], np.arange(200) < (50 if poison > 1 else 14)
    ]
    matrix[-40:, 3] = poison
    assert 0.3 < robust_scaling(matrix).scale[3] <= 5


@pytest.mark.parametrize("ones", [0.001, 0.2, 0.35, 0.45])
@given(seed=st.integers(0, 2**32), flipped=st.booleans())
def test_faint_poison_does_not_magnify_a_column_of_zeros_and_ones(ones, seed, flipped):
    rng = np.random.default_rng(seed)
    matrix = (rng.random((2000, 6)) < [ones, *[0.3] * 5]).astype(float)
    matrix[rng.random(2000) < 0.2, 0] = 3e-4
    matrix[:, 1] *= 1000  # so that each column is scaled on its own
    scale = robust_scaling(1 - matrix if flipped else matrix).scale
    assert np.ptp(matrix[:, 0]) / scale[0] <= 30
