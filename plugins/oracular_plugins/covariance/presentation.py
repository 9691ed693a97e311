"""The baselines, findings and curves that are shown beside the covariance game's bounds."""

import numpy as np

from oracular.games.bounds import Bound
from oracular.games.game import Context, Game
from oracular.games.listings import ESTIMATE, RISK, SIMULATED, Finding, Listing, Presentation
from oracular.games.simulation import SimulatedRisk
from oracular.games.strategies import Prior, Rule
from oracular_plugins.covariance import baselines
from oracular_plugins.covariance.closed_form_game import ClosedFormGame
from oracular_plugins.covariance.network import CovarianceNetwork
from oracular_plugins.covariance.quadrature_game import QuadratureGame
from oracular_plugins.covariance.rules import JamesSteinRule, SpectralRule
from oracular_plugins.covariance.statement import Statement
from oracular_plugins.covariance.stein import SteinRule
from oracular_plugins.covariance.tuned import TunedRule
from oracular_plugins.covariance.wishart import (
    draws_for,
    loss_sampler,
    scatter_roots,
    spectral_draws,
)

_PATH_POINTS = 40
_RULE_NAMES: dict[type[Rule], str] = {
    CovarianceNetwork: "equivariant network",
    TunedRule: "tuned-stein",
    baselines.LinearInverseRule: baselines.NONLINEAR,
}


class CovariancePresentation(Presentation):
    """What is shown for a statement, and for the game that was chosen to solve it."""

    prior_note = "An atom stands for the matrices that have its eigenvalues, with axes at random."

    def __init__(self, statement: Statement, game: Game) -> None:
        self._statement, self._sampling, self._game = statement, statement.sampling, game

    def baselines(self, context: Context) -> dict[str, Bound]:
        return baselines.worst_cases(self._statement, context)

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        if isinstance(rule, JamesSteinRule | SteinRule):
            return _unlimited_findings(rule)
        statement = self._statement
        assert statement.condition is not None
        floor = statement.top / statement.condition
        limits = (
            f"within a factor {statement.condition:g} of each other"
            if statement.scale_free
            else f"from {floor:g} to {statement.top:g}"
        )
        method = "The estimator keeps the sample's eigenvectors and changes its eigenvalues."
        if not self._sampling.full_rank:
            method += " The empirical matrix is singular here, and James–Stein does not exist."
        return [
            Finding("estimator", _RULE_NAMES.get(type(rule), "bayes"), method),
            Finding(
                "eigenvalues",
                None if statement.scale_free else [floor, statement.top],
                f"The guarantee is for normal data whose covariance has eigenvalues {limits}. "
                "Limits chosen from the same data void it.",
            ),
        ]

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        spectra, dim = self._statement.spectra, self._sampling.dim
        # The path meets every corner, or for many variables, evenly spaced ones.
        parts = max(_PATH_POINTS // dim, 1)
        points = min(_PATH_POINTS, 4 + draws_for(dim, 200))
        raised = np.unique(np.linspace(0, dim * parts, points + 1).round()) / parts
        atoms = spectra.from_unit(np.clip(raised[:, None] - np.arange(dim), 0, 1))
        constants = baselines.constant_risks(self._sampling).items()
        theirs = {name: np.full(len(atoms), bound.value) for name, bound in constants}
        simulated = baselines.simulated_risks(self._statement, context)
        theirs |= {name: risk(atoms) for name, risk in simulated.items()}
        if not isinstance(rule, SpectralRule):
            ours = theirs["james-stein"]
        elif isinstance(self._game, QuadratureGame):
            ours = self._game.risk(rule, context)(atoms)
        else:
            sample, draws = loss_sampler(rule), draws_for(dim, 4)
            simulated[RISK] = SimulatedRisk(sample, spectra, context, draws=draws)
            ours = simulated[RISK](atoms)
        low, high = np.exp([spectra.low[0], spectra.high[0]])
        note = (
            f"The eigenvalues start at {low:.4g}, and one after another they rise to {high:.4g}, "
            "evenly in their logarithm."
        )
        return Listing.of(
            {"eigenvalues raised from the floor to the ceiling": raised},
            {RISK: ours},
            theirs,
            note=f"{note} {SIMULATED}" if simulated else note,
            is_path=dim > 1,
        )

    def rule_table(self, rule: Rule) -> Listing | None:
        if not isinstance(rule, SpectralRule):
            return None
        if isinstance(self._game, QuadratureGame):
            return self._by_largest_eigenvalue(rule)
        spectra, freedom = self._statement.spectra, self._sampling.freedom
        logs, rng = (
            np.linspace(spectra.high[:1], spectra.low[:1], spectra.dim),
            np.random.default_rng(0),
        )
        draws = min(draws_for(spectra.dim, 50), 256)
        scatter, _ = spectral_draws(logs.T, scatter_roots(spectra.dim, freedom, draws, rng))
        return Listing.of(
            {"rank of the eigenvalue": np.arange(1, spectra.dim + 1)},
            {ESTIMATE: rule.eigenvalues(scatter, rng).mean(axis=0)},
            {"empirical": scatter.mean(axis=0) / freedom, "the true matrix": np.exp(logs[:, 0])},
            quantity="eigenvalue",
            note=f"Means over {draws} draws, from a matrix whose eigenvalues span the limits.",
        )

    def prior_view(self, prior: Prior) -> Listing | None:
        if isinstance(self._game, ClosedFormGame):  # no matrix is harder than another
            return Listing.of({self._game.parameter_names[0]: []}, {"weight": []})
        return None

    def _by_largest_eigenvalue(self, rule: SpectralRule) -> Listing:
        spectra, freedom = self._statement.spectra, self._sampling.freedom
        largest = np.exp(np.linspace(spectra.low[0] - 1.5, spectra.high[0] + 1.5, 201))
        shares = np.array([1, 0.25 * (freedom > 1)])[: spectra.dim]
        found = rule.eigenvalues(freedom * largest[:, None] * shares, np.random.default_rng(0))
        names = [f"{ESTIMATE}, larger", f"{ESTIMATE}, smaller"] if spectra.dim > 1 else [ESTIMATE]
        note = f"The empirical matrix's other eigenvalue is {shares[-1]:g} times that."
        return Listing.of(
            {"largest eigenvalue of the empirical matrix": largest},
            dict(zip(names, found.T, strict=True)),
            {"empirical": largest},
            quantity="eigenvalue of the estimate",
            note=note if spectra.dim > 1 else "",
            logarithmic=True,
        )


def _unlimited_findings(rule: JamesSteinRule | SteinRule) -> list[Finding]:
    scope = "The guarantee is for normal data with any covariance matrix."
    if isinstance(rule, JamesSteinRule):
        name, scope = "james-stein", "Its risk is the same at every covariance matrix."
        method = "The estimator is James–Stein, which depends on the order of the columns."
    elif rule.share:
        name = "smoothed-stein"
        method = (
            "The estimator keeps the sample's eigenvectors and shrinks its eigenvalues by a "
            "smoothed form of Stein's rule. Its worst case is just above James–Stein's, and its "
            "risk at most matrices is far lower. --slack 0 gives a rule that is never above it."
        )
    else:
        name = "dey-srinivasan"
        method = (
            "The estimator keeps the sample's eigenvectors and rescales its eigenvalues. By Dey "
            "and Srinivasan's theorem, its risk is never above James–Stein's."
        )
    return [Finding("estimator", name, method), Finding("eigenvalues", None, scope)]
