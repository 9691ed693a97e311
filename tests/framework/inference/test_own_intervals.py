"""A problem with its own method for intervals, as a third party would write one."""

import attrs
import numpy as np
import pytest
from scipy import stats

import oracular
from oracular import registry
from oracular.arrays import Floats
from oracular.inference.intervals import Recomputation
from oracular.pages.content import Curve, Panel
from oracular_cli.app import main


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Biased(oracular.Interval):
    bias: Floats

    def columns(self):
        return super().columns() | {"bias": self.bias}

    def pvalue(self, null):
        return 2 * stats.norm.sf(np.maximum(abs(self.estimate - null) - self.bias, 0))

    def panels(self):
        return {"bias": Panel("Ends", "bias", "end", [Curve("high", self.bias, self.high)])}

    def verify(self, seed=1):
        return [Recomputation("high", self.high[0], self.estimate[0] + 1.959964, True)]


@attrs.frozen
class Shifted(oracular.IntervalProblem):
    """A normal mean with a bias."""

    name = "shifted"

    def infer(self, data, *, level, tails):
        bias = np.array([0, 0.5])
        reach = stats.norm.isf((1 - level) / 2) + bias
        return Biased(
            problem=self.name,
            level=level,
            tails=tails,
            estimate=[data] * 2,
            low=data - reach,
            high=data + reach,
            evidence={"coverage": "exact", "method": "closed form"},
            labels={"case": ["none", "some"]},
            bias=bias,
        )

    @classmethod
    def interval_type(cls):
        return Biased


def test_a_plugins_interval_is_printed_saved_opened_verified_and_drawn(
    monkeypatch, tmp_path, capsys
):
    entry = registry.Entry("problem", "shifted", "", "test", Shifted)
    monkeypatch.setitem(registry.installed().entries, ("problem", "shifted"), entry)
    path = str(tmp_path / "found.json")
    for words in ["infer", "shifted", "--observed=3", "--null=0", "--out", path], ["verify", path]:
        with pytest.raises(SystemExit, match="0"):
            main(words)
    printed = capsys.readouterr().out.split()
    assert "some 3 0.54003 5.46 0.5 0.012419" in " ".join(printed)
    opened = oracular.load(path)
    assert opened.bias.tolist() == [0, 0.5]
    assert opened.summary() == oracular.infer(Shifted(), 3.0).summary()
    assert list(opened.report().panels) == ["bias"]
    monkeypatch.undo()
    assert oracular.load(path).to_frame()["high"].tolist() == opened.high.tolist()
