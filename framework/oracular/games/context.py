"""The settings of one run, which every game, oracle and driver is given."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.oracles import MaxOracle

DEFAULT_FACTOR = 1.05
"""The factor on the risk of `never_worse_than`, unless the user gives one as `by`."""


@attrs.frozen
class Context:
    """The settings of one run.

    Attributes:
        rng: The only source of random numbers, so that one seed gives one result.
        tolerance: The relative gap to aim at, upper / lower − 1.
        second_search: A max oracle to run beside the game's own when it takes a worst case.
            `verify` sets it, so that it does not only repeat the search that `solve` made.
        device: "cpu" or "cuda", for an oracle that uses torch.
        effort: A multiplier on quadrature nodes, draws and starting points. `verify` raises it.
        slack: The share by which the user lets the worst case rise, for a lower risk at typical
            values. With None, the game's default applies. With 0, the driver's rule is the answer.
        typical: The weight of the mean risk, as `solve` takes it. With None, it is uniform.
        never_worse_than: An estimator or its name, if the user limits the risk by that one's.
        by: The factor on that estimator's risk.
        peaks: Arrays of points where certificates in this run found the risk to be high. A game
            whose search is random adds to them, so that no later search overlooks a known peak.
    """

    rng: np.random.Generator
    tolerance: float
    second_search: MaxOracle | None = attrs.field(default=None, kw_only=True)
    device: str = "cpu"
    effort: int = 1
    slack: float | None = None
    typical: Any = attrs.field(default=None, kw_only=True)
    never_worse_than: str | Callable[..., Any] | None = attrs.field(default=None, kw_only=True)
    by: float = attrs.field(default=DEFAULT_FACTOR, kw_only=True)
    peaks: list[Floats] = attrs.field(factory=list, eq=False)
