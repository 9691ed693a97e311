"""What the trainer of a linear model needs to know of its problem."""

from abc import abstractmethod

import attrs

from oracular.linear.losses import Loss
from oracular.poisoning.problems import TrainingProblem
from oracular.problems import one_of, option


@attrs.frozen(kw_only=True)
class LinearOptions(TrainingProblem):
    """The options of a linear model, and its loss."""

    weighs_rows = True

    scale: str = option(
        default="auto",
        check=one_of("auto", "each", "none"),
        help="Scale each column, or none. auto scales unlike columns, unless a penalty is given.",
    )

    @abstractmethod
    def loss(self) -> Loss:
        """Return the loss of one row's scores."""

    def keeps_units(self) -> bool:
        """A stated penalty is on the weights in the user's own units, unless told otherwise."""
        return self.scale == "none" or (self.scale == "auto" and self.penalty is not None)
