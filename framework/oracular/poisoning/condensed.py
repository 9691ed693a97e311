"""A few weighted rows that stand for a whole training set."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from oracular.arrays import Floats
from oracular.datasets.encoding import Encoding
from oracular.datasets.targets import Label


@attrs.frozen(eq=False)
class Condensed:
    """The model minimises Σ weight × loss + penalty ‖w‖²/2 over these rows."""

    features: Floats  # mixtures of the encoded rows, divided by `scale`
    targets: NDArray[Any]  # class numbers, or real values
    weights: Floats
    scale: Floats  # all ones, unless the model was trained on scaled columns

    def table(
        self, encoding: Encoding, classes: Sequence[Label]
    ) -> tuple[list[str], list[list[Any]]]:
        """A header and rows: the features, then the target, then the weight."""
        names = [source.name for source in encoding.sources()]
        scales = zip(names, self.scale.tolist(), strict=True)
        header = [name if scale == 1 else f"{name} / {scale!r}" for name, scale in scales]
        for name in (encoding.target or "target", "weight"):
            while name in header:
                name = f"row_{name}"
            header.append(name)
        targets = np.array(classes)[self.targets] if classes else self.targets
        rows = zip(self.features.tolist(), targets.tolist(), self.weights.tolist(), strict=True)
        return header, [[*features, target, weight] for features, target, weight in rows]
