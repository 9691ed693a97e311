from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oracular.numerics import outer_products
from oracular.numerics.outer_products import OuterProducts


@settings(max_examples=100)
@given(
    st.lists(st.tuples(st.integers(1, 90), st.integers(1, 5)), min_size=1, max_size=4),
    st.integers(1, 200),
    st.sampled_from([40, 2**22]),
    st.integers(0, 2**32),
)
def test_products_are_those_of_the_matrix_written_out(shapes, rows, most_entries, seed):
    rng = np.random.default_rng(seed)
    factors = [rng.standard_normal(shape) for shape in shapes]
    index = np.array([rng.integers(len(each), size=rows) for each in factors])
    dense = np.ones((rows, 1))
    for factor, which in zip(factors, index, strict=True):
        dense = np.array([np.kron(a, b) for a, b in zip(dense, factor[which], strict=True)])
    with mock.patch.object(outer_products, "_MOST_ENTRIES", most_entries):
        matrix = OuterProducts(factors, index)
    vectors, weights = rng.standard_normal((2, dense.shape[1])), rng.standard_normal((3, rows))
    assert matrix.times(vectors) == pytest.approx(vectors @ dense.T)
    assert matrix.combined(weights) == pytest.approx(weights @ dense)


def test_rows_on_a_grid_share_their_work():
    matrix = OuterProducts([np.ones((30, 100))] * 2, np.indices((30, 30)).reshape(2, -1))
    assert matrix.cost == 30 * 100 * 100 + 30 * 30 * 100
