"""A linear model as the defences see it."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from oracular.arrays import Bools, Floats, Ints
from oracular.datasets.data import Dataset
from oracular.linear.design import Design
from oracular.linear.direct import optimum
from oracular.linear.huber import as_huber
from oracular.linear.losses import Loss, for_each_class, signs
from oracular.linear.mixtures import check_sizes
from oracular.linear.models import LinearModel, LinearPredictor
from oracular.linear.multinomial import Mixed
from oracular.linear.objective import LinearObjective
from oracular.linear.options import LinearOptions
from oracular.linear.scaling import Scaling, robust_scaling
from oracular.linear.sketching import leading_axes, sketch
from oracular.linear.tuning import Leading, tune_penalty
from oracular.poisoning.condensed import Condensed
from oracular.poisoning.learners import Defended, Sketch
from oracular.poisoning.partition import fingerprints
from oracular.poisoning.thinning import row_keys
from oracular.poisoning.training import Finished, Session, Trainer, row_weights
from oracular.subspace.drivers import find_driver, walk_driver
from oracular.subspace.newton import NewtonSolver
from oracular.subspace.spaces import check_basis_size

_STEPS_OF_A_DEFENSIVE_WALK = 10
_FIRST_PENALTY = 0.15  # where tuning starts, in squared lengths of a row over the number of rows
_UNSEEN = -10.0  # the score, in a loss, of a class that a model has not seen


class LinearTrainer(Trainer[LinearModel]):
    """Fits linear models to chosen rows of one data set, as a defence asks for them."""

    def __init__(self, problem: LinearOptions, data: Dataset, session: Session) -> None:
        self.problem, self.data, self.session = problem, data, session
        self.targets, self.classes = data.targets, len(data.classes)
        self.loss: Loss = problem.loss()
        self.coded = signs(self.targets, self.classes) if self.classes else self.targets[:, None]
        self.weights = row_weights(problem, data, self.targets, data.sample_weight)
        self._condensed: Condensed | None = None  # what the last fit was trained on
        self._scored: tuple[LinearModel, Floats] | None = None
        self._check_sizes()

    def _check_sizes(self) -> None:
        """The driver checks them too, but only after a defence has screened the rows."""
        settings, driver = self.session.settings, self.session.driver
        raw = LinearObjective(Design(self.data.features), self.coded, self.loss, 1.0, self.weights)
        if settings.rows:
            check_sizes(raw, settings.rows)
        if driver == "walk":
            settings.sampler_for(raw)
        elif driver.startswith("grassmann"):
            unknowns = raw.zero().size
            check_basis_size(max(self.coded.size, unknowns), min(settings.k, unknowns))

    def fit(
        self, kept: Bools, rng: np.random.Generator, penalty: float | None = None
    ) -> LinearModel:
        design, scaling = self._design_for(kept)
        objective = self._objective(design, kept, penalty)
        return self._solve(objective, _start(objective), scaling, rng)

    def fit_tuned(self, kept: Bools, rng: np.random.Generator, factor: float = 1.0) -> LinearModel:
        """Trains under the penalty with the least leave-one-out loss, unless one was stated."""
        design, scaling = self._design_for(kept)
        objective, start = self._tuned(self._objective(design, kept, None), factor)
        return self._solve(objective, start, scaling, rng, is_tuned=True)

    def fit_huber(self, rng: np.random.Generator) -> LinearModel:
        """The penalty is tuned on the rows as Huber's loss weighs them."""
        design, scaling = self._training
        plain = self._objective(design, np.ones(len(self.targets), bool), None)
        weighted, start = self._tuned(as_huber(plain, _start(plain)))
        plain = attrs.evolve(plain, penalty=weighted.penalty)
        return self._solve(as_huber(plain, start), start, scaling, rng)

    def _tuned(
        self, objective: LinearObjective, factor: float = 1.0
    ) -> tuple[LinearObjective, Floats]:
        """The objective under the tuned penalty, and a point to start from."""
        if self.problem.penalty is not None:
            return objective, _start(objective)
        design = objective.design
        is_scaled = design is self._scaled[0]
        squares = self._squares if is_scaled else design.row_squares()
        leading = self._leading if is_scaled else leading_axes(design, squares, self._order)
        kept = objective.weights > 0
        given = self.data.weights_of(kept)
        usual = np.quantile(squares[kept], 0.5, weights=given, method="inverted_cdf") or 1.0
        first = attrs.evolve(
            objective, penalty=_FIRST_PENALTY * usual / _count(given, int(kept.sum()))
        )
        own = objective.weights / _copies(self.data.sample_weight)
        penalty, point = tune_penalty(first, _start(first), leading, own)
        start = point if self.session.driver == "direct" else _start(objective)
        return attrs.evolve(objective, penalty=factor * penalty), start

    def _design_for(self, kept: Bools) -> tuple[Design, Scaling]:
        if not kept.all() and (~kept & self._remote).any():
            return self._design(self._scaling_of(self._order[kept[self._order]]))
        return self._training

    def _solve(
        self,
        objective: LinearObjective,
        start: Floats,
        scaling: Scaling,
        rng: np.random.Generator,
        is_tuned: bool = False,
    ) -> LinearModel:
        settings = self.session.settings
        if is_tuned and settings.tolerance is None and self.problem.penalty is None:
            settings = attrs.evolve(settings, tolerance=1e-4)  # the penalty is itself an estimate
        steps = find_driver(self.session.driver)(objective, start, settings, rng)
        model = _model(self.session.run(steps), objective, scaling)
        if self.session.last and isinstance(last := self.session.last.last, Mixed):
            self._condensed = _condensed(last.small, scaling)
        return model

    def predict(self, model: LinearModel) -> NDArray[Any]:
        return model.answers_to(self._scores(model), self.loss.link)

    def losses(self, model: LinearModel) -> Floats:
        return self.loss.values(self._scores(model), self.coded)

    def cautious_losses(self, kept: Bools, rng: np.random.Generator) -> Floats:
        """Under a penalty too strong for any few rows to bend the model."""
        design = self._scaled[0]
        usual = np.median(self._squares) or 1.0
        strength = usual * (0.03 if self.classes else 1 / len(kept))
        kept = kept & ~self._remote
        weights = kept / (np.bincount(self.targets, kept)[self.targets] + 1 if self.classes else 1)
        objective = LinearObjective(
            design, self.coded, self.loss, strength, weights / weights.sum()
        )
        point = optimum(objective, _start(objective), 1e-3)
        return np.where(self._remote, 1e300, self.loss.values(objective.scores(point), self.coded))

    def keys(self) -> Floats:
        return self._keys

    def dataset(self) -> Dataset:
        return self.data

    def penalties(self) -> Sequence[float]:
        """Only the default: `fit_tuned` searches by itself, and needs no list."""
        return [self._penalty(len(self.targets), None)]

    def sketch(self, rng: np.random.Generator) -> Sketch:
        found = sketch(
            self._scaled[0],
            self._squares,
            self._leading,
            self.coded,
            bool(self.classes),
            self._order,
        )
        return found._replace(matrix=self.data.features)

    def walk(self, rng: np.random.Generator) -> LinearModel:
        design, scaling = self._training
        objective = self._objective(design, np.ones(len(self.targets), bool), None)
        given = self.session.settings
        settings = attrs.evolve(
            given,
            steps=given.steps or _STEPS_OF_A_DEFENSIVE_WALK,
            solver=given.solver or NewtonSolver(tolerance=1e-4),
        )
        self.session.driver, self.session.settings = "walk", settings
        steps = walk_driver(objective, _start(objective), settings, rng)
        return _model(self.session.run(steps), objective, scaling)

    def average(self, models: Sequence[LinearModel]) -> LinearModel:
        weights = np.mean([model.weights for model in models], axis=0)
        intercepts = np.mean([model.intercepts for model in models], axis=0)
        return attrs.evolve(models[0], weights=weights, intercepts=intercepts)

    def fingerprints(self) -> NDArray[np.uint64]:
        # A new row's gap may add an indicator, which must not move the other rows.
        encoding = self.data.encoding
        return fingerprints(
            self.data.features[:, : encoding.unmarked_width], encoding.column_keys()
        )

    def fit_alone(self, rows: Ints) -> LinearModel:
        """Its medians, scaling, penalty, class weights and classes all come from its own rows."""
        part, outputs = self.data.take(rows), self.coded.shape[1]
        present = np.unique(part.targets) if self.classes else np.zeros(1, int)
        weights, intercepts = np.zeros((part.encoding.width, outputs)), np.full(outputs, _UNSEEN)
        if self.classes and len(present) == 1:
            intercepts[present[0] if outputs > 1 else 0] = 1 if outputs > 1 else 2 * present[0] - 1
            return LinearModel(weights, intercepts, np.ones(len(weights)), 0.0)
        filling = part.encoding.filling
        refill = filling.to_own_medians(part.features) if filling.marked else None
        if refill is not None:
            part = attrs.evolve(part, features=part.features @ refill)
        scaling = self._for_training(self._scaling_of(data=part))
        coded = (
            signs(np.searchsorted(present, part.targets), len(present)) if self.classes else None
        )
        objective = LinearObjective(
            Design.standardised(part.features, *scaling),
            self.coded[rows] if coded is None else coded,
            self.loss,
            self._penalty(_count(part.sample_weight, len(rows)), None),
            row_weights(self.problem, part, part.targets, part.sample_weight),
        )
        # Neither a clock nor a seed may have a say, or the certificate would not hold.
        point = optimum(objective, _start(objective))
        model = _model(point, objective, scaling)
        if refill is not None:
            # An indicator's weight now carries the median too, so its penalty is not reported.
            is_penalised = np.arange(len(weights)) < part.encoding.unmarked_width
            model = attrs.evolve(
                model, weights=refill @ model.weights, scale=model.scale * is_penalised
            )
        self.session.driver = "direct"
        if point.shape[1] == outputs:
            return model
        sides = np.array([-0.5, 0.5]) if len(present) == 2 else 1.0
        weights[:, present], intercepts[present] = model.weights * sides, model.intercepts * sides
        return attrs.evolve(model, weights=weights, intercepts=intercepts, seen=present)

    def finish(self, defended: Defended[LinearModel]) -> Finished:
        models = defended.models
        return Finished(
            LinearPredictor(self.loss.link, models, defended.voting),
            float(np.median([model.penalty for model in models])),
            float(np.mean([self.weights @ self.losses(model) for model in models])),
            self._condensed,
        )

    def _scores(self, model: LinearModel) -> Floats:
        """A model is judged in several ways, which need only one pass over the data."""
        if self._scored is None or self._scored[0] is not model:
            self._scored = model, model.scores(self.data.features)
        return self._scored[1]

    def _objective(self, design: Design, kept: Bools, advice: float | None) -> LinearObjective:
        weights, given = np.zeros(len(kept)), self.data.weights_of(kept)
        weights[kept] = row_weights(self.problem, self.data, self.targets[kept], given)
        penalty = self._penalty(_count(given, int(kept.sum())), advice)
        return LinearObjective(design, self.coded, self.loss, penalty, weights)

    def _penalty(self, rows: float, advice: float | None) -> float:
        stated = self.problem.penalty
        return stated if stated is not None else float(advice or 1 / rows)

    def _scaling_of(self, rows: Ints | None = None, data: Dataset | None = None) -> Scaling:
        data = data or self.data
        rows = np.arange(len(data.targets)) if rows is None else rows
        if (weights := data.weights_of(rows)) is not None:
            rows = rows[_by_weight(weights)]
        indicators, each = data.encoding.indicators(), self.problem.scale == "each"
        return robust_scaling(data.features, indicators, rows=rows, each=each)

    def _for_training(self, scaling: Scaling) -> Scaling:
        is_raw = self.problem.keeps_units()
        return scaling._replace(scale=np.ones_like(scaling.scale)) if is_raw else scaling

    def _design(self, scaling: Scaling) -> tuple[Design, Scaling]:
        scaling = self._for_training(scaling)
        return Design.standardised(self.data.features, *scaling), scaling

    @functools.cached_property
    def _scaled(self) -> tuple[Design, Scaling]:
        """What the defences look at, whatever units the training is in."""
        scaling = self._scaling_of(self._order)
        return Design.standardised(self.data.features, *scaling), scaling

    @functools.cached_property
    def _training(self) -> tuple[Design, Scaling]:
        scaling = self._scaled[1]
        is_same = np.array_equal(self._for_training(scaling).scale, scaling.scale)
        return self._scaled if is_same else self._design(scaling)

    @functools.cached_property
    def _order(self) -> Ints:
        return np.lexsort((self.targets, self._keys))

    @functools.cached_property
    def _keys(self) -> Floats:
        return row_keys(self.data.features)

    @functools.cached_property
    def _leading(self) -> Leading:
        return leading_axes(self._scaled[0], self._squares, self._order)

    @functools.cached_property
    def _squares(self) -> Floats:
        return self._scaled[0].row_squares()

    @functools.cached_property
    def _remote(self) -> Bools:
        """Rows so far out that the scaling is worked out again if any of them is dropped."""
        return self._squares > 900 * (np.quantile(self._squares, 0.7) or np.inf)


def _count(sample_weight: Floats | None, rows: int) -> float:
    """The number of rows that a default penalty is set by.

    A weight counts as that many copies of its row. But weights that add up to 1, or to a whole
    population, are only relative, so the count is held between `rows` and 10 times that.
    """
    return rows if sample_weight is None else float(np.clip(sample_weight.sum(), rows, 10 * rows))


def _copies(sample_weight: Floats | None) -> Floats | float:
    """How many rows each row stands for. Weights that are not small counts stand for one."""
    if sample_weight is None or (sample_weight % 1).any() or sample_weight.mean() > 10:
        return 1.0
    return sample_weight


def _by_weight(weights: Floats) -> Ints:
    """Indices of rows, each repeated in proportion to its weight (systematic resampling)."""
    count = round(_count(weights, len(weights)))
    marks = (np.arange(count) + 0.5) * weights.sum() / count
    return np.asarray(np.searchsorted(np.cumsum(weights), marks))


def _start(objective: LinearObjective) -> Floats:
    point = objective.zero()
    if objective.loss.link == "identity":
        point[-1] = objective.weights @ objective.targets
    return point


def _condensed(small: LinearObjective, scaling: Scaling) -> Condensed:
    is_regression = small.loss.link == "identity"
    targets = small.targets[:, 0] if is_regression else for_each_class(small.targets).argmax(axis=1)
    features = small.design.matrix + scaling.centre / scaling.scale
    return Condensed(features, targets, small.weights, scaling.scale)


def _model(point: Floats, objective: LinearObjective, scaling: Scaling) -> LinearModel:
    weights = point[:-1] / scaling.scale[:, None]
    intercepts = point[-1] - scaling.centre @ weights
    if objective.loss.link == "logit" and len(intercepts) > 1:
        intercepts -= intercepts.mean()  # softmax leaves their common level to rounding
    return LinearModel(weights, intercepts, scaling.scale, objective.penalty)
