import numpy as np
import pytest
import scipy.stats

import oracular
from oracular.models.reductions.sufficiency import Sample


@pytest.mark.parametrize(("scale", "is_sample"), [(1, True), (5, False)])
def test_listed_laws_are_one_sample_only_if_equal_all_over_the_set(scale, is_sample):
    def laws(m):
        other = scipy.stats.logistic(m, np.where(abs(m - 0.45) > 0.05, 1, scale))
        return [scipy.stats.logistic(m), other, other, other]

    game = oracular.Model(laws, [(0, 1)]).game()
    assert isinstance(game.family, Sample) == is_sample
