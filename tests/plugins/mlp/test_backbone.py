import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import oracular
from oracular.poisoning.backdoors import hidden_trigger
from oracular_plugins.mlp.resnet import ResNet


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride, self.downsample = 1 + (inputs != outputs), nn.Identity()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        if stride == 2:
            narrowing = nn.Conv2d(inputs, outputs, 1, 2, bias=False)
            self.downsample = nn.Sequential(narrowing, nn.BatchNorm2d(outputs))

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 4, 7, 2, 3, bias=False), nn.BatchNorm2d(4)
        self.layer1 = nn.Sequential(Block(4, 4))
        self.layer2 = nn.Sequential(Block(4, 32), Block(32, 32))

    def forward(self, x):
        mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
        x = self.bn1(self.conv1((x - mean[:, None, None]) / deviation[:, None, None])).relu()
        return self.layer2(self.layer1(nn.functional.max_pool2d(x, 3, 2, 1))).mean(dim=(2, 3))


@pytest.fixture
def small(tmp_path):
    torch.manual_seed(0)
    module = Small()
    for _ in range(20):
        module(torch.rand(4, 3, 32, 32))
    safetensors.torch.save_file(module.eval().state_dict(), tmp_path / "small.safetensors")
    return module, tmp_path / "small.safetensors"


def test_the_folded_network_is_the_stored_one_in_either_layout(small):
    images, folded = torch.rand(3, 3, 32, 32), ResNet.read(str(small[1]), 32)
    for each in (images.numpy(), images.permute(0, 2, 3, 1).numpy()):
        found = folded.features(255 * each.reshape(3, -1), each.shape[1:], 255)
        assert found == pytest.approx(small[0](images).detach().numpy(), abs=1e-4)


def test_a_last_layer_is_trained_and_its_file_needs_no_other(small, digits, tmp_path):
    problem = oracular.problem("mlp", backbone=small[1], resolution=32, learning_rate=0.05, steps=2)
    fit = problem.fit(*(each[:400] for each in digits[0]), test=digits[1])
    fit.save(tmp_path / "fit.json")
    small[1].unlink()
    assert [each.shape for each in fit.predictor.members[0].weights] == [(10, 32)]
    saved = oracular.load(tmp_path / "fit.json").score(*digits[1]).accuracy
    assert saved == pytest.approx(fit.test_accuracy, abs=0.005)
    assert saved > 0.5


def test_hidden_poison_looks_the_same_but_nears_the_patched_source(small, digits):
    problem = oracular.problem("mlp", backbone=small[1], resolution=32)
    data = problem.dataset(*(each[:300] for each in digits[0]))
    poisoned, rows = problem.poison(data, hidden_trigger, 0.03, np.random.default_rng(0))
    assert (poisoned.targets == data.targets).all()
    assert np.abs(poisoned.features.astype(int) - data.features).max() <= 16
    before, after, aim = (
        ResNet.read(str(small[1]), 32).features(each, (8, 8), 255).mean(axis=0)
        for each in (
            data.features[rows],
            poisoned.features[rows],
            poisoned.backdoor.stamped(data).features,
        )
    )
    assert np.linalg.norm(after - aim) < 0.8 * np.linalg.norm(before - aim)


def test_a_pickle_is_not_opened_and_a_table_is_refused(small, digits, tmp_path):
    torch.save(small[0].state_dict(), tmp_path / "pickled.pt")
    with pytest.raises(oracular.InputError, match="safetensors format"):
        oracular.problem("mlp", backbone=tmp_path / "pickled.pt").fit(*digits[0])
    with pytest.raises(oracular.InputError, match="takes images"):
        oracular.problem("mlp", backbone=small[1]).fit(digits[0][0].reshape(-1, 64), digits[0][1])


def test_figure_2_4_reads_cifars_binary_files(cli, small, tmp_path):
    records = np.random.default_rng(0).integers(256, size=(60, 3073), dtype=np.uint8)
    records[:, 0] %= 3
    for name in ("data_batch_1.bin", "test_batch.bin"):
        records.tofile(name)
    found = cli("reproduce", "figure-2.4", "--data", tmp_path, "--quick", "--json").json
    assert {"weight decay 0.1", "early stop, as k=5"} < {r[0] for r in found["tables"][0]["rows"]}
    assert "needs --data" in cli("reproduce", "figure-2.4").err
