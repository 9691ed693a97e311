"""What every training problem has in common: its columns, its defence, and how it is run."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs
import numpy as np

from oracular.arrays import Ints
from oracular.errors import InputError
from oracular.problems import Problem, number, option, whole_number

if TYPE_CHECKING:
    from oracular.datasets.data import Dataset
    from oracular.poisoning.attacks import Attack
    from oracular.poisoning.fit import Fit
    from oracular.poisoning.training import Session, Trainer


def _names(name: str, value: Any) -> str:
    return value if isinstance(value, str) else ",".join(map(str, value))


def _class_weights(name: str, value: Any) -> Any:
    if value == "balanced":
        return value
    try:
        pairs = (
            value.items()
            if isinstance(value, Mapping)
            else [item.rsplit("=", 1) for item in value.split(",")]
        )
        weights = {str(label).strip(): float(weight) for label, weight in pairs}
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be 'balanced' or like 'yes=5,no=1', not {value!r}"
        ) from error
    return {label: number(0, 1e12)(name, weight) for label, weight in weights.items()}


@attrs.frozen(kw_only=True)
class TrainingProblem(Problem):
    """A model to be trained on rows that may be poisoned."""

    kind = "fit"
    classifies: ClassVar[bool]
    default_driver: ClassVar[str] = "direct"
    audited_share: ClassVar[float] = 0.2  # of the rows, for an attack in an audit

    target: str | None = option(default=None, help="The column to predict.")
    id: str | None = option(default=None, help="A column that names the rows.")
    features: str | Sequence[str] | None = option(
        default=None, check=_names, help="The columns to use, with commas. By default all the rest."
    )
    categorical: str | Sequence[str] | None = option(
        default=None, check=_names, help="Columns of numbers that are to be read as categories."
    )
    penalty: float | None = option(
        default=None,
        check=number(0, 1e12),
        help="λ in mean loss + λ‖w‖²/2. By default the defence chooses, or else it is 1/rows.",
    )
    class_weight: str | Mapping[str, float] | None = option(
        default=None, check=_class_weights, help="'balanced', or weights such as 'yes=5,no=1'."
    )
    defence: str = option(default="auto", help="auto, none, or another from `oracular list`.")
    k: int = option(default=10, check=whole_number(1, 10**9), help="Dimension of a subspace.")
    steps: int | None = option(
        default=None, check=whole_number(1, 10**7), help="Most steps. 10 for a walk as a defence."
    )
    rows: int | None = option(
        default=None,
        check=whole_number(2, 2000),
        help="Mixed rows to train on, by the multinomial driver.",
    )
    trim: float = option(default=0.2, check=number(0, 0.5), help="The share that `trim` drops.")
    walks: int = option(default=20, check=whole_number(1, 10**4), help="Walks to be averaged.")
    partitions: int = option(
        default=15, check=whole_number(1, 10**4), help="Models that vote under `partition`."
    )

    def fit(
        self, data: Any, targets: Any = None, *, test: Any = None, seed: Any = 0, **running: Any
    ) -> "Fit":
        """Trains on a matrix or images and their targets, or on a sheet. `test` is the like.

        `running` takes `driver`, `tolerance`, `seconds`, `watch`, `keep_on_interrupt`,
        `checkpoint` and `resume`, and for the walk `sampler`, `solver`, `tries` and `theta0`.
        """
        from oracular.poisoning.training import train

        return train(
            self, self.dataset(data, targets), test, np.random.default_rng(seed), **running
        )

    def dataset(self, data: Any, targets: Any = None) -> "Dataset":
        from oracular.datasets.data import Dataset, from_arrays, from_sheet
        from oracular.sheets import Sheet

        if isinstance(data, Dataset):
            return data
        if not isinstance(data, Sheet):
            if self.id or self.features or self.categorical:
                raise InputError("id, features and categorical name columns, and a matrix has none")
            return from_arrays(data, targets, classifies=self.classifies)
        known = {column.name for column in data.columns}
        return from_sheet(
            data,
            classifies=self.classifies,
            target=self.target,
            id=self.id,
            features=_split(self.features, known),
            categorical=_split(self.categorical, known),
            # A certificate is void if a poisoned row can change which columns are features.
            id_by_name=self.defence == "partition",
        )

    def unaudited(self) -> set[str]:
        """The defences and attacks that an audit leaves out, unless they are asked for by name."""
        for_networks = {"spectral-signatures", "activation-clustering"}
        return for_networks | {"patch", "blend", "clean-label", "hidden-trigger"}

    @abstractmethod
    def trainer(self, data: "Dataset", session: "Session") -> "Trainer[Any]":
        """The learner that the defences work on."""

    @abstractmethod
    def poison(
        self,
        data: "Dataset",
        attack: "Attack",
        share: float,
        rng: np.random.Generator,
        goal: "Dataset | None" = None,
    ) -> "tuple[Dataset, Ints]":
        """The data after an attack on this model, and the rows that were replaced."""


def _split(names: str | Sequence[str] | None, known: set[str]) -> Sequence[str]:
    """Splits at commas, except those within the name of a column."""
    pieces, found = _names("columns", names).split(",") if names else [], []
    while pieces:
        ends = (n for n in range(min(len(pieces), 8), 1, -1) if ",".join(pieces[:n]) in known)
        taken = next(ends, 1)
        found.append(",".join(pieces[:taken]).strip())
        pieces = pieces[taken:]
    return found
