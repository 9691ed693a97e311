"""Every defence against every attack, on one data set."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from oracular import records, registry
from oracular.arrays import Ints
from oracular.datasets.data import Backdoor, Dataset
from oracular.datasets.targets import Label
from oracular.errors import InputError
from oracular.poisoning.components import ATTACK, DEFENCE
from oracular.poisoning.fit import Fit, Score
from oracular.poisoning.problems import TrainingProblem
from oracular.results import Result

NO_ATTACK = "clean"
_HELD_OUT = 0.3
_FEWEST_ROWS = 20
_UNTRUSTED = (
    "no trusted test file was given, so these scores rest on held-out rows of the training data, "
    "which may themselves be poisoned"
)


class Breach(NamedTuple):
    """How a model does on rows that carry a backdoor's trigger."""

    accuracy: float
    success: float  # the share that it gives the attacker's class


def breach(fit: Fit, backdoor: Backdoor, test: Dataset) -> Breach:
    """The accuracy on test rows that carry the trigger, and the share given its target class."""
    stamped = backdoor.stamped(test)
    if not len(stamped.targets):
        raise InputError("the test data have no row of a class that the backdoor is aimed at")
    answers = fit.predictions(stamped.features).answers
    return Breach(
        float(np.mean(answers == stamped.targets)), float(np.mean(answers == backdoor.target))
    )


@attrs.frozen
class Audit(Result):
    """The runs finished so far. A score is an accuracy, or for regression an RMS error."""

    kind = "audit"

    problem: str
    share: float
    classes: tuple[Label, ...]
    trusted: bool
    scores: Mapping[str, Mapping[str, Sequence[Score]]]  # by defence, attack and run
    breaches: Mapping[str, Mapping[str, Sequence[Breach]]]  # the same, for the backdoors
    runs: int
    notes: Sequence[str]
    converged: bool  # every run is done

    def figures(self) -> Mapping[str, float]:
        """The figures that a sweep tabulates."""
        return {"runs": self.runs}

    def values(self, defence: str, attack: str) -> list[Any]:
        """The test accuracy of each run, or its RMS error for a regression."""
        return [s.accuracy if self.classes else s.rmse for s in self.scores[defence][attack]]

    def mean(self, defence: str, attack: str) -> float:
        """The mean of `values` over the runs."""
        return float(np.mean(self.values(defence, attack)))

    def recalls(self, defence: str, attack: str) -> list[float | None]:
        """The mean recall of each class over the runs, or None for a class with no test row."""
        by_class = zip(*(score.recalls for score in self.scores[defence][attack]), strict=True)
        known = [[recall for recall in each if recall is not None] for each in by_class]
        return [float(np.mean(each)) if each else None for each in known]

    def breach(self, defence: str, attack: str) -> Breach:
        """The mean over the runs of a backdoor's `Breach`."""
        return Breach(*np.mean(self.breaches[defence][attack], axis=0).tolist())

    def worst(self, defence: str) -> float:
        """Rows that carry a trigger count as one more case."""
        means = [self.mean(defence, attack) for attack in self.scores[defence]]
        means += [self.breach(defence, attack).accuracy for attack in self.breaches[defence]]
        return min(means) if self.classes else max(means)

    @property
    def best(self) -> str:
        """The defence with the best worst case."""
        return (max if self.classes else min)(self.scores, key=self.worst)

    def summary(self) -> dict[str, Any]:
        def by_cell(value: Any, cells: Any = self.scores) -> dict[str, dict[str, Any]]:
            return {d: {a: value(d, a) for a in attacks} for d, attacks in cells.items()}

        return {
            "problem": self.problem,
            "metric": "accuracy" if self.classes else "rmse",
            "share": self.share,
            "runs": self.runs,
            "trusted_test": self.trusted,
            "classes": list(self.classes) or None,
            "scores": by_cell(self.mean),
            "spreads": by_cell(lambda d, a: float(np.std(self.values(d, a)))),
            "recalls": by_cell(self.recalls) if self.classes else None,
            "backdoors": by_cell(lambda d, a: self.breach(d, a)._asdict(), self.breaches),
            "worst": {defence: self.worst(defence) for defence in self.scores},
            "best": self.best,
            "notes": list(self.notes),
        }

    def to_record(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False) | {"scores": records.unstructure(self.scores)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Rebuild the audit from the contents of its file."""
        rebuilt: Mapping[str, Any] = {
            "classes": tuple(record["classes"]),
            "scores": records.structure(record["scores"], dict[str, dict[str, list[Score]]]),
            "breaches": records.structure(record["breaches"], dict[str, dict[str, list[Breach]]]),
        }
        return cls(**{**record, **rebuilt})


def audit(
    problem: TrainingProblem,
    data: Dataset,
    rng: np.random.Generator,
    *,
    test: Dataset | None = None,
    share: float | None = None,
    runs: int = 3,
    most_rows: int = 2000,
    defences: Sequence[str] = (),
    attacks: Sequence[str] = (),
    watch: Any = None,
) -> Iterator[Audit]:
    """Yields after each run. The attacker sees the training rows, and never the test rows."""
    if len(data.targets) < _FEWEST_ROWS:
        raise InputError(f"an audit needs at least {_FEWEST_ROWS} rows, not {len(data.targets)}")
    share = problem.audited_share if share is None else share
    if not 0 < share < 0.5:
        raise InputError(f"the poisoned share must lie between 0 and 0.5, not {share}")
    found = registry.installed()
    attacks, defences = (
        named or [name for name in found.names(role) if name not in problem.unaudited()]
        for named, role in ((attacks, ATTACK), (defences, DEFENCE))
    )
    ways = {name: found.find(ATTACK, name) for name in attacks}
    guarded = {name: attrs.evolve(problem, defence=name) for name in defences}
    notes = [*data.notes, *(test.notes if test else [_UNTRUSTED])]
    scores: dict[str, dict[str, list[Score]]] = {name: {} for name in guarded}
    breaches: dict[str, dict[str, list[Breach]]] = {name: {} for name in guarded}
    for run in range(1, runs + 1):
        training, held_out = _split(data, 0 if test else _HELD_OUT, most_rows, rng)
        clean, judge = data.take(training), test or data.take(held_out)
        if run == 1 and (1 if test else 1 - _HELD_OUT) * len(data.targets) > most_rows:
            notes.append(f"each run trains on a sample of {len(training):,} rows")
        versions = {NO_ATTACK: clean}
        for name, attack in list(ways.items()):
            try:
                versions[name] = problem.poison(clean, attack, share, rng)[0]
            except InputError as error:
                notes.append(f"the attack {name} was left out: {error}")
                del ways[name]
        scores = {defence: dict(cells) for defence, cells in scores.items()}
        breaches = {defence: dict(cells) for defence, cells in breaches.items()}
        for defence, each in guarded.items():
            for name, version in versions.items():
                fit = each.fit(version, seed=rng, watch=watch)
                scores[defence][name] = [*scores[defence].get(name, []), fit.score_on(judge)]
                if version.backdoor:
                    earlier = breaches[defence].get(name, [])
                    breaches[defence][name] = [*earlier, breach(fit, version.backdoor, judge)]
        yield Audit(
            problem.name, share, data.classes, bool(test), scores, breaches, run, notes, run == runs
        )


def _split(data: Dataset, held: float, most: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Training and held-out rows, with each class in proportion and never absent from training."""
    groups = data.targets if data.classes else np.zeros(len(data.targets), int)
    sampled = min(1 - held, most / len(groups))
    training, held_out = [], []
    for group in np.unique(groups):
        rows = rng.permutation(np.flatnonzero(groups == group))
        count = max(1, round(sampled * len(rows)))
        training.append(rows[:count])
        held_out.append(rows[count:] if held else rows[:0])
    return np.sort(np.concatenate(training)), np.concatenate(held_out)
