"""What every training problem has in common: its columns, its defence, and how it is run."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs
import numpy as np

from oracular.arrays import Ints
from oracular.errors import InputError
from oracular.poisoning.names import joined_names, split_names
from oracular.problems import Problem, number, option, whole_number

if TYPE_CHECKING:
    from oracular.datasets.data import Dataset
    from oracular.poisoning.attacks import Attack
    from oracular.poisoning.fit import Fit
    from oracular.poisoning.training import Session, Trainer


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
    job = "Train on data that may be poisoned"
    classifies: ClassVar[bool]
    weighs_rows: ClassVar[bool] = False  # whether its trainer reads `Dataset.sample_weight`
    default_driver: ClassVar[str] = "direct"
    audited_share: ClassVar[float] = 0.2  # of the rows, for an attack in an audit

    target: str | None = option(default=None, help="The column to predict.")
    id: str | None = option(default=None, help="A column that names the rows.")
    features: str | Sequence[str] | None = option(
        default=None,
        check=joined_names,
        help="The columns to use, with commas. By default all the rest.",
    )
    categorical: str | Sequence[str] | None = option(
        default=None,
        check=joined_names,
        help="Columns of numbers that are to be read as categories.",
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
    drop: str | Sequence[str] | None = option(
        default=None,
        check=joined_names,
        help="Doubts that `auto` lists, by name with commas, whose rows are to be left out.",
    )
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
        self,
        data: Any,
        targets: Any = None,
        *,
        sample_weight: Any = None,
        test: Any = None,
        trusted: Any = None,
        seed: Any = 0,
        **running: Any,
    ) -> "Fit":
        """Trains the model under its defence.

        Args:
            data: A (rows, columns) array, sparse matrix, data frame or sheet, or images.
            targets: (rows,) labels or values, unless the option `target` names their column.
            sample_weight: (rows,) weights of the rows' losses, for a linear model.
            test: Rows to score the model on: a table, or (data, targets).
            trusted: Rows known to be clean, given as `test` is. They confirm or clear the doubts
                of `auto`, and are not trained on.
            seed: A seed or a NumPy generator.
            running: `driver`, `tolerance`, `seconds`, `watch`, `keep_on_interrupt`, `checkpoint`
                and `resume`, and for the walk `sampler`, `solver`, `tries` and `theta0`.
        """
        from oracular.poisoning.training import train

        training = self.dataset(data, targets, sample_weight)
        return train(self, training, test, np.random.default_rng(seed), trusted=trusted, **running)

    def dataset(self, data: Any, targets: Any = None, sample_weight: Any = None) -> "Dataset":
        """The checked and encoded training rows. The arguments are those of `fit`."""
        from oracular.datasets import frames
        from oracular.datasets.data import Dataset, from_arrays, from_sheet
        from oracular.sheets import Sheet

        if sample_weight is not None and (not self.weighs_rows or isinstance(data, Dataset)):
            raise InputError("sample_weight is for a linear model, and for rows not yet encoded")
        if isinstance(data, Dataset):
            return data
        common: dict[str, Any] = {
            "classifies": self.classifies,
            "sample_weight": sample_weight,
            # A certificate is void if a poisoned row can change how the others are encoded.
            "row_by_row": self.defence == "partition",
        }
        if frames.is_frame(data):
            data = frames.as_sheet(data)
        if not isinstance(data, Sheet):
            if self.id or self.features or self.categorical:
                raise InputError("id, features and categorical name columns, and a matrix has none")
            return from_arrays(data, targets, **common)
        known = {column.name for column in data.columns}
        return from_sheet(
            data,
            targets,
            target=self.target,
            id=self.id,
            features=split_names(self.features, known),
            categorical=split_names(self.categorical, known),
            **common,
        )

    def unaudited(self) -> set[str]:
        """The defences and attacks that an audit leaves out, unless they are asked for by name."""
        for_networks = {"spectral-signatures", "activation-clustering"}
        for_values = {"huber"} if self.classifies else set()
        return for_networks | for_values | {"patch", "blend", "clean-label", "hidden-trigger"}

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
