import collections
import copy
import types

import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from oracular import InputError, OracularError, networks
from oracular.checkpoints import recording
from oracular.networks.neurons import NeuronSampler

seeds = st.integers(0, 2**32)
dimensions = st.integers(2, 12)


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(
        nn.Conv2d(2, 3, 3),
        nn.BatchNorm2d(3),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.1),
        nn.Linear(27, 16),
        nn.Tanh(),
        nn.Linear(16, 3),
    )


def loader(rows=48):
    inputs = torch.randn(rows, 2, 5, 5, generator=torch.Generator().manual_seed(0))
    labels = inputs[:, 0, :3].sum(dim=2).argmax(dim=1)
    return DataLoader(TensorDataset(inputs, labels), batch_size=16, shuffle=True)


def same(one, other):
    pairs = zip(one.state_dict().values(), other.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def basis_of(subspace, neuron):
    return torch.vstack([subspace.anchors[neuron], subspace.shared]) * subspace.signs[neuron]


@given(seeds, dimensions, st.sampled_from([torch.contiguous_format, torch.channels_last]))
def test_a_step_changes_each_neuron_only_within_its_subspace(seed, k, layout):
    drawn, sample = [], NeuronSampler.sample

    def noted(self, point, rng):
        drawn.append(sample(self, point, rng))
        return drawn[-1]

    module = network(seed).to(memory_format=layout)
    before = copy.deepcopy(module)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(NeuronSampler, "sample", noted)
        next(networks.walk(module, loader(), k=k, learning_rate=0.02, penalty=0.1, seed=seed))
    for subspace, old, new in zip(drawn, before.parameters(), module.parameters(), strict=True):
        for neuron in range(len(new)) if new.ndim > 1 else ():
            basis = basis_of(subspace, neuron).numpy()
            ends = torch.stack([old[neuron].flatten(), new[neuron].flatten()]).detach().numpy()
            assert len(basis) == k
            assert pytest.approx(basis.T @ np.linalg.lstsq(basis.T, ends.T)[0], abs=1e-5) == ends.T
        assert not torch.equal(old, new)


@given(seeds, dimensions, st.sampled_from([0, 1e-25, 1, 100]))
def test_changing_subspace_leaves_the_function_as_it_was(seed, k, size):
    module, (inputs, _) = network(seed).eval(), next(iter(loader()))
    with torch.no_grad():
        module[5].weight[:4] *= size
    before = module(inputs)
    list(networks.walk(module, loader(), k=k, steps=3, learning_rate=1e-12, seed=seed))
    assert torch.allclose(module(inputs), before, atol=1e-4)


def test_each_neuron_has_its_own_orthonormal_and_uniform_directions():
    rng, point = np.random.default_rng(0), torch.randn(2, 20, dtype=torch.float64)
    draws = [NeuronSampler(4).sample(point, rng) for _ in range(400)]
    first, second = basis_of(draws[0], 0), basis_of(draws[0], 1)
    assert (first @ first.T).numpy() == pytest.approx(np.eye(4), abs=1e-12)
    assert torch.linalg.matrix_rank(torch.vstack([first, second])) == 8
    # The share of a fixed vector in a uniform 3-dimensional subspace of 20 has this Beta law.
    shares = [float(basis_of(each, 1)[1:].sum(dim=1).square().sum()) / 20 for each in draws]
    assert scipy.stats.kstest(shares, scipy.stats.beta(1.5, 8.5).cdf).pvalue > 0.01


@given(seeds, st.sets(st.sampled_from([0, 1, 5]), min_size=1))
def test_frozen_layers_stay_frozen(seed, frozen):
    module = network(seed)
    for index in frozen:
        module[index].requires_grad_(False)
    before = copy.deepcopy(module)
    list(networks.walk(module, loader(), k=3, steps=2, penalty=0.1, seed=seed))
    assert {index for index in (0, 1, 5, 7) if same(module[index], before[index])} == frozen


@given(seeds)
def test_one_seed_gives_one_result_and_torchs_generator_is_left_alone(seed):
    modules = [network(), network(), network()]
    for index, module in enumerate(modules):
        state = torch.manual_seed(index).get_state()
        list(networks.walk(module, loader(), steps=2, seed=seed + (index == 2)))
        assert torch.equal(torch.get_rng_state(), state)
    assert same(modules[0], modules[1])
    assert not same(modules[0], modules[2])


def test_it_learns_and_leaves_an_ordinary_module():
    module = network()
    parameters = list(module.parameters())
    losses = [step.value for step in networks.walk(module, loader(), epochs=3, learning_rate=0.01)]
    assert losses[-1] < losses[0] / 3
    assert all(a is b for a, b in zip(module.parameters(), parameters, strict=True))
    (fresh := network(1)).load_state_dict(module.state_dict())
    assert same(fresh, module)


def test_with_no_subspace_a_step_is_torchs_own_adam():
    module, peer, batches = network().eval(), network().eval(), list(loader())
    next(networks.walk(module, batches, k=None))
    adam = torch.optim.Adam(peer.parameters())
    for inputs, labels in batches:
        adam.zero_grad()
        nn.functional.cross_entropy(peer(inputs), labels).backward()
        adam.step()
    for ours, theirs in zip(module.parameters(), peer.parameters(), strict=True):
        assert torch.allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("named", [True, False])
def test_layers_that_are_not_chosen_train_freely(named):
    module, batches = network().eval(), list(loader())[:1]
    before = copy.deepcopy(module)
    next(networks.walk(module, batches, k=2, layers=["7"] if named else module[7]))
    # Adam's first update moves every free weight by the learning rate.
    moves = [(module[at].weight - before[at].weight).abs() for at in (0, 7)]
    assert [torch.allclose(each, torch.tensor(1e-3), rtol=0.05) for each in moves] == [True, False]


def test_any_batch_and_any_layer_will_do():
    torch.manual_seed(0)
    module = nn.ModuleDict(
        {"used": nn.TransformerEncoderLayer(16, 2, 32, dropout=0), "idle": nn.Linear(16, 2)}
    )
    idle, batches = module["idle"].weight.clone(), [{"x": torch.randn(4, 3, 16)}] * 5
    steps = networks.walk(module, batches, batch_loss=lambda b: module["used"](b["x"])[0].mean())
    assert next(steps).value > list(steps)[-1].value
    assert torch.allclose(module["idle"].weight, idle, atol=1e-6)


@pytest.mark.parametrize("options", [{"learning_rate": 1e12}, {"learning_rate": 9, "ceiling": 10}])
def test_a_diverging_loss_is_an_error_and_the_module_is_put_back(options):
    def exponential(outputs, labels):
        return (outputs**2).mean().exp()

    module = network()
    with pytest.raises(OracularError, match="diverged"):
        list(networks.walk(module, loader(), exponential, **options))
    assert same(module, network())


def test_cross_entropy_has_a_ceiling_as_a_module_too():
    with pytest.raises(OracularError, match="diverged"):
        list(networks.walk(network(), loader(), nn.CrossEntropyLoss(), learning_rate=1e4))


class Unusual(nn.Module):
    """It has a complex parameter and a sparse buffer, and takes nested inputs."""

    def __init__(self):
        super().__init__()
        self.layer, self.phase = nn.Linear(20, 3), nn.Parameter(torch.ones(3, dtype=torch.cfloat))
        self.register_buffer("graph", torch.eye(4).to_sparse())

    def forward(self, inputs):
        return self.layer(inputs["parts"][0]) * self.phase.real


def test_complex_parameters_and_sparse_buffers_are_no_obstacle():
    torch.manual_seed(0)
    batches = [({"parts": [torch.randn(4, 20)]}, torch.tensor([0, 1, 2, 0]))] * 5
    losses = [step.value for step in networks.walk(Unusual(), batches, learning_rate=0.02)]
    assert losses[-1] < losses[0] / 3


def test_a_whole_step_stays_on_the_modules_device(monkeypatch):
    """The meta device holds no values, and like a GPU it refuses to mix with the CPU."""
    seen, module = set(), Unusual().to("meta")
    module.register_forward_pre_hook(lambda _, given: seen.add(given[0]["parts"][0].device.type))
    batches = [({"parts": [torch.randn(4, 20)]}, torch.tensor([0, 1, 2, 0]))] * 2
    monkeypatch.setattr("oracular.networks.loops._Walker.state", lambda self: {})
    monkeypatch.setattr(torch.Tensor, "__float__", lambda self: 1.0)
    monkeypatch.setattr(torch.Tensor, "__bool__", lambda self: True)
    assert [step.value for step in networks.walk(module, batches, k=3, steps=2)] == [1, 1]
    assert seen == {"meta"}


Pair = collections.namedtuple("Pair", "first second")


class Frozen(collections.abc.Mapping):
    def __init__(self, *, first):
        self._items = {"first": first}

    def __getitem__(self, name):
        return self._items[name]

    def __iter__(self):
        return iter(self._items)

    def __len__(self):
        return 1


@pytest.mark.parametrize(
    ("wrap", "key", "kind"),
    [
        (lambda x: collections.OrderedDict(first=x), "first", collections.OrderedDict),
        (lambda x: collections.defaultdict(list, first=x), "first", collections.defaultdict),
        (lambda x: collections.UserDict(first=x), "first", collections.UserDict),
        (lambda x: types.MappingProxyType({"first": x}), "first", types.MappingProxyType),
        (lambda x: Frozen(first=x), "first", dict),
        (lambda x: Pair(x, "text"), 0, Pair),
        (lambda x: type("Rows", (list,), {})([x]), 0, list),
    ],
)
def test_any_container_in_a_batch_goes_to_the_device(wrap, key, kind):
    class ArrivedError(Exception):
        pass

    def stop(_, inputs):
        raise ArrivedError(*inputs)

    module, given = nn.Linear(3, 2).to("meta"), wrap(torch.zeros(4, 3))
    module.register_forward_pre_hook(stop)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ArrivedError) as stopped:
        patch.setattr("oracular.networks.loops._Walker.state", lambda self: {})
        next(networks.walk(module, [(given, torch.zeros(4))], k=None))
    (seen,) = stopped.value.args
    assert isinstance(seen, kind)
    assert (seen[key].device.type, given[key].device.type) == ("meta", "cpu")


def test_a_resumed_walk_equals_an_unbroken_one(tmp_path):
    whole, resumed, seen = network(), network(), []
    list(networks.walk(whole, loader(), steps=4))
    with recording(tmp_path / "notes", "run"):
        steps = networks.walk(network(), loader(), steps=4)
        next(steps), next(steps), next(steps)
    resumed.register_forward_hook(lambda *_: seen.append(1))
    with recording(tmp_path / "notes", "run", resume=True):
        list(networks.walk(resumed, loader(), steps=4))
    assert same(whole, resumed)
    assert len(seen) == len(loader())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 1}, "k must be"),
        ({"layers": ["9"]}, "no layer named"),
        ({"layers": ["2"]}, "no linear or convolutional"),
        ({"layers": [nn.Linear(2, 2)]}, "no part of the module"),
        ({"batches": iter(loader())}, "not an iterator"),
        ({"batches": [{"x": 1}]}, "batch_loss"),
        ({"loss": nn.CrossEntropyLoss(reduction="none")}, "one number"),
        ({"module": network().requires_grad_(False)}, "all are frozen"),
        ({"module": nn.LazyLinear(2)}, "lazy"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        list(networks.walk(**{"module": network(), "batches": loader()} | options))
