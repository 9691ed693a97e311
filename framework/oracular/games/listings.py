"""What is shown beside the bounds: baselines, findings, and tables to draw or export."""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.context import Context
from oracular.games.strategies import Estimator, Prior, Rule

RISK, ESTIMATE = "risk", "this estimator"
"""The names of the columns that hold the found rule's risk, and its estimate."""

SIMULATED = "Risks are simulated here on few draws, so a curve can stray past its bound."


@attrs.frozen(eq=False)
class Listing:
    """A table of numbers: some input columns, then the rule's values, then the baselines'.

    Attributes:
        header: A name for each column.
        rows: The numbers, (rows, columns).
        inputs: How many columns at the start are inputs.
        baselines: How many columns at the end belong to baselines.
        quantity: What the values are, if their column names do not say.
        note: Whole sentences on what the rows are and how they were computed.
        is_path: Whether the rows follow one path, and leave the rest of the set out.
        logarithmic: Whether to draw the inputs, and a rule's values, on a logarithmic scale.
    """

    header: tuple[str, ...]
    rows: np.ndarray
    inputs: int = 1
    baselines: int = 0
    quantity: str = ""
    note: str = ""
    is_path: bool = False
    logarithmic: bool = False

    @classmethod
    def of(
        cls,
        inputs: Mapping[str, ArrayLike],
        ours: Mapping[str, ArrayLike],
        baselines: Mapping[str, ArrayLike] | None = None,
        **details: Any,
    ) -> Self:
        """Build a listing from columns by name. A single number stands for a constant column."""
        theirs = baselines or {}
        columns = np.broadcast_arrays(*inputs.values(), *ours.values(), *theirs.values())
        rows = np.column_stack(columns).astype(float)
        return cls((*inputs, *ours, *theirs), rows, len(inputs), len(theirs), **details)

    @property
    def values(self) -> Floats:
        """The columns after the inputs."""
        return self.rows[:, self.inputs :]

    @property
    def is_line(self) -> bool:
        """Whether the first input alone tells the rows apart, and puts them in order."""
        return self.inputs == 1 or bool((np.diff(self.rows[:, 0]) > 0).all())


@attrs.frozen
class Finding:
    """Something more that a user should know about a rule.

    Attributes:
        key: Its name in the JSON output.
        value: Its value there.
        text: The same in whole sentences, for the text output and the report.
    """

    key: str
    value: Any
    text: str


@attrs.frozen
class MeanRisks:
    """Risks averaged over the parameter set, which show how good a rule is at typical values.

    Attributes:
        value: The mean risk of the rule that was found.
        lower: A bound below the mean risk of every rule whose worst case is no higher.
        baselines: The mean risks of the usual estimators, by name.
        is_uniform: Whether the weight is uniform on the set, and not the user's own.
    """

    value: float
    lower: Bound | None
    baselines: dict[str, float]
    is_uniform: bool

    def summary(self) -> dict[str, Any]:
        """Return the entries for the JSON output."""
        return {
            "mean_risk": self.value,
            "mean_lower": self.lower and self.lower.value,
            "mean_weight": "uniform" if self.is_uniform else "typical",
            "baseline_mean_risks": self.baselines,
        }

    def describe(self) -> str:
        """Return the rule's mean risk and its lower bound in whole sentences."""
        weight = "a uniform weight" if self.is_uniform else "the given weight"
        text = f"Under {weight} on the parameter set, the mean risk is {self.value:.6g}."
        if self.lower is None:
            return text
        return f"{text} No estimator with as low a worst case has less than {self.lower.value:.6g}."


class Presentation:
    """What is shown beside a game's bounds. `GameProblem.presentation` gives one.

    Every method is optional, and none can change a bound. Each `rule` is the one that was saved.

    Attributes:
        prior_note: What a reader must know about the prior, such as what an atom stands for.
    """

    prior_note: str = ""

    def baselines(self, context: Context) -> dict[str, Bound]:
        """Return the worst-case risks of the usual estimators, by name."""
        return {}

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        """Return what else to report about the rule, whose worst case is `upper`."""
        return []

    def mean_risks(self, rule: Rule, upper: Bound, context: Context) -> MeanRisks | None:
        """Return the mean risks of the rule, whose worst case is `upper`, and of the baselines."""
        return None

    def trade_off(self, prior: Prior, lower: float, context: Context) -> Listing | None:
        """Return the least mean risk by worst case, given the hardest prior and its risk."""
        return None

    def baseline_estimators(self) -> dict[str, Estimator]:
        """Return the usual estimators whose estimates are to be shown beside the rule's."""
        return {}

    def risk_curve(self, rule: Rule, context: Context) -> Listing | None:
        """Return the rule's risk and the baselines', over the whole set or along one path."""
        return None

    def rule_table(self, rule: Rule) -> Listing | None:
        """Return data beside their estimates: all possible data, or else one path through them."""
        return None

    def note_on(self, prior: Prior) -> str:
        """Return the note on this prior. By default it is `prior_note`."""
        return self.prior_note

    def prior_view(self, prior: Prior) -> Listing | None:
        """Return the weights by one or two features of the atoms, if those say more than atoms do.

        A listing with no rows means that the prior is not worth drawing.
        """
        return None


class Listable(Presentation):
    """A second base class for a small game, which makes the game its own presentation."""
