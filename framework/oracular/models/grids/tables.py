"""A model's tables and risk functions on a sample space."""

import numpy as np

from oracular.arrays import Floats
from oracular.games.oracles import Objective
from oracular.games.tables import DenseTable, FiniteProblem, MeanTable, Term
from oracular.models.grids.spaces import SampleSpace
from oracular.models.laws.finite_model import FiniteModel
from oracular.models.reductions.symmetry import Symmetry
from oracular.models.statement.payoff import Payoff
from oracular.numerics.blocks import in_blocks


def table_of(
    payoff: Payoff, atoms: Floats, masses: Floats, nodes: Floats, symmetry: Symmetry | None = None
) -> tuple[DenseTable, float]:
    """Return the table of the weighted loss, and the factor by which to multiply its risks.

    Args:
        payoff: The loss and its weights.
        atoms: The parameter values, (atoms, parameters).
        masses: The probability of each node, (atoms, nodes).
        nodes: The data, (nodes, width).
        symmetry: If given, the table is on sorted counts.
    """
    finite = FiniteModel(masses, payoff.targets(atoms, nodes))
    finite = symmetry.apply(finite) if symmetry else finite
    log_mass, unit = payoff.weighted(finite.masses, atoms)
    table = payoff.loss.table(log_mass, finite.targets)
    if finite.residual is not None:
        assert isinstance(table, MeanTable)
        table.residual = finite.residual * payoff.weights(atoms) / unit
    return table, unit


def minimax_on(
    payoff: Payoff, atoms: Floats, space: SampleSpace, symmetry: Symmetry | None = None
) -> FiniteProblem:
    """Return the game on some (atoms, parameters), with the model's offsets and moments."""
    table, unit = table_of(payoff, atoms, space.masses(atoms), space.nodes, symmetry)
    terms = [Term(offsets=payoff.offsets(atoms))]
    return FiniteProblem(table, len(atoms), terms, payoff.constraints(atoms), unit)


def risk_on(
    payoff: Payoff, space: SampleSpace, members: Floats, multipliers: Floats | None = None
) -> Objective:
    """Return the payoff of a rule that draws one of its (members, nodes, outputs) `members`."""
    losses = mean_loss(payoff, space, members)
    return lambda atoms: payoff.net(atoms, losses(atoms), multipliers)


def mean_loss(
    payoff: Payoff, space: SampleSpace, members: Floats, share: Floats | float = 1
) -> Objective:
    """Return such a rule's expected loss, counting only a (nodes,) `share` of each node's."""
    counted = np.reshape(share, (-1, 1))
    parts = [] if payoff.uses_data else [payoff.loss.separated(values) for values in members]
    if parts and parts[0] is not None:
        features, weights = np.mean([p[0] for p in parts if p], axis=0) * counted, parts[0][1]
        # A constant is its own mean, and squared error has one among its three features.
        varies = np.array([(each != each[0]).any() for each in features.T])
        fixed, varying = features[0].copy(), np.asfortranarray(features[:, varies])

        def separately(atoms: Floats) -> Floats:
            means = np.tile(fixed, (len(atoms), 1))
            if varies.any():
                means[:, varies] = space.expect(atoms, varying)
            return np.asarray((means * weights(payoff.targets(atoms, space.nodes))[:, 0]).sum(1))

        return separately

    def in_full(atoms: Floats) -> Floats:
        targets = payoff.targets(atoms, space.nodes)
        masses = space.masses(atoms) * counted.T if np.ndim(share) else space.masses(atoms)
        losses = (payoff.loss.each(values, targets) for values in members)
        return np.asarray(np.mean([np.vecdot(masses, each) for each in losses], axis=0))

    return lambda atoms: in_blocks(in_full, atoms, 2 * space.size + space.nodes.size / 4)
