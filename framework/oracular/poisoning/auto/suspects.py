"""Whether the rows that a screen would drop are wrong, or only hard for a linear rule.

Leaving out a rule's errors always makes the rest look easier, so that alone shows nothing. Wrong
labels either fall on ordinary rows at random, or bend the fit to the others. A rule that merely
fits badly errs in clusters, on the outskirts of the data, or for one class alone.

The thresholds were chosen on clean and attacked data sets, and checked on others.
"""

import functools

import attrs
import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.poisoning.auto.noise import Noise
from oracular.poisoning.auto.probes import clustering

_TIGHT, _CLOSE = 0.4, 0.6  # of the usual elbow room
_EVEN = 0.6  # of the classes
_CLEAR_MERIT = 0.01
_LEAST_SUPPORT = 0.45  # a rule that doubts most labels is no judge of any


@attrs.frozen(eq=False)
class Suspects:
    rows: Bools
    labels: Ints
    features: Floats
    room: Floats
    overlap: Floats  # the share of each row's identical twins that have another label
    plain: Noise  # of the fit to every row
    without: Noise  # of the fit that disowns the suspects

    def are_planted(self) -> bool:
        """They bend the fit to the rest, from many classes at once, as no natural rows do."""
        # In a few columns, natural clusters can lie so that a line must give some up.
        bends = self._relief > 1 / self.features.shape[1]
        return bends and self._evenness > 0.8 and self._are_no_fluke()

    def are_wrong(self, merit: float) -> bool:
        """`merit` is that of the fit without them, if it is a rival."""
        return self._act_together(merit) or self._are_noise()

    def _act_together(self, merit: float) -> bool:
        is_even = self._evenness > _EVEN
        has_merit = merit > _CLEAR_MERIT and (is_even or self._usual_room < _TIGHT)
        bends = self._relief > 0.3 / self.features.shape[1] and (is_even or self._lead > 2.5)
        if (has_merit or bends) and self._are_no_fluke():
            return True
        # Natural errors are no more crowded than the rest of their class.
        return merit > 0 and self._isolation() < -0.15 - self._chance

    def _are_noise(self) -> bool:
        support = self.without.support[~self.rows].mean()
        # Where classes overlap, a gentle slope and a steep one with noise are hard to tell apart.
        needed = 1 + 40 * max(0.92 - support, 0) + 10 * self.rows.mean()
        # Where both fits favour noise, the better of the two speaks for it.
        evidence = max(self._evidence, self.plain.evidence) if self._evidence > 0 else 0.0
        if evidence < needed or support < _LEAST_SUPPORT or self._are_too_many():
            return False
        # A wrong link favours noise a little in every row, so here the evidence for each counts.
        depth = self._evidence / self.rows.sum()
        if self._evenness > _EVEN:
            return bool(depth > (0.15 if self._lead > 2 else 0.3)) or self._are_scattered()
        # Deep in another class, a natural group stands apart, and flipped rows touch the rest.
        are_flipped = depth > 2 and self._clustering + self.rows.mean() < 0.96
        return bool(are_flipped) or self._are_scattered()

    def _are_no_fluke(self) -> bool:
        """Few rows allow many fits. A chance one is about as likely as the plain one.

        Poison makes the plain fit much less likely or, since it fits itself, much more.
        """
        stand_out = abs(self._evidence) > 5 or self._lead > 2.5
        return self._usual_room < _CLOSE or (stand_out and not self._are_too_many())

    def _are_too_many(self) -> bool:
        """Without a third of the rows, even labels that say little can look predictable."""
        return bool(self.rows.mean() > 0.32 and abs(self._evidence) < 15)

    @property
    def _chance(self) -> float:
        """The standard error of a mean rank or share among them."""
        return float(0.3 / np.sqrt(self.rows.sum()))

    @functools.cached_property
    def _clustering(self) -> float:
        return clustering(self.features, self.rows)

    @functools.cached_property
    def _usual_room(self) -> float:
        return float(np.median(self.room[self.rows]))

    @functools.cached_property
    def _evenness(self) -> float:
        """The share of the classes that lose rows, as if those that do lost them at one rate."""
        sizes = np.bincount(self.labels)
        rates = np.bincount(self.labels, self.rows)[sizes > 0] / sizes[sizes > 0]
        return float(rates.mean() ** 2 / np.mean(rates**2))

    @functools.cached_property
    def _relief(self) -> float:
        """How much likelier the other rows' labels become, beyond what any trimming would do."""
        gain = np.mean((self.without.support - self.plain.support)[~self.rows])
        return float(gain - 0.08 - 0.3 / np.sqrt(len(self.rows)))

    @property
    def _lead(self) -> float:
        """How many more labels are predicted, the suspects' too, in standard errors."""
        change = self.without.agrees.astype(int) - self.plain.agrees
        return float(change.sum() / np.sqrt(np.abs(change).sum() + 1))

    @property
    def _evidence(self) -> float:
        """The log-likelihood ratio of noise against none, each with its own held-out scores."""
        return self.without.likelihood - (self.plain.likelihood - self.plain.evidence)

    def _are_scattered(self) -> bool:
        """They could be a random draw from the rows of the classes that they seem to belong to."""
        return bool(
            self.overlap[self.rows].mean() < 0.55
            and self._isolation() < 0.06 + self._chance
            and self._clustering < 0.2 + self._chance
        )

    def _isolation(self) -> float:
        """Their mean rank by elbow room within the class that they seem to be of, from −½ to ½."""
        seeming = self.without.likeliest
        # One sort ranks every class, since each has a stretch of the line to itself.
        keys = seeming + self.room / (1 + self.room)
        ranked, own = np.sort(keys), keys[self.rows]
        places = (np.searchsorted(ranked, own) + np.searchsorted(ranked, own, "right")) / 2
        sizes = np.bincount(seeming)
        middles = np.cumsum(sizes) - sizes / 2
        return float(np.mean((places - middles[seeming[self.rows]]) / sizes[seeming[self.rows]]))
