"""What a defence needs of a model, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from oracular.arrays import Bools, Floats, Ints
from oracular.errors import InputError

ModelT = TypeVar("ModelT")

_HALVINGS = 5


class Sketch(NamedTuple):
    """A few numbers for each row, in which a linear rule can tell the targets apart."""

    features: Floats
    remoteness: Floats  # a row's distance from the middle of the data; 1 is ordinary
    ridge: float | None = None  # a tuned ridge parameter, if `features` cannot show one


class Inputs(NamedTuple):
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
        raise self._cannot("auto")

    def inputs(self) -> Inputs | None:
        """A model supple enough to learn a backdoor gives `auto` these in place of a sketch."""
        return None

    def held_out_chances(self, rng: np.random.Generator) -> Floats | None:
        """A black box gives `auto` each row's chance of each class, from fits to other rows."""
        return None

    def fit_relabelled(self, kept: Bools, labels: Ints, rng: np.random.Generator) -> ModelT:
        """Trains on the kept rows, with these labels in place of the given ones."""
        raise self._cannot("auto")

    def representation(self, model: ModelT) -> Floats:
        """What the model's last layer sees of every row."""
        raise InputError("this defence looks inside a network, and this model is not one")

    def penalties(self) -> Sequence[float]:
        """The L2 penalties worth trying, strongest first."""
        raise self._cannot("tuned-l2")

    def walk(self, rng: np.random.Generator) -> ModelT:
        """Trains by a short subspace walk."""
        raise self._cannot("walk")

    def average(self, models: Sequence[ModelT]) -> ModelT:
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
    in_doubt: Bools | None = None  # flagged rows that could yet be natural, and so limit confidence


@attrs.frozen(kw_only=True)
class Plan:
    """The defences' own settings."""

    trim: float = 0.2
    walks: int = 20
    partitions: int = 15


Defence: TypeAlias = Callable[[Learner[Any], Plan, np.random.Generator], Defended[Any]]
