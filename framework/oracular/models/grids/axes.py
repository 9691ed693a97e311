"""Grids for one statistic: the probabilities of the nodes, and how to read a rule between them."""

import functools
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

from oracular import records
from oracular.arrays import Bools, Floats, Ints
from oracular.errors import InputError
from oracular.models.laws.adapters import DataType, nearest, same_value
from oracular.models.laws.laws import Laws, Statistic
from oracular.numerics.quadrature import gauss_legendre

_STRIDE = 32


@attrs.frozen(eq=False, slots=False)
class Grid(records.SelfRecording):
    """Finitely many nodes that stand for all the values of one statistic.

    Attributes:
        points: The values themselves, or the edges of the panels that hold the nodes.
        bulk: A (low, high) pair, beyond which no parameter puts more than 1e-10 of its mass.
    """

    points: Floats
    bulk: Floats

    @property
    @abstractmethod
    def nodes(self) -> Floats:
        """The values of the statistic, (nodes, its width)."""

    @abstractmethod
    def masses(self, laws: Laws, statistic: Statistic) -> Floats:
        """Return (atoms, nodes) probabilities, or the densities times the quadrature weights."""

    @abstractmethod
    def read(self, data: Floats) -> tuple[Ints, Floats]:
        """Return (rows, k) node indices, and their weights in a rule's value at each row."""

    def to_record(self) -> dict[str, Any]:
        form = next(name for name, kind in _FORMS.items() if isinstance(self, kind))
        return {"form": form} | records.unstructure_fields(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Grid":
        return records.structure_fields(record, _FORMS[record["form"]])

    def refined(self, parts: int) -> Self:
        """Return the grid with each panel cut into equal `parts`. A list of values stays as is."""
        return self

    def matches(self, other: "Grid") -> bool:
        """Return whether the two grids are of one kind and have the same nodes."""
        pairs = zip(*(attrs.astuple(each, recurse=False) for each in (self, other)), strict=True)
        return type(self) is type(other) and all(np.array_equal(*pair) for pair in pairs)

    def holds(self, data: Floats) -> Bools:
        """Return which rows of data lie within the grid, or are among its listed values."""
        return np.asarray(data[:, 0] == data[:, 0].clip(self.points.min(), self.points.max()))

    @property
    def rim(self) -> Bools:
        """Which nodes lie in the far tails, beyond `bulk`."""
        return np.asarray((self.nodes[:, 0] < self.bulk[0]) | (self.nodes[:, 0] > self.bulk[1]))


class ValueGrid(Grid):
    """`points` lists the values of a discrete statistic, a row each, in sorted order."""

    @property
    def nodes(self) -> Floats:
        return self.points

    def masses(self, laws: Laws, statistic: Statistic) -> Floats:
        if statistic.kind is DataType.COUNTS:
            trials, chances = laws.counts(statistic)
            logs = np.log(np.maximum(chances, 1e-300)) @ self.points.T + self._log_arrangements
            # Subnormal numbers are slow, and chances so small count for nothing.
            masses = np.exp(np.maximum(logs, -300, out=logs), out=logs)
            return masses if (trials == self.points[0].sum()).all() else 0 * masses
        if statistic.kind is DataType.OTHER_COUNTS:
            return np.exp(laws.of_part(statistic.part, self.points))
        values = self.points[:, 0]
        if len(values) > 32 * _STRIDE:
            masses = self._near_the_peak(laws, statistic)
            if (abs(masses.sum(axis=1) - 1) < 1e-9).all():
                return masses
        logs = laws.log_density(statistic, values)
        logs[logs < -700] = -np.inf  # subnormal results are slow
        return np.exp(logs, out=logs)

    def read(self, data: Floats) -> tuple[Ints, Floats]:
        # Past a tail that was cut off, the last node's value goes on.
        low, high = np.where(
            np.isfinite(self.bulk), [self.points.min(), self.points.max()], self.bulk
        )
        index = self._find(np.clip(data, low, high))
        if (index < 0).any():
            shown = ", ".join(f"{x:g}" for x in data[index.argmin()])
            raise InputError(f"the model cannot give the value {shown}")
        return index[:, None], np.ones((len(data), 1))

    def holds(self, data: Floats) -> Bools:
        return self._find(data) >= 0

    def _find(self, data: Floats) -> Ints:
        if data.shape[1] == 1:
            index = nearest(self.points[:, 0], data[:, 0])
            return np.where(same_value(self.points[index, 0], data[:, 0]), index, -1)
        keys, wanted = (
            np.ascontiguousarray(x + 0.0).view([("", float)] * x.shape[1])[:, 0]
            for x in (self.points, data)
        )
        index = np.searchsorted(keys, wanted).clip(0, len(keys) - 1)
        return np.where(keys[index] == wanted, index, -1)

    @functools.cached_property
    def _log_arrangements(self) -> Floats:
        factorials = np.array([math.lgamma(k + 1) for k in range(int(self.points[0].sum()) + 1)])
        return np.asarray(factorials[-1] - factorials[self.points.astype(int)].sum(axis=1))

    def _near_the_peak(self, laws: Laws, statistic: Statistic) -> Floats:
        """Evaluate a sample of a long list first, and the rest only where that shows mass."""
        values = self.points[:, 0]
        logs = laws.log_density(statistic, np.append(values[::_STRIDE], values[-1]))
        seen = logs >= logs.max(axis=1, keepdims=True) - 50
        first, last = seen.argmax(axis=1) - 1, seen.shape[1] - seen[:, ::-1].argmax(axis=1)
        width = min(int((last - first).max()) * _STRIDE + 1, len(values))
        window = (first[:, None] * _STRIDE).clip(0, len(values) - width) + np.arange(width)
        masses = np.zeros((len(logs), len(values)))
        np.put_along_axis(masses, window, np.exp(laws.log_density(statistic, values[window])), 1)
        return masses


class _PanelGrid(Grid):
    """`points` are the edges of panels. Beyond them, a rule keeps its value at the last edge."""

    def refined(self, parts: int) -> Self:
        return attrs.evolve(
            self, points=subdivided(self.points, np.full(len(self.points) - 1, parts))
        )

    def _panel(self, data: Floats) -> Ints:
        return np.searchsorted(self.points[1:-1], data[:, 0], side="right")


@attrs.frozen(eq=False, slots=False)
class GaussGrid(_PanelGrid):
    """A rule is a polynomial on each panel, through its values at `order` GaussGrid nodes."""

    order: int

    @functools.cached_property
    def _rule(self) -> tuple[Floats, Floats]:
        return gauss_legendre(self.points, self.order)

    @property
    def nodes(self) -> Floats:
        return self._rule[0][:, None]

    def masses(self, laws: Laws, statistic: Statistic) -> Floats:
        nodes, weights = self._rule
        logs = laws.log_density(statistic, nodes)
        # A node can round onto a singular end of the support, and far tails can be ∞ − ∞.
        return (
            np.exp(np.where((logs == np.inf) | (np.isnan(logs) & self.rim), -np.inf, logs))
            * weights
        )

    def read(self, data: Floats) -> tuple[Ints, Floats]:
        panel = self._panel(data)
        left, right = self.points[panel], self.points[panel + 1]
        place = (2 * np.clip(data[:, 0], left, right) - left - right) / (right - left)
        vander = np.polynomial.legendre.legvander
        basis = np.linalg.inv(
            vander(gauss_legendre(np.array([-1.0, 1]), self.order)[0], self.order - 1)
        )
        return self.order * panel[:, None] + np.arange(self.order), vander(
            place, self.order - 1
        ) @ basis


class CellGrid(_PanelGrid):
    """A rule is constant on each panel. That suits rules that jump, and densities that do."""

    @property
    def nodes(self) -> Floats:
        return (self.points[1:, None] + self.points[:-1, None]) / 2

    def masses(self, laws: Laws, statistic: Statistic) -> Floats:
        if statistic.has_cdf:
            return laws.cell_masses(statistic, self.points)
        support = laws.support(statistic)
        edges = self.points.clip(support[:, :1], support[:, 1:])
        widths, total = np.diff(edges), np.zeros((len(edges), len(self.points) - 1))
        for place, weight in zip(*gauss_legendre(np.array([0.0, 1]), 4), strict=True):
            logs = laws.log_density(statistic, edges[:, :-1] + place * widths)
            total += (
                weight * widths * np.exp(np.where((widths > 0) & (logs != np.inf), logs, -np.inf))
            )
        for cell, end, inner in ((0, 0, 1), (-1, -1, -2)):
            is_end = (edges[:, end] == support[:, end]) & (widths[:, cell] > 0)
            if is_end.any():
                mass = _beside_a_pole(laws, statistic, edges[:, end], edges[:, inner])
                total[:, cell] = np.where(is_end & np.isfinite(mass), mass, total[:, cell])
        return total

    def read(self, data: Floats) -> tuple[Ints, Floats]:
        return self._panel(data)[:, None], np.ones((len(data), 1))


_FORMS: dict[str, type[Grid]] = {"values": ValueGrid, "gauss": GaussGrid, "cells": CellGrid}


def _beside_a_pole(laws: Laws, statistic: Statistic, end: Floats, inner: Floats) -> Floats:
    """The mass from `end` to `inner` of a density like |x − end|^(power − 1), or else NaN."""
    places = np.column_stack([inner, (inner + end) / 2])
    logs, distances = laws.log_density(statistic, places), abs(places - end[:, None])
    with np.errstate(all="ignore"):
        power = 1 + np.diff(logs)[:, 0] / np.diff(np.log(distances))[:, 0]
        mass = np.exp(logs[:, 0]) * distances[:, 0] / power
    is_narrow = distances[:, 0] < 1e-8 * abs(end)
    return np.where(is_narrow & (power > 0) & (power < 1), mass, np.nan)


def subdivided(edges: Floats, parts: Ints) -> Floats:
    """Return the edges with each panel cut into its own number of equal parts."""
    panel = np.repeat(np.arange(len(parts)), parts)
    share = (np.arange(len(panel)) - (np.cumsum(parts) - parts)[panel]) / parts[panel]
    return np.append(edges[panel] + share * np.diff(edges)[panel], edges[-1])


def columns_of(axes: Sequence[Grid], rows: Floats) -> list[Floats]:
    """Split rows of data into the columns that belong to each grid."""
    return np.split(rows, np.cumsum([axis.nodes.shape[1] for axis in axes])[:-1], axis=1)
