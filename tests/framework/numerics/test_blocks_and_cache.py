import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oracular.numerics.blocks import in_blocks
from oracular.numerics.cache import RowCache


@given(st.integers(0, 50), st.integers(1, 20), st.integers(1, 100))
def test_blocks_give_the_whole_result_within_the_limit(count, row_size, limit):
    rows, sizes = np.arange(2.0 * count).reshape(count, 2), []

    def total(block):
        sizes.append(len(block))
        return block.sum(axis=1)

    assert np.array_equal(in_blocks(total, rows, row_size, limit), rows.sum(axis=1))
    assert max(sizes) <= max(limit // row_size, 1)


@given(st.lists(st.lists(st.integers(0, 9), max_size=8), max_size=8), st.sampled_from([1, 8, 999]))
def test_the_cache_changes_no_result(calls, limit):
    computed = []

    def powers(rows):
        computed.extend(rows[:, 0])
        return rows ** np.arange(3)

    cache = RowCache(powers, limit)
    for call in calls:
        rows = np.array(call, float)[:, None]
        assert np.array_equal(cache(rows), rows ** np.arange(3))
    if limit == 999:
        assert len(computed) == len(set(computed))
