import numpy as np
import pytest
from sklearn.decomposition import PCA

from oracular.poisoning.representations import _leading_components


@pytest.mark.parametrize("shape", [(60, 15), (15, 100_000)])
def test_components_are_scikit_learns_however_wide_the_layer(shape):
    hidden = np.random.default_rng(0).normal(size=shape)
    ours = _leading_components(hidden - hidden.mean(axis=0))
    assert np.allclose(abs(ours[:, ::-1]), abs(PCA(10, svd_solver="full").fit_transform(hidden)))
