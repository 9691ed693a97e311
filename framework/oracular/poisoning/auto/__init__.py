"""The default defence: it drops rows on evidence that nature does not give, and reports doubts.

`screen` holds the steps, and each other module here holds one kind of evidence.
"""

import attrs
import numpy as np

from oracular.arrays import Bools, Floats
from oracular.poisoning.auto import triggers
from oracular.poisoning.auto.screen import Screen
from oracular.poisoning.auto.table import TrainingTable
from oracular.poisoning.defences import judged
from oracular.poisoning.learners import Defended, Learner, ModelT, Plan

_FEWEST_ROWS = 20  # fewer distinct ones hold no evidence worth acting on
# Without a model's worst errors, the other rows look easier than new ones will be. So for each per
# cent of such rows dropped, the tuned penalty is raised by 30%, up to fivefold.
_CAUTION, _MOST_CAUTION = 30, 5


def auto(learner: Learner[ModelT], plan: Plan, rng: np.random.Generator) -> Defended[ModelT]:
    """Screen the rows, and train on those that pass as `tuned-l2` does.

    The screen sees the rows in their canonical order and never uses `rng`, so the flags depend on
    neither the seed nor the order of the rows.
    """
    keys = learner.keys()
    order = np.lexsort((learner.targets, keys))
    screen, back = Screen(learner.targets[order], learner.classes, keys[order]), np.argsort(order)
    inputs, backdoors, table = learner.inputs(), None, None
    if len(np.unique(keys)) >= _FEWEST_ROWS:
        data = learner.dataset()
        table = TrainingTable.of(data, order, plan.trusted) if data else None
        if inputs is not None:
            backdoors = triggers.screen(inputs, learner.targets).take(order)
            screen.with_network(backdoors, table)
        elif (held_out := learner.held_out(order)) is not None:
            screen.with_black_box(held_out, table)
        else:
            screen.with_sketch(learner.sketch(rng).take(order), table)
    doubts = screen.settle_doubts(table, plan)
    kept = screen.kept[back]
    if backdoors is None:
        caution = min(1 + _CAUTION * float(screen.rejected.mean()), _MOST_CAUTION)
        model = learner.fit_tuned(kept, rng, caution)
    else:
        relabelled = backdoors.kept & backdoors.flagged
        model = learner.fit_relabelled(kept | relabelled[back], backdoors.labels[back], rng)
    found = judged(learner, model, ~kept)
    suspicion = found.suspicion / 2 if backdoors is None else backdoors.suspicion[back]
    return attrs.evolve(
        found,
        suspicion=_above_half(suspicion, ~kept),
        triggers=backdoors.triggers if backdoors else {},
        reasons=screen.reasons[back],
        doubts=[attrs.evolve(each, rows=np.sort(order[each.rows])) for each in doubts],
        in_doubt=screen.scattered[back] if screen.scattered.any() else None,
    )


def _above_half(suspicion: Floats, flagged: Bools) -> Floats:
    """Only a flagged row has a suspicion above ½."""
    raised = np.maximum(suspicion + 0.5, np.nextafter(0.5, 1))
    return np.where(flagged & (suspicion <= 0.5), raised, suspicion)
