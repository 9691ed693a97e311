"""Three kinds of network. The same lines run under torch to train, and under NumPy to apply."""

import enum
from collections.abc import Mapping
from typing import Any

import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.games.neural.draws import Array, Draws, Inputs
from oracular.games.strategies import Rule

_POOLED = 16
_NUMBERS_AT_ONCE = 2**18


class Kind(enum.StrEnum):
    """What reordering the items does to the outputs. The value is the family of a `Rule`."""

    PLAIN = "plain network"  # there are no items
    INVARIANT = "invariant network"  # g(Σ h(xᵢ)), as in Proposition 5.5
    EQUIVARIANT = "equivariant network"  # f(xᵢ, Σ g(xᵢ, xⱼ)) for each i, as in Proposition 5.4


def is_network(rule: Rule) -> bool:
    return rule.family in set(Kind)


def untrained(
    kind: Kind, pilot: Draws, width: int, limits: tuple[Any, Any], rng: np.random.Generator
) -> Rule:
    """A network that outputs the guess plus a constant, with its scales taken from some draws."""
    inputs = pilot.inputs
    features, outputs = inputs.features.shape[-1], pilot.targets.shape[-1]
    shown = inputs.features if inputs.repeats is None else inputs.features[inputs.repeats > 0]
    missing = pilot.targets if inputs.guess is None else pilot.targets - inputs.guess
    shared = {"limits": np.array([np.broadcast_to(each, outputs) for each in limits], float)}
    shared["feature scale"], shared["output scale"] = _scale(shown), _scale(missing)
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
        shared["pooled scale"] = _scale(_pooled(_standard(shared, inputs, np), inputs, weights, np))
    return Rule(str(kind), shared, {name: array[None] for name, array in weights.items()})


def forward(kind: str, arrays: Mapping[str, Array], inputs: Inputs, xp: Any) -> Array:
    """The outputs of one network, before its limits are applied."""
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
    """What a network rule gives, without torch. Only a randomised rule draws from `rng`."""
    count, *items, _ = inputs.features.shape
    pairs = items[0] ** 2 * _POOLED if rule.family == Kind.EQUIVARIANT else 0
    step = max(_NUMBERS_AT_ONCE // max(pairs, 64 * int(np.prod(items))), 1)
    members = members_of(rule)
    blocks = []
    for start in range(0, max(count, 1), step):
        check_time()
        block = inputs.map(lambda array: array[start : start + step])  # noqa: B023
        each = np.array([forward(rule.family, arrays, block, np) for arrays in members])
        if rule.randomised:
            size = each.shape[1]
            blocks.append(each[rng.integers(len(members), size=size), np.arange(size)])
        else:
            blocks.append(each.mean(axis=0))
    return np.asarray(np.clip(np.concatenate(blocks), *rule.shared["limits"]))


def members_of(rule: Rule) -> list[dict[str, Floats]]:
    """All the arrays of each network in a rule."""
    return [
        rule.shared | {name: array[index] for name, array in rule.members.items()}
        for index in range(len(rule.members["last"]))
    ]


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
    return x * (1 + xp.tanh(x)) / 2
