"""What a game may add so that its results can be drawn, exported, and used without its code."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats
from oracular.games.game import Context, Estimator
from oracular.games.strategies import Prior, Rule

RISK, ESTIMATE = "risk", "this estimator"
"""The names of the columns that hold the found rule's risk, and its estimate."""

SIMULATED = "Risks are simulated here on few draws, so a curve can stray past its bound."


@attrs.frozen(eq=False)
class Listing:
    """Numbers under a header: some inputs, then our values, then those of some baselines."""

    header: tuple[str, ...]
    rows: np.ndarray
    inputs: int = 1
    baselines: int = 0
    quantity: str = ""  # what the values are, where their columns do not say
    note: str = ""  # whole sentences, on what the rows are and how they were computed
    is_path: bool = False  # the rows follow one path, and leave the rest of the set out
    logarithmic: bool = False  # the inputs are spaced by ratios, as are a rule's values

    @classmethod
    def of(
        cls,
        inputs: Mapping[str, ArrayLike],
        ours: Mapping[str, ArrayLike],
        baselines: Mapping[str, ArrayLike] | None = None,
        **details: Any,
    ) -> Self:
        """From columns by name. A single number stands for a constant column."""
        theirs = baselines or {}
        columns = np.broadcast_arrays(*inputs.values(), *ours.values(), *theirs.values())
        rows = np.column_stack(columns).astype(float)
        return cls((*inputs, *ours, *theirs), rows, len(inputs), len(theirs), **details)

    @property
    def values(self) -> Floats:
        return self.rows[:, self.inputs :]

    @property
    def is_line(self) -> bool:
        """Whether the first input alone tells the rows apart, and puts them in order."""
        return self.inputs == 1 or bool((np.diff(self.rows[:, 0]) > 0).all())


class Listable(ABC):
    """A game that can write out a rule and its risk."""

    headings: tuple[str, ...] = ()
    """What the outputs are called, if its table rules and networks take the data as they are."""

    prior_note: str = ""
    """What a reader must know about the prior: what an atom stands for, and what it proves."""

    def note_on(self, prior: Prior) -> str:
        return self.prior_note

    @abstractmethod
    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        """The rule's risk and the baselines', all over the set or along a telling path."""

    def prior_view(self, prior: Prior) -> Listing | None:
        """The weights by one or two features of the atoms, where those say more than the atoms.

        A listing with no rows means that the prior is not worth drawing.
        """
        return None

    def rule_table(self, rule: Rule) -> Listing | None:
        """Data beside the estimates that they lead to: all data, or else a telling path."""
        return None

    def portable(self, rule: Rule) -> Rule:
        """The same rule, in the form that needs least in order to be applied."""
        return rule


class Standalone(ABC):
    """A problem that has a saved rule and no game."""

    @abstractmethod
    def estimator(self, rng: np.random.Generator) -> Estimator: ...

    @abstractmethod
    def rule_table(self) -> Listing | None: ...
