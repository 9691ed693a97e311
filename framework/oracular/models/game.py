"""What the games of all models have in common."""

import functools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.combinators import Refined
from oracular.games.domains import Domain
from oracular.games.driver import FEW_PARAMETERS
from oracular.games.game import Context, Game
from oracular.games.listings import RISK, SIMULATED, Listable, Listing
from oracular.games.multistart import MultiStart
from oracular.games.neural.ascent import GradientAscent
from oracular.games.oracles import MaxOracle, Objective, Peaks
from oracular.games.simulation import Sampler, SimulatedRisk, searched_maximum
from oracular.models import searches
from oracular.models.functions import Numbers, UserFunction
from oracular.models.log_scale import LogScale
from oracular.models.model import Function, Model
from oracular.models.payoff import Payoff
from oracular.models.survey import spread_over

Rows: TypeAlias = Callable[[Floats], Floats]
"""An estimator that takes rows of data and gives rows of values."""

_PATH = (
    "The path runs straight from the middle of the set, at 0, to the riskiest of a sample of "
    "parameters for this estimator, at 1, and to the one farthest from that, at −1."
)
_MOMENTS = (
    "The bounds are on the mean risk under priors that meet the moments, so the risk at one "
    "parameter can be above them."
)


@attrs.frozen(eq=False)
class Assessment:
    """The risk function of one estimator, and a bound on it."""

    risk: Objective
    bound: Bound
    worst: Floats  # where the risk is highest


@attrs.frozen(eq=False)
class UsersEstimator:
    """A user's estimator, from rows of data to checked values. `source` calls their code."""

    checked: Rows
    source: Numbers

    def __call__(self, rows: Floats) -> Floats:
        return self.checked(rows)


class ModelGame(Game, Listable):
    """`width` is how many numbers make an observation."""

    def __init__(
        self, model: Model, source: UserFunction, domain: Domain, payoff: Payoff, width: int
    ) -> None:
        self.model, self.domain, self.payoff, self.width = model, domain, payoff, width
        self.risk_name, self.headings = payoff.name, payoff.headings
        numbered = tuple(f"parameter {index + 1}" for index in range(domain.dim))
        self.parameter_names = source.names or numbered

    @abstractmethod
    def draws(self, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Rows of data."""

    @functools.cached_property
    def log_scale(self) -> LogScale:
        """The scale on which to search near the bounds, fitted to the target and the weights."""
        data = np.zeros((1, self.width))
        if self.payoff.uses_data:
            rng = np.random.default_rng(0)
            data = np.concatenate([self.draws(at, 2, rng) for at in self.domain.sample(4, rng)])
        return LogScale.fitted(self.domain, lambda atoms: self.payoff.terms(atoms, data))

    def fingerprint(self) -> str:
        """What each of the user's functions gives at a few parameters, to six digits."""
        rng, payoff = np.random.default_rng(0), self.payoff
        atoms = self.domain.sample(8, rng)
        data = np.concatenate([self.draws(atom, 50, rng) for atom in atoms])
        targets, even = payoff.targets(atoms, data[:1]), np.full(len(atoms), 1 / len(atoms))
        blind_risk = payoff.loss.least(np.zeros((len(atoms), 1)), targets, even)
        parts = [atoms, data, targets, blind_risk, payoff.weights(atoms), payoff.offsets(atoms)]
        parts.append(payoff.constraints(atoms).values)
        return " ".join(f"{number:.6g}" for part in parts for number in part.ravel())

    def assess(
        self,
        estimator: Rows,
        context: Context,
        hints: Floats | None = None,
        multipliers: Floats | None = None,
    ) -> Assessment:
        """By simulation, unless a subclass can do better."""
        return self.assess_by_draws(self.sampler(estimator, multipliers), context, hints)

    def assess_by_draws(
        self,
        sample: Sampler,
        context: Context,
        hints: Floats | None = None,
        suspects: Floats | None = None,
    ) -> Assessment:
        """Searches a simulated risk, and scores its peaks and any `suspects` on fresh draws."""
        domain, found = self.domain, []

        def search(terms: Context) -> Peaks:
            risk, rng = SimulatedRisk(sample, domain, terms), terms.rng
            # Noisy gradients miss narrow peaks at the boundary, so it is searched on a few draws.
            count, scale = 96 * terms.effort, self.log_scale
            edges = MultiStart(count, 0, climbers=6, sample=searches.near_the_boundary)
            rough: list[MaxOracle] = [Refined([edges], 2, 0.05, 6)]
            if scale.is_steep:
                ends = MultiStart(2 * count, 0, climbers=6, sample=searches.with_faces)
                rough.append(searches.on_log_scale(Refined([ends], 4, 0.05, 8), scale))
            if terms.second_search is not None:
                rough += searches.on_both_scales(terms.second_search, domain)
            points = [each.maximise(risk.roughly, domain, rng).points[:6] for each in rough]
            ascent = GradientAscent(climbers=min(4 * domain.dim, 16) * terms.effort)
            known = np.concatenate(points if hints is None else [*points, hints])
            climbed = ascent.maximise(risk, domain, rng, known)
            values = np.concatenate([*map(risk, points), climbed.values])
            found.append(Peaks.among(np.vstack([*points, climbed.points]), values, domain, 1e-9))
            return found[-1]

        bound = searched_maximum(sample, search, context, suspects=suspects)
        return Assessment(SimulatedRisk(sample, domain, context), bound, found[-1].points[0])

    def sampler(self, estimator: Rows, multipliers: Floats | None) -> Sampler:
        def sample(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
            data = self.draws(atom, count, rng)
            losses = self.payoff.loss.each(estimator(data), self.payoff.targets(atom[None], data))[
                0
            ]
            return self.payoff.net(atom[None], losses, multipliers)

        return sample

    def users_estimator(self, function: Function, role: str = "estimator") -> UsersEstimator:
        """It may give an action in place of the probabilities of all the actions."""
        actions, outputs = self.model.actions, len(self.payoff.headings)
        numbers = Numbers(role, function, self.width)
        if actions is not None:

            def chances(result: Any) -> Any:
                taken = [np.array_equal(result, each) for each in actions]
                return result if np.ndim(result) and not any(taken) else taken

            numbers.convert = chances

        def estimate(rows: Floats) -> Floats:
            values = numbers(rows)
            if values.shape[1] != outputs:
                raise numbers.fault(
                    rows[0], f"gave {values.shape[1]} numbers in place of {outputs}"
                )
            if (
                actions is not None
                and (bad := (abs(values.sum(axis=1) - 1) > 1e-9) | (values.min(axis=1) < 0)).any()
            ):
                raise numbers.fault(
                    rows[bad.argmax()], "gave neither an action nor their probabilities"
                )
            if self.model.loss == "log":
                self._check_log_loss(numbers, rows, values)
            return values

        return UsersEstimator(estimate, numbers)

    def _check_log_loss(self, numbers: Numbers, rows: Floats, values: Floats) -> None:
        """The tables put a floor under the logarithm, which would hide an infinite risk."""

        def complete(chances: Floats) -> Floats:
            return np.concatenate([chances, 1 - chances], -1) if chances.shape[-1] == 1 else chances

        values = complete(values)
        if (bad := (abs(values.sum(axis=1) - 1) > 1e-9) | (values.min(axis=1) < 0)).any():
            raise numbers.fault(rows[bad.argmax()], "gave no probability, which log loss needs,")
        if len(sure := np.flatnonzero(values.min(axis=1) == 0)[:1000]):
            targets = complete(self.payoff.targets(spread_over(self.domain, 49), rows[sure]))
            if (bad := ((targets > 0) & (values[sure] == 0)).any(axis=(0, 2))).any():
                what = "rules out what can happen, so its log loss is infinite,"
                raise numbers.fault(rows[sure[bad.argmax()]], what)

    def baselines(self, context: Context) -> dict[str, Bound]:
        if self.payoff.constrained and self.model.baselines:
            raise InputError("a model with moments cannot have baselines")
        return {name: self.assess(each, context).bound for name, each in self._usual().items()}

    def risk_of(self, estimator: Rows, context: Context) -> Objective:
        """By simulation, unless a subclass can do better."""
        return SimulatedRisk(self.sampler(estimator, None), self.domain, context)

    def curve(self, risk: Objective) -> Listing:
        """A risk function all over the parameter set."""
        atoms = self._grid(isinstance(risk, SimulatedRisk))
        rows = np.column_stack([atoms, risk(atoms)])
        return Listing((*self.parameter_names, RISK), rows, self.domain.dim)

    def curves(self, risk: Objective, context: Context) -> Listing:
        """A risk function and the baselines': on a grid, or for many parameters, along a path."""
        risks = [risk, *(self.risk_of(each, context) for each in self._usual().values())]
        simulated, is_path = isinstance(risk, SimulatedRisk), self.domain.dim > FEW_PARAMETERS
        names, notes = self.parameter_names, []
        if len(names) != self.domain.dim:
            names = tuple(f"{names[0]} {index + 1}" for index in range(self.domain.dim))
        inputs = atoms = self._grid(simulated)
        if is_path:
            places = np.linspace(-1, 1, 31 if simulated else 201)
            atoms = self._path(places, atoms, risk(atoms))
            names, inputs = ("place on the path", *names), np.column_stack([places, atoms])
            notes.append(_PATH)
        if simulated:
            notes.append(SIMULATED)
        if self.payoff.constrained:
            notes.append(_MOMENTS)
        return Listing(
            (*names, RISK, *self.model.baselines),
            np.column_stack([inputs, *(each(atoms) for each in risks)]),
            len(names),
            len(risks) - 1,
            quantity="risk at one parameter (the bounds are on its mean)" * self.payoff.constrained,
            note=" ".join(notes),
            is_path=is_path,
        )

    def _usual(self) -> dict[str, Rows]:
        return {
            name: self.users_estimator(function, f"baseline {name!r}")
            for name, function in self.model.baselines.items()
        }

    def _grid(self, simulated: bool) -> Floats:
        return spread_over(self.domain, 49 if simulated else 401 if self.domain.dim == 1 else 961)

    def _path(self, places: Floats, atoms: Floats, risks: Floats) -> Floats:
        middle, worst = atoms.mean(axis=0), atoms[risks.argmax()]
        farthest = atoms[np.linalg.norm((atoms - worst) / self.domain.width, axis=1).argmax()]
        ends = np.where(places[:, None] < 0, farthest, worst)
        return self.domain.project(middle + abs(places)[:, None] * (ends - middle))
