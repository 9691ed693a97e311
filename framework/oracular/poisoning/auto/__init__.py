"""The default defence: it drops only as many rows as the data give evidence against."""

import numpy as np

from oracular.poisoning.auto.chances import screen_chances
from oracular.poisoning.auto.labels import screen_labels
from oracular.poisoning.auto.probes import Verdict
from oracular.poisoning.auto.values import screen_values
from oracular.poisoning.defences import none
from oracular.poisoning.learners import Defended, Inputs, Learner, ModelT, Plan

_FEWEST_ROWS = 20  # fewer hold no evidence worth acting on


def auto(learner: Learner[ModelT], plan: Plan, rng: np.random.Generator) -> Defended[ModelT]:
    """Screens the rows by held-out scores, then trains once on those that pass."""
    if len(learner.targets) < _FEWEST_ROWS:
        return none(learner, plan, rng)
    if (inputs := learner.inputs()) is not None:
        return _against_backdoors(learner, inputs, rng)
    verdict = _screen(learner, rng)
    flagged = verdict.suspicion > 0.5
    model = learner.fit(~flagged, rng, verdict.penalty)
    suggested = learner.predict(model)
    return Defended([model], flagged, verdict.suspicion, suggested, in_doubt=verdict.in_doubt)


def _screen(learner: Learner[ModelT], rng: np.random.Generator) -> Verdict:
    if (chances := learner.held_out_chances(rng)) is not None:
        return screen_chances(chances, learner.targets)
    sketch = learner.sketch(rng)
    if learner.classes:
        return screen_labels(sketch, learner.targets, learner.classes, rng, sparing=True)
    return screen_values(sketch, learner.targets, rng)


def _against_backdoors(
    learner: Learner[ModelT], inputs: Inputs, rng: np.random.Generator
) -> Defended[ModelT]:
    from oracular.poisoning.auto.triggers import screen

    found = screen(inputs, learner.targets, rng)
    model = learner.fit_relabelled(found.kept, found.labels, rng)
    suggested = learner.predict(model)
    return Defended([model], found.flagged, found.suspicion, suggested, triggers=found.triggers)
