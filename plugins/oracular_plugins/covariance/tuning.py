"""The Bayes oracle that tunes the coefficients of a `TunedRule` on simulated data."""

import functools

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.games.context import Context
from oracular.games.oracles import BayesOracle, Objective, Response
from oracular.games.simulation import SimulatedRisk
from oracular.games.strategies import Prior, Rule
from oracular.games.tables import Actions, Table
from oracular.games.tables.finite import FiniteProblem, Term
from oracular_plugins.covariance.statement import Statement
from oracular_plugins.covariance.tuned import Basis, Coefficients, TunedRule
from oracular_plugins.covariance.wishart import (
    control_variates,
    controlled,
    draws_for,
    loss_sampler,
    reduced,
    resampled,
    scatter_roots,
    spectral_draws,
)

_EIGENVALUES = 5000  # simulated at each atom
_MOST_STEPS = 24
_EVEN_SHARE = 0.02  # of the criterion is the mean risk over all atoms, so that none is neglected
# With many rows to a variable the two splines are nearly collinear. The rule could then fit the
# atoms with large coefficients that cancel only there, and have high peaks elsewhere. So up to this
# share of the mean risk at random spectra is added.
_BACKGROUND_SHARE = 0.1


class TuningOracle(BayesOracle):
    """Replies with the best rule on a basis, which is not quite a Bayes rule.

    The best coefficients depend on the ratio of rows to variables, and little on their number. So
    a large problem is tuned on a smaller one of the same ratio. All atoms share the same noise.
    """

    exact = False
    idle_rounds = 3

    def __init__(self, statement: Statement, context: Context) -> None:
        self._basis, self._sampling = Basis.of(statement), reduced(statement.sampling)
        self._spectra, self._context = statement.spectra, context
        self._seed = int(context.rng.integers(2**63))
        dim, freedom = self._sampling.dim, self._sampling.freedom
        self._noise = scatter_roots(dim, freedom, _EIGENVALUES // dim, context.rng)
        self._draws = functools.lru_cache(100)(lambda atom: self._simulate(np.array([atom])))
        self._background = self._simulate(self._spectra.clustered(len(self._noise), context.rng))

    def respond(self, prior: Prior) -> Response:
        return self._scored(prior, None)

    def solve_on_atoms(self, start: Prior, tolerance: float) -> Response:
        return self._scored(start, min(tolerance, 1e-3))

    def risk(self, rule: Rule) -> Objective:
        assert isinstance(rule, Coefficients)
        dim, seed = self._sampling.dim, np.random.default_rng(self._seed)
        losses = loss_sampler(TunedRule(self._sampling, self._basis, rule.values.mean(axis=0)))

        def sample(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
            return losses(resampled(atom, dim), count, rng) * len(atom) / dim

        context = attrs.evolve(self._context, rng=seed)  # the same draws for every rule
        return SimulatedRisk(sample, self._spectra, context, draws=24 + draws_for(dim, 0.1))

    def condensed(self, replies: Rule) -> Rule:
        """Return the mean of some pooled replies."""
        assert isinstance(replies, Coefficients)
        return Coefficients(replies.values.mean(axis=0, keepdims=True))

    def _simulate(self, spectra: Floats) -> "_Draws":
        """Simulate at (1, dim) log eigenvalues, or at a row of them for each draw of the noise."""
        check_time()
        logs = np.array([resampled(each, self._sampling.dim) for each in spectra])
        scatter, precisions = spectral_draws(logs, self._noise)
        guess, features = self._basis.terms(self._sampling, scatter)
        errors, features = guess + np.log(precisions), features.reshape(scatter.size, -1)
        misfits, scale = (np.expm1(errors) - errors).sum(axis=1), spectra.shape[1] / scatter.size
        controls = control_variates(logs, self._noise, self._sampling.freedom)
        losses = controlled(misfits + (np.log(precisions) + logs).sum(axis=1), controls)
        residual = scale * (losses - misfits).sum()
        return _Draws(errors.ravel(), features, scale, residual, scale * (features.T @ features))

    def _scored(self, prior: Prior, tolerance: float | None) -> Response:
        """Take steps of Fisher scoring, and with a tolerance, solve for the prior at each."""
        draws, weights = [self._draws(tuple(atom)) for atom in prior.atoms], prior.weights
        coefficients, count = np.zeros(len(draws[0].information)), len(draws)
        draws.append(self._background)
        background = (
            _BACKGROUND_SHARE * max(1 - self._sampling.dim / self._sampling.freedom, 0) ** 2
        )
        shares = np.append(np.full(count, _EVEN_SHARE / count), background)
        terms = [Term(slice(count)), Term(prior=shares / shares.sum(), weight=shares.sum())]
        for _ in range(_MOST_STEPS):
            check_time()
            expansions = zip(*(at(coefficients) for at in draws), strict=True)
            risks, slopes, information = map(np.array, expansions)
            # A coefficient that few draws bear on is held near zero, as by a normal prior.
            ridge = np.median(risks) / _EIGENVALUES / min(self._basis.reach, self._basis.reach**2)
            table = _SecondOrderRisks(coefficients, risks, slopes, information, ridge)
            problem = FiniteProblem(table, count + 1, terms)
            if tolerance is not None:
                weights = problem.solve(np.maximum(weights, 1e-6), tolerance).weights[:count]
            step = problem.bayes_actions(weights[None]).mean - coefficients
            # The expansion holds only while the log estimates move by less than about 1.
            move = np.sqrt(max(at.information @ step @ step for at in draws) / prior.atoms.shape[1])
            coefficients = coefficients + step / max(move, 1)
            if (information @ step @ step).max() < 0.005 * risks.max():
                break
        risks = np.array([at(coefficients)[0] for at in draws[:count]])
        return Response(Prior(prior.atoms, weights), Coefficients(coefficients[None]), risks)


@attrs.frozen(eq=False)
class _Draws:
    """The eigenvalues simulated at one atom. The risk is `residual` + `scale` Σ (eˣ − 1 − x).

    Here x is the log of the estimate over the best value: `errors` + `features` @ coefficients.
    """

    errors: Floats
    features: Floats
    scale: float
    residual: float
    information: Floats

    def __call__(self, coefficients: Floats) -> tuple[float, Floats, Floats]:
        """Return the risk, its gradient, and the information, raised where estimates overshoot."""
        errors = self.errors + self.features @ coefficients
        risk = self.residual + self.scale * (np.expm1(errors) - errors).sum()
        steep = self.features[errors > 1] * np.sqrt(self.scale * np.expm1(errors[errors > 1, None]))
        slope = self.scale * np.expm1(errors) @ self.features
        return risk, slope, self.information + steep.T @ steep


@attrs.frozen(eq=False)
class _SecondOrderRisks(Table):
    """Each atom's risk to second order about some coefficients, plus a ridge on them."""

    origin: Floats
    values: Floats
    slopes: Floats
    information: Floats
    ridge: float

    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        gradient = weights[0] @ self.slopes + weights.sum() * self.ridge * self.origin
        return Actions(self.origin - self._solve(weights[0], gradient))

    def risks(self, actions: Actions) -> Floats:
        step, penalty = actions.mean - self.origin, self.ridge * (actions.mean**2).sum() / 2
        return np.asarray(
            self.values + (self.slopes + self.information @ step / 2) @ step + penalty
        )

    def curvature(self, weights: Floats, actions: Actions) -> Floats:
        step = actions.mean - self.origin
        gradients = self.slopes + self.information @ step + self.ridge * actions.mean
        return gradients @ self._solve(weights, gradients.T)

    def _solve(self, weights: Floats, right: Floats) -> Floats:
        hessian = np.tensordot(weights, self.information, 1)
        hessian += weights.sum() * self.ridge * np.eye(len(hessian))
        return np.asarray(np.linalg.solve(hessian, right), float)
