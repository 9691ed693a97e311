"""Registers the defences, the attacks, and what the linear models share."""

from oracular.hooks import Component, hookimpl
from oracular.subspace.components import DRIVER

DEFENCE, ATTACK, PREDICTOR = "defence", "attack", "predictor"

_COMPONENTS = [
    (
        DEFENCE,
        "auto",
        "poisoning.auto:auto",
        "Drop rows on evidence that nature does not give, and report doubts.",
    ),
    (DEFENCE, "none", "poisoning.defences:none", "Train on every row."),
    (DEFENCE, "tuned-l2", "poisoning.defences:tuned_l2", "Choose the penalty by cross-validation."),
    (DEFENCE, "huber", "poisoning.defences:huber", "Least squares under Huber's loss."),
    (DEFENCE, "walk", "poisoning.defences:walk", "A short subspace walk."),
    (
        DEFENCE,
        "averaged-walks",
        "poisoning.defences:averaged_walks",
        "The mean of several short walks.",
    ),
    (
        DEFENCE,
        "trim",
        "poisoning.defences:trim",
        "Drop a fixed share, refit, and readmit rows that fit.",
    ),
    (
        DEFENCE,
        "partition",
        "poisoning.partition:partition",
        "Models on disjoint rows vote; certified.",
    ),
    (
        DEFENCE,
        "spectral-signatures",
        "poisoning.representations:spectral_signatures",
        "Drop each class's outliers in a network's last layer.",
    ),
    (
        DEFENCE,
        "activation-clustering",
        "poisoning.representations:activation_clustering",
        "Drop each class's small cluster in a network's last layer.",
    ),
    (ATTACK, "flips", "poisoning.attacks:flips", "Wrong labels on random rows."),
    (ATTACK, "gradient", "poisoning.attacks:gradient", "Rows optimised to raise the loss."),
    (ATTACK, "sphere", "poisoning.attacks:sphere", "The same, kept near their class's centroid."),
    (ATTACK, "adaptive", "poisoning.attacks:adaptive", "Rows shaped to pass the default defence."),
    (ATTACK, "patch", "poisoning.backdoors:patch", "A backdoor: a patch, with wrong labels."),
    (ATTACK, "blend", "poisoning.backdoors:blend", "A backdoor: faint noise, with wrong labels."),
    (ATTACK, "clean-label", "poisoning.backdoors:clean_label", "A backdoor with true labels."),
    (
        ATTACK,
        "hidden-trigger",
        "poisoning.backdoors:hidden_trigger",
        "A backdoor with true labels and no visible patch.",
    ),
    (DRIVER, "direct", "linear.direct:direct", "Newton's method on all of a linear model."),
    (PREDICTOR, "linear", "linear.models:LinearPredictor", "A saved linear model, or several."),
]


@hookimpl
def oracular_components() -> list[Component]:
    return [
        Component(role, name, f"oracular.{path}", summary)
        for role, name, path, summary in _COMPONENTS
    ]
