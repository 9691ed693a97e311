"""Three kinds of network. The same lines run under torch to train, and under NumPy to apply."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.simulator import Array, Draws, Inputs, Kind
from oracular.games.strategies import Ensemble, Rule, stacked
from oracular.numerics.blocks import blocks

_POOLED = 16


@attrs.frozen(eq=False)
class NetworkRule(Ensemble):
    """One or more networks of the same shape, as functions of `Inputs`.

    It does not stand alone, since its game turns data into those inputs. A standalone rule holds
    one as a field, beside whatever that step depends on.

    Attributes:
        kind: The architecture.
        limits: The lowest and the highest value of each output, (2, outputs).
        scales: A (2, columns) centre and spread for the features, the outputs and any pooled sums.
        layers: Each layer's weights, (members, inputs + 1, outputs), with the bias in the last row.
    """

    family = "network"

    kind: Kind
    limits: Floats
    scales: dict[str, Floats]
    layers: dict[str, Floats]

    @classmethod
    def pooled(cls, rules: Sequence[Self]) -> Self:
        return attrs.evolve(rules[0], layers=stacked([each.layers for each in rules]))

    def networks(self) -> list[dict[str, Floats]]:
        """Return the scales and layers of each member, as `forward` takes them."""
        return [
            self.scales | {name: array[index] for name, array in self.layers.items()}
            for index in range(len(self.layers["last"]))
        ]


def untrained(
    kind: Kind, pilot: Draws, width: int, limits: tuple[Any, Any], rng: np.random.Generator
) -> NetworkRule:
    """Return a network that outputs the guess plus a constant, scaled to the `pilot` draws."""
    inputs = pilot.inputs
    features, outputs = inputs.features.shape[-1], pilot.targets.shape[-1]
    shown = inputs.features if inputs.repeats is None else inputs.features[inputs.repeats > 0]
    missing = pilot.targets if inputs.guess is None else pilot.targets - inputs.guess
    ends = np.array([np.broadcast_to(each, outputs) for each in limits], float)
    scales = {"feature scale": _scale(shown), "output scale": _scale(missing)}
    layers, entering = {}, features
    if kind is Kind.INVARIANT:
        layers, entering = {"item": (features, 2 * _POOLED)}, features + 2 * _POOLED
    if kind is Kind.EQUIVARIANT:
        layers = {"item": (features, _POOLED), "other": (features, _POOLED)}
        entering = features + _POOLED
    layers |= {"first": (entering, width), "second": (width, width), "third": (width, width)}
    weights = {}
    for name, (rows, columns) in layers.items():
        # The last row is the bias.
        weights[name] = rng.standard_normal((rows + 1, columns)) / np.sqrt(rows + 1)
    weights |= {"last": np.zeros((width + 1, outputs)), "skip": np.zeros((entering + 1, outputs))}
    if kind is Kind.INVARIANT:
        scales["pooled scale"] = _scale(_pooled(_standard(scales, inputs, np), inputs, weights, np))
    return NetworkRule(kind, ends, scales, {name: array[None] for name, array in weights.items()})


def forward(kind: Kind, arrays: Mapping[str, Array], inputs: Inputs, xp: Any) -> Array:
    """Return the outputs of one network, before its limits are applied."""
    x = _standard(arrays, inputs, xp)
    if kind == Kind.INVARIANT:
        centre, spread = arrays["pooled scale"]
        x = (_pooled(x, inputs, arrays, xp) - centre) / spread
    if kind == Kind.EQUIVARIANT:
        pairs = _affine(x, arrays["item"])[:, :, None] + _affine(x, arrays["other"])[:, None]
        x = xp.concatenate([x, xp.tanh(pairs).mean(2)], -1)
    hidden = _swish(_affine(x, arrays["first"]), xp)
    for name in ("second", "third"):
        hidden = hidden + _swish(_affine(hidden, arrays[name]), xp)
    centre, spread = arrays["output scale"]
    # Every hidden unit adds to the output, so that layer's steps are made smaller.
    raw = _affine(hidden, arrays["last"]) / 4 + _affine(x, arrays["skip"])
    return centre + spread * raw + (0 if inputs.guess is None else inputs.guess)


def outputs_of(rule: Rule, inputs: Inputs, rng: np.random.Generator) -> Floats:
    """Apply a `NetworkRule` in NumPy. Only a randomised rule draws from `rng`.

    The result is (draws, outputs), or for an equivariant network (draws, items, outputs).
    """
    assert isinstance(rule, NetworkRule)
    count, *items, _ = inputs.features.shape
    pairs = items[0] ** 2 * _POOLED if rule.kind is Kind.EQUIVARIANT else 0
    networks, parts = rule.networks(), []
    for rows in blocks(count, 4 * max(pairs, 64 * int(np.prod(items)))):
        block = inputs.map(operator.itemgetter(rows))
        each = np.array([forward(rule.kind, arrays, block, np) for arrays in networks])
        if rule.randomised:
            size = each.shape[1]
            parts.append(each[rng.integers(len(networks), size=size), np.arange(size)])
        else:
            parts.append(each.mean(axis=0))
    return np.asarray(np.clip(np.concatenate(parts), *rule.limits))


def _scale(values: Floats) -> Floats:
    """A centre and a spread for each entry of the last axis, which heavy tails do not upset."""
    values = values.reshape(-1, values.shape[-1])
    low, centre, high = np.quantile(values, [0.05, 0.5, 0.95], axis=0)
    spread = np.where(high - low > 1e-9 * abs(centre), (high - low) / 3, values.std(axis=0))
    return np.array([centre, np.where(spread > 1e-12 * abs(centre), spread, 1)])


def _standard(arrays: Mapping[str, Array], inputs: Inputs, xp: Any) -> Array:
    centre, spread = arrays["feature scale"]
    return 4 * xp.asinh((inputs.features - centre) / (4 * spread))


def _pooled(x: Array, inputs: Inputs, arrays: Mapping[str, Array], xp: Any) -> Array:
    each = xp.concatenate([x, xp.tanh(_affine(x, arrays["item"]))], -1)
    return each.sum(1) if inputs.repeats is None else (inputs.repeats[:, None] @ each)[:, 0]


def _affine(x: Array, layer: Array) -> Array:
    flat = x.reshape(-1, x.shape[-1]) @ layer[:-1] + layer[-1]
    return flat.reshape(*x.shape[:-1], layer.shape[1])


def _swish(x: Array, xp: Any) -> Array:
    if xp is not np:
        return x * (1 + xp.tanh(x)) / 2
    # The same function, x / (1 + exp(−2x)). NumPy's tanh would take most of a simulation's time.
    terms = np.maximum(x, -350)
    np.exp(np.multiply(terms, -2, out=terms), out=terms)
    return np.divide(x, np.add(terms, 1, out=terms), out=terms)
