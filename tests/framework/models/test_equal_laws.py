import numpy as np
import pytest
import scipy.stats

import oracular


@pytest.mark.parametrize(("scale", "arms"), [(1, [[0, 1, 2, 3]]), (5, [[0], [1, 2, 3]])])
def test_listed_laws_are_one_arm_only_if_equal_all_over_the_set(scale, arms):
    def laws(m):
        other = scipy.stats.logistic(m, np.where(abs(m - 0.45) > 0.05, 1, scale))
        return [scipy.stats.logistic(m), other, other, other]

    game = oracular.Model(laws, [(0, 1)]).game()
    assert [list(each) for each in game.family.columns] == arms
