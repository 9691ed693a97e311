"""The options of every training problem: its columns, its defence, and the size of its steps."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from oracular.errors import InputError
from oracular.poisoning.names import joined_names, split_names
from oracular.problems import Problem, number, option, whole_number

if TYPE_CHECKING:
    from oracular.datasets.data import Dataset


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
class TrainingOptions(Problem):
    """What a user may set about training, and how those options encode a table."""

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
    defence: str = option(default="auto", help="auto, none, or another from `oracular list --all`.")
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
