"""A model on finitely many parameter values (atoms) and outcomes (nodes)."""

import attrs

from oracular.arrays import Floats


@attrs.frozen(eq=False)
class FiniteModel:
    """The law and the target at each atom.

    Attributes:
        masses: The probability of each node, (atoms, nodes).
        targets: (atoms, nodes, components), or (atoms, 1, components) if the data do not matter.
        residual: The (atoms,) squared error that no rule can remove, where nodes were merged and
            `targets` are conditional means.
    """

    masses: Floats
    targets: Floats
    residual: Floats | None = None
