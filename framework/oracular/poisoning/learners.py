"""What a defence needs of a model, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeAlias, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from oracular.arrays import Bools, Floats, Ints
from oracular.datasets.data import Dataset
from oracular.errors import InputError, unknown
from oracular.poisoning.doubts import Doubt
from oracular.poisoning.names import joined_names, split_names

ModelT = TypeVar("ModelT")

_HALVINGS = 5
_FOLDS = 5


class Sketch(NamedTuple):
    """A few numbers for each row, in which a linear rule can tell the targets apart."""

    features: Floats
    remoteness: Floats  # a row's distance from the middle of the data; 1 is ordinary
    matrix: Any = None  # the rows with all their columns, dense or sparse, if those are more
    order: Ints | None = None  # the row of `matrix` that each row of `features` stands for

    def take(self, rows: Ints) -> "Sketch":
        """Return the sketch of these rows, in this order."""
        order = rows if self.order is None else self.order[rows]
        return Sketch(self.features[rows], self.remoteness[rows], self.matrix, order)

    def columns(self, rows: Ints) -> Any:
        """Return some rows with all their columns."""
        if self.matrix is None:
            return self.features[rows]
        return self.matrix[rows if self.order is None else self.order[rows]]


class DenseRows(NamedTuple):
    """Dense rows in like units, as a network is fed them."""

    rows: NDArray[np.float32]
    searched: Bools | None = None  # the columns that could hold a trigger, if not all
    mirrored: NDArray[np.float32] | None = None  # for a frozen network's features of images


class Learner(ABC, Generic[ModelT]):
    """A way to train on any subset of some rows. A model is opaque to a defence.

    The first three methods are all that `none` and `trim` need. Each of the others opens the way
    to a further defence.
    """

    targets: NDArray[Any]  # class numbers, or real values
    classes: int  # 0 for regression

    @abstractmethod
    def fit(self, kept: Bools, rng: np.random.Generator, penalty: float | None = None) -> ModelT:
        """Trains on the kept rows. The L2 `penalty` is advice, for where the user gave none."""

    @abstractmethod
    def predict(self, model: ModelT) -> NDArray[Any]:
        """The model's answer for every row."""

    @abstractmethod
    def losses(self, model: ModelT) -> Floats:
        """The model's loss on every row."""

    def fit_tuned(self, kept: Bools, rng: np.random.Generator, factor: float = 1.0) -> ModelT:
        """Trains on the kept rows, under `factor` times the penalty that cross-validation chooses.

        By default that is the best of `penalties` over 5 folds. With none, it is a plain fit.
        """
        if not (penalties := self.penalties()):
            return self.fit(kept, rng)
        errors = np.zeros(len(penalties))
        folds = self.folds(_FOLDS, rng)
        for fold in np.unique(folds) if len(penalties) > 1 else ():
            for index, penalty in enumerate(penalties):
                model = self.fit(kept & (folds != fold), rng, penalty)
                wrong = self.predict(model) != self.targets if self.classes else self.losses(model)
                errors[index] += wrong[kept & (folds == fold)].sum()
        # Counts of errors are noisy, so each is averaged with its neighbours.
        smoothed = np.convolve(np.pad(errors, 1, "edge"), [1, 2, 1], "valid")
        return self.fit(kept, rng, factor * penalties[int(smoothed.argmin())])

    def cautious_losses(self, kept: Bools, rng: np.random.Generator) -> Floats:
        """Losses that no row can lower by being memorised: here, under fits to the other half."""
        return self.out_of_bag(self.losses, kept, _HALVINGS, rng)

    def out_of_bag(
        self, ask: Callable[[ModelT], Floats], kept: Bools, halvings: int, rng: np.random.Generator
    ) -> Floats:
        """For each row, the mean of what is asked of models fitted to halves that lack it."""

        def of_one_halving() -> Floats:
            half = self.folds(2, rng) == 0
            one, other = ask(self.fit(kept & half, rng)), ask(self.fit(kept & ~half, rng))
            return np.where(half, other.T, one.T).T

        return np.asarray(sum(of_one_halving() for _ in range(halvings)) / halvings)

    def folds(self, count: int, rng: np.random.Generator) -> Ints:
        """A fold for each row, with every class spread evenly."""
        order = np.lexsort((rng.random(len(self.targets)), self.targets))
        folds = np.empty(len(order), np.intp)
        folds[order] = np.arange(len(order)) % count
        return folds

    def sketch(self, rng: np.random.Generator) -> Sketch:
        """The rows as `auto` fits its linear rules to them."""
        raise self._cannot("auto")

    def inputs(self) -> DenseRows | None:
        """A model supple enough to learn a backdoor gives `auto` these in place of a sketch."""
        return None

    def held_out_chances(self, rng: np.random.Generator) -> Floats | None:
        """A black box gives `auto` each row's chance of each class, from fits to other rows."""
        return None

    def held_out(self, order: Ints) -> Floats | None:
        """A black box's `held_out_chances`, or its held-out values, for the rows in this order."""
        chances = self.held_out_chances(np.random.default_rng(0))
        return None if chances is None else chances[order]

    def keys(self) -> NDArray[Any]:
        """A number for each row, which only rows with equal features share.

        `auto` finds copies by it, and sorts by it so that the order of the rows has no say.
        """
        return np.arange(len(self.targets))

    def dataset(self) -> Dataset | None:
        """The rows with their columns' names, for `auto` to find slips, copies and doubts in."""
        return None

    def fit_relabelled(self, kept: Bools, labels: Ints, rng: np.random.Generator) -> ModelT:
        """Trains on the kept rows, with these labels in place of the given ones."""
        raise self._cannot("auto")

    def representation(self, model: ModelT) -> Floats:
        """What the model's last layer sees of every row."""
        raise InputError("this defence looks inside a network, and this model is not one")

    def penalties(self) -> Sequence[float]:
        """The L2 penalties worth trying, strongest first."""
        return ()

    def fit_huber(self, rng: np.random.Generator) -> ModelT:
        """Trains a regression on every row under Huber's loss."""
        raise self._cannot("huber")

    def walk(self, rng: np.random.Generator) -> ModelT:
        """Trains by a short subspace walk."""
        raise self._cannot("walk")

    def average(self, models: Sequence[ModelT]) -> ModelT:
        """The model whose parameters are the mean of those of `models`."""
        raise self._cannot("averaged-walks")

    def fingerprints(self) -> NDArray[np.uint64]:
        """A hash of each row's own features."""
        raise self._cannot("partition")

    def fit_alone(self, rows: Ints) -> ModelT:
        """A model that depends on these rows, in this order, and on nothing else in the data."""
        raise self._cannot("partition")

    def _cannot(self, defence: str) -> InputError:
        return InputError(f"the defence {defence!r} does not work with this kind of model")


@attrs.frozen(eq=False)
class Defended(Generic[ModelT]):
    """A model, or several that vote, and a judgement of each row."""

    models: Sequence[ModelT]
    flagged: Bools  # their labels were not trained on
    suspicion: Floats  # from 0 to 1
    suggested: NDArray[Any]
    voting: bool = False
    triggers: Mapping[int, int] = attrs.field(factory=dict)  # rows found with one, by class
    reasons: NDArray[np.object_] | None = None  # why each flagged row was
    doubts: Sequence[Doubt] = ()
    in_doubt: Bools | None = None  # flagged rows that could yet be natural, and so limit confidence

    def reasons_for(self, rows: Ints, defence: str) -> list[str]:
        """Return why each of some flagged rows was flagged."""
        given = [""] * len(rows) if self.reasons is None else self.reasons[rows]
        return [reason or f"the defence {defence} left it out" for reason in given]


@attrs.frozen(kw_only=True)
class Plan:
    """The defences' own settings."""

    trim: float = 0.2
    walks: int = 20
    partitions: int = 15
    drop: str | None = None  # the names of doubts whose rows are to be left out, with commas
    trusted: Dataset | None = None  # rows known to be clean, which settle doubts

    @classmethod
    def checked(cls, defence: str, *, drop: str | Sequence[str] | None, **settings: Any) -> Self:
        """Return the plan, or refuse settings that this defence would ignore."""
        plan = cls(drop=joined_names("drop", drop) if drop else None, **settings)
        if defence != "auto" and (plan.drop or plan.trusted):
            raise InputError(
                f"drop and trusted are for the doubts of 'auto', and {defence!r} has none"
            )
        return plan

    def doubts_to_drop(self, names: Sequence[str]) -> Sequence[str]:
        """Return the doubts that `drop` names, which must be among those that were raised."""
        wanted = split_names(self.drop, set(names))
        if strange := [name for name in wanted if name not in names]:
            if not names:
                raise InputError(f"there is no doubt {strange[0]!r} to drop: these rows raise none")
            raise unknown("doubt", strange[0], names)
        return wanted


Defence: TypeAlias = Callable[[Learner[Any], Plan, np.random.Generator], Defended[Any]]
