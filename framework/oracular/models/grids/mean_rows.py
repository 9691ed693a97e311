"""Adds a mean risk to a model's table, in as few rows as its loss allows."""

import functools

import numpy as np

from oracular.arrays import Floats
from oracular.games.strategies import Prior
from oracular.games.tables import ActionTable, MeanTable, Table
from oracular.games.tables.action_table import FactoredActionTable
from oracular.games.tables.factored_table import FactoredTable, Mixture
from oracular.models.grids.spaces import ProductGrid, SampleSpace
from oracular.models.grids.survey import Survey
from oracular.models.laws.finite_model import FiniteModel
from oracular.models.reductions.symmetry import Symmetry
from oracular.models.statement.losses import ActionLoss, BregmanLoss, ConvexLoss
from oracular.models.statement.payoff import Payoff
from oracular.numerics.blocks import blocks

_LEAST_MASS = 1e-150


def is_pooled(payoff: Payoff) -> bool:
    """Return whether the rows of a mean risk are few, however many atoms its prior has."""
    return not isinstance(payoff.loss, ConvexLoss)


class MeanRows:
    """Rows whose risks, weighted by `shares`, are the mean risk under `prior` up to a constant.

    Under squared or log loss there is one: the marginal law of the data, with the posterior mean
    as its target. A choice has one for each action. Otherwise each atom has its own.

    Attributes:
        prior: The weight on the parameter set.
        shares: The weight of each row, (rows,).
    """

    def __init__(
        self, prior: Prior, payoff: Payoff, space: SampleSpace, symmetry: Symmetry | None
    ) -> None:
        self.prior, self._payoff, self._space, self._symmetry = prior, payoff, space, symmetry
        weights = prior.weights * payoff.weights(prior.atoms)
        self._unit = float(weights.sum()) or 1.0
        self._weights = weights / self._unit
        self.shares = np.ones(len(payoff.headings) if isinstance(payoff.loss, ActionLoss) else 1)
        if not is_pooled(payoff):
            self.shares = prior.weights

    def table(self, atoms: Floats) -> tuple[Table, float]:
        """Return the table of some atoms and then these rows, and the factor on its risks."""
        parts = [self._rows_at(atoms), self._rows]
        with np.errstate(divide="ignore"):
            log_mass = np.log(np.concatenate([each.masses for each in parts]))
        shape = np.broadcast_shapes(*(each.targets.shape[1:] for each in parts))
        targets = np.concatenate(
            [np.broadcast_to(it.targets, (len(it.masses), *shape)) for it in parts]
        )
        if isinstance(self._payoff.loss, ActionLoss):
            return ActionTable(log_mass, targets[:, 0]), self._unit
        table = self._payoff.loss.table(log_mass, targets)
        if self._symmetry and isinstance(table, MeanTable):
            table.residual = np.hstack(
                [each.residual for each in parts if each.residual is not None]
            )
        return table, self._unit

    @functools.cached_property
    def _rows(self) -> FiniteModel:
        payoff, space, atoms = self._payoff, self._space, self.prior.atoms
        if not is_pooled(payoff):
            return self._rows_at(atoms)
        if isinstance(payoff.loss, ActionLoss):
            losses = payoff.loss.of_target(payoff.targets(atoms, space.nodes))
            regrets = losses - losses.min(axis=1, keepdims=True)
            scale = regrets.max() or 1
            masses = space.mixtures(atoms, self._weights * regrets.T / scale)
            return FiniteModel(masses, scale * np.eye(len(masses))[:, None])
        marginal, moments = self._moments(self._weights)
        rows = FiniteModel(marginal, moments.T[None] / np.maximum(marginal, 1e-300)[:, :, None])
        return self._symmetry.apply(rows) if self._symmetry else rows

    def _rows_at(self, atoms: Floats) -> FiniteModel:
        """The masses include the loss's weights. For a choice, the targets are the losses."""
        payoff, space = self._payoff, self._space
        masses = space.masses(atoms) * (payoff.weights(atoms) / self._unit)[:, None]
        targets = payoff.targets(atoms, space.nodes)
        if isinstance(payoff.loss, ActionLoss):
            targets = payoff.loss.of_target(targets)[:, None]
        rows = FiniteModel(masses, targets)
        return self._symmetry.apply(rows) if self._symmetry else rows

    def _moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The (1, nodes) mixture of the laws, and the (components, nodes) one times the target."""
        payoff, space, atoms = self._payoff, self._space, self.prior.atoms
        if not payoff.uses_data:
            targets = payoff.targets(atoms, space.nodes)[:, 0]
            mixed = space.mixtures(atoms, np.vstack([weights, weights * targets.T]))
            return mixed[:1], mixed[1:]
        moments = np.zeros((len(payoff.headings), space.size))
        for block in blocks(len(atoms), space.nodes.size):
            joint = weights[block, None] * space.masses(atoms[block])
            moments += np.einsum("an,ank->kn", joint, payoff.targets(atoms[block], space.nodes))
        return space.mixtures(atoms, weights[None]), moments


class _FactoredRows(MeanRows):
    """The same rows, below atoms whose laws keep a factor for each statistic."""

    _space: ProductGrid

    def table(self, atoms: Floats) -> tuple[Table, float]:
        payoff, loss, laws = self._payoff, self._payoff.loss, self._space.laws(atoms)
        factors, targets = payoff.weights(atoms) / self._unit, payoff.targets(atoms, atoms[:0])
        if not isinstance(loss, BregmanLoss):
            losses = [factors[:, None] * loss.of_target(targets), self._rows.targets[:, 0]]
            return FactoredActionTable(laws, self._rows.masses, np.vstack(losses)), self._unit
        target, scale = loss.inward(targets[:, 0]), loss.spread**2
        table = FactoredTable(
            laws,
            factors,
            target,
            self._mixture,
            divergence=loss.divergence,
            scale=scale,
            nodes_an_atom=4 if self._space.has_cells else 20,  # atoms lie far closer on cells
        )
        return table, self._unit

    @functools.cached_property
    def _mixture(self) -> Mixture:
        loss, atoms, weights = self._payoff.loss, self.prior.atoms, self._weights
        assert isinstance(loss, BregmanLoss)
        target = loss.inward(self._payoff.targets(atoms, atoms[:0])[:, 0])
        moments = self._space.mixtures(atoms, np.vstack([weights, weights * target.T]))
        moments += _LEAST_MASS * np.append(1, target.mean(axis=0))[:, None]
        return Mixture(moments, float(weights @ loss.divergence.potential(target).sum(axis=1)))


def mean_rows(
    survey: Survey, prior: Prior, payoff: Payoff, space: SampleSpace, symmetry: Symmetry | None
) -> MeanRows:
    """Return the rows of the mean risk under `prior`, in the form that the model's tables have."""
    return (_FactoredRows if survey.is_factored else MeanRows)(prior, payoff, space, symmetry)
