import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from oracular import InputError, networks


def test_a_screened_data_set_has_lost_its_wrong_labels():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=400)
    inputs = rng.normal(size=(400, 1, 6, 6)) + 2 * rng.normal(size=(3, 1, 6, 6))[truth]
    poisoned = np.flatnonzero(truth != 1)[:16]
    inputs[poisoned, 0, 0, :3], labels = 6, np.where(np.isin(range(400), poisoned), 1, truth)
    safe = networks.screened(TensorDataset(torch.tensor(inputs), torch.tensor(10 * labels)))
    assert safe.flagged.tolist() == poisoned.tolist()
    assert next(iter(DataLoader(safe, 400)))[1].tolist() == (10 * truth).tolist()
    with pytest.raises(InputError, match="item 1 must have 2 finite"):
        networks.screened([([1, 2], 0), ([1, np.nan], 1)])
    with pytest.raises(InputError, match="item 0 is not a pair"):
        networks.screened([([1, 2], 0.5)])


@pytest.mark.parametrize("form", [int, np.uint8, np.array, lambda n: np.array([n]), torch.tensor])
def test_a_label_keeps_its_form(form):
    safe = networks.screened([([1, 2], form(3)), ([2, 1], form(5))])
    assert repr(safe[1][1]) == repr(form(5))


def test_other_items_to_look_at_do_not_lend_their_labels():
    items = [([1, 2], 0), ([2, 1], 1)]
    with pytest.raises(InputError, match="same order"):
        networks.screened(items, look_at=items[::-1])[0]


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ([([1, 2], np.inf)], "not a whole number"),
        ([([1, 2], torch.tensor([0, 1]))], "not one number"),
        ([([1, 2], label) for label in range(1001)], "limit of 1,000"),
        (iter([]), "with a length"),
    ],
)
def test_bad_items_are_refused(items, cause):
    with pytest.raises(InputError, match=cause):
        networks.screened(items)
