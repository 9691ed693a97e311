"""Adds a mean risk to a model's table, in as few rows as its loss allows."""

from typing import TypeAlias

import numpy as np

from oracular.arrays import Floats
from oracular.games.strategies import Prior
from oracular.games.tables import ActionTable, DenseTable, MeanTable
from oracular.models.grids.factored import FactoredRows
from oracular.models.grids.spaces import SampleSpace
from oracular.models.laws.finite_model import FiniteModel
from oracular.models.reductions.symmetry import Symmetry
from oracular.models.statement.losses import ActionLoss, ConvexLoss
from oracular.models.statement.payoff import Payoff
from oracular.numerics.blocks import blocks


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
        weights = weights / self._unit
        if not is_pooled(payoff):
            self._rows, self.shares = self._rows_at(prior.atoms), prior.weights
        elif isinstance(payoff.loss, ActionLoss):
            losses = payoff.loss.of_target(payoff.targets(prior.atoms, space.nodes))
            regrets = losses - losses.min(axis=1, keepdims=True)
            scale = regrets.max() or 1
            masses = space.mixtures(prior.atoms, weights * regrets.T / scale)
            self._rows = FiniteModel(masses, scale * np.eye(len(masses))[:, None])
            self.shares = np.ones(len(masses))
        else:
            marginal, moments = self._moments(weights)
            rows = FiniteModel(marginal, moments.T[None] / np.maximum(marginal, 1e-300)[:, :, None])
            self._rows, self.shares = symmetry.apply(rows) if symmetry else rows, np.ones(1)

    def table(self, atoms: Floats) -> tuple[DenseTable, float]:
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


Rows: TypeAlias = MeanRows | FactoredRows
"""Either way to add a mean risk to a table."""
