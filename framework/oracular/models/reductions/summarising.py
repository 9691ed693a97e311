"""Replaces each set of independent draws from one law by one or two sufficient statistics."""

from typing import Any

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.games.domains import Domain
from oracular.models.laws.adapters import Adapter
from oracular.models.laws.family import Family
from oracular.models.laws.laws import Laws
from oracular.models.reductions.arms import Arm
from oracular.models.reductions.recognition import recognised
from oracular.models.reductions.reduction import DataReduction
from oracular.models.reductions.sufficiency import arms_of
from oracular.models.reductions.summaries import Summary, SummaryRule, summarised
from oracular.models.statement.functions import UserFunction
from oracular.models.statement.model import Model
from oracular.models.statement.parameter_sets import spread_over
from oracular.models.statement.rules import ModelRule

_SCANNED = {True: 51**2, False: 21**2}  # parameter values, by whether the function broadcasts


class Summarising(DataReduction):
    """Applies to `samples=n` and to lists with equal distributions, if their form is recognised.

    Attributes:
        summaries: The statistics of each arm, which is a set of draws from one law.

    Raises:
        InputError: No law is repeated, or an arm has no known form. `apply` raises it too, if an
            arm loses its form in part of the parameter set.
    """

    def __init__(self, family: Family, domain: Domain) -> None:
        if not (arms := arms_of(family, domain)):
            raise InputError("no law of one form gives enough draws to summarise")
        rng, self._arms = np.random.default_rng(0), list[Arm]()
        self._examples = np.vstack([family.draws(atom, 4, rng) for atom in family.probes])
        self._parts = [each[each < family.width // family.samples].tolist() for each in arms]
        atoms = np.vstack([family.probes, family.corners, spread_over(domain, 25)])
        self._scanned = np.vstack([atoms, _scan(domain, _SCANNED[family.batches])])
        scanned = family.at(self._scanned if family.batches or domain.dim > 1 else atoms)
        for columns in (tuple(each.tolist()) for each in arms):
            arm: Arm | None = Arm(Summary("data", columns), lambda law: [law])
            if len(columns) > 1:
                with family.blaming(atoms):
                    extremes = _extremes(scanned, columns[0], self._examples[:, columns[0]])
                    arm = recognised(family, np.vstack([atoms, extremes]), columns)
            if arm is None:
                raise InputError("the draws have no sufficient statistics of a known form")
            self._arms.append(arm)
        self.summaries = tuple(arm.summary for arm in self._arms)

    @staticmethod
    def accepts(model: Model, family: Family) -> bool:
        target = model.target and UserFunction("target", model.target, family.probes.shape[1])
        return not (target and target.takes_data)

    def apply(self, whole: Family) -> Family:
        family = _Statistics(whole, self._parts, self._arms, self._examples)
        family.at(self._scanned)
        return family

    def invert(self, rule: ModelRule) -> ModelRule:
        return SummaryRule(rule, self.summaries)

    def reduced(self, rule: ModelRule) -> ModelRule | None:
        if not isinstance(rule, SummaryRule) or rule.width != self._examples.shape[1]:
            return None
        its, ours = (summarised(each.summaries, self._examples) for each in (rule, self))
        is_same = its.shape == ours.shape and (abs(its - ours) <= 1e-10 * abs(ours).max(0)).all()
        return rule.inner if is_same else None


class _Statistics(Family):
    """The laws of the statistics. Its nodes and draws are rows of those, and not of the data."""

    def __init__(
        self, whole: Family, parts: list[list[int]], arms: list[Arm], examples: Floats
    ) -> None:
        self._compared = [np.unique(examples[:, each[:4]]) for each in parts]
        self._whole, self._equal, self._arms = whole, parts, arms
        if any(arm.summary.form == "extremes" for arm in arms):
            if len(arms) > 1:
                raise InputError("the extremes of uniform draws fit on no grid with other data")
            self.extremes_of = whole.width
        super().__init__(whole.function, whole.probes, whole.corners)

    def statistics_of(self, data: Floats) -> Floats:
        """Rows that are statistics already, and so are shorter than the data, stay as they are."""
        summaries = tuple(arm.summary for arm in self._arms)
        return summarised(summaries, data) if data.shape[1] == self._whole.width else data

    def draws(self, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        return self.statistics_of(self._whole.draws(atom, count, rng))

    def adapted(self, result: Any, atom: Floats) -> list[Adapter]:
        listed, found = result if isinstance(result, list | tuple) else [result], []
        for equal, arm, x in zip(self._equal, self._arms, self._compared, strict=True):
            distinct = {id(listed[part]): listed[part] for part in equal}
            first, *others = self._whole.adapted(list(distinct.values()), atom)
            with self.blaming(atom[None]):
                laws = arm.laws_of(first)
                if laws is None or not _are_equal(first, others, x):
                    raise self.function.fault(atom, "gave a law of another form than elsewhere")
            found += laws
        return found

    def _where_defined(self, atoms: Floats) -> Floats:
        return self._whole._where_defined(atoms)

    def _undefined(self, atoms: Floats) -> Bools:
        return np.zeros(len(atoms), bool)


def _scan(domain: Domain, count: int) -> Floats:
    """A grid or, for more than two parameters, a sample with most coordinates on the bounds."""
    if domain.dim <= 2:
        return spread_over(domain, count)
    return domain.from_unit(np.random.default_rng(0).uniform(-1, 2, (count, domain.dim)).clip(0, 1))


def _extremes(laws: Laws, column: int, x: Floats) -> Floats:
    """The atoms at which some ratios of densities are highest and lowest."""
    logs = laws.log_density(laws.family.statistics[column], np.sort(x)[:: len(x) // 3])
    ratios = np.nan_to_num(np.diff(logs))
    return np.asarray(laws.atoms[np.union1d(ratios.argmin(axis=0), ratios.argmax(axis=0))])


def _are_equal(first: Adapter, others: list[Adapter], x: Floats) -> bool:
    logs = first.log_density(x) if others else x
    return all(np.array_equal(each.log_density(x), logs) for each in others)
