"""Figure 2.2: the walk on poisoned pairs of MNIST digits, beside tuned L2."""

from typing import Any

import numpy as np

import oracular
from oracular.datasets.idx import read_images
from oracular.poisoning.attacks import gradient
from oracular.reproductions import Curve, Panel, Reproduction, Request, Table

_TRAINING_ROWS, _OTHER_ROWS = 100, 500
_METHODS: dict[str, dict[str, Any]] = {
    "undefended": {"defence": "none"},
    "walk, k=5": {"defence": "walk", "k": 5},
    "walk, k=10": {"defence": "walk", "k": 10},
    "walk, k=25": {"defence": "walk", "k": 25},
    "tuned L2": {"defence": "tuned-l2"},
    "auto": {"defence": "auto"},
}
_NOTES = (
    "As in the thesis there are 100 training images and 500 test images. The poison replaces "
    "training rows, and comes from Oracular's gradient attack in place of SecML's, aimed at 500 "
    "further images. A walk takes 10 steps. The thesis prints curves and no values.",
    "The thesis compares the walk only with undefended training. Tuned L2 and auto are added here.",
)


def reproduce(request: Request) -> Reproduction:
    """Reproduce the thesis's Figure 2.2, on poisoned pairs of MNIST digits from `request.data`."""
    if request.data is None:
        raise oracular.InputError("figure-2.2 needs --data: the folder of MNIST's IDX files")
    images, labels = read_images(request.data)
    runs, pairs = (2, [(5, 9)]) if request.quick else (10, [(5, 9), (4, 9), (3, 8)])
    counts = (0, 20) if request.quick else (0, 5, 10, 15, 20)
    tables: list[Table] = []
    panels: list[Panel] = []
    for model in ("logistic", "svm"):
        for pair in pairs:
            rows = np.flatnonzero(np.isin(labels, pair))
            if len(rows) < _TRAINING_ROWS + 2 * _OTHER_ROWS:
                raise oracular.InputError(
                    f"{request.data} has too few images of {pair}: 1,100 are needed"
                )
            scores = []
            for run in range(runs):
                drawn = request.rng.permutation(rows)[: _TRAINING_ROWS + 2 * _OTHER_ROWS]
                scores.append(_run(model, images[drawn] / 255, labels[drawn], counts, request.rng))
                request.watch(len(panels) * runs + run + 1, {"panel": len(panels) + 1})
            means, spreads = np.mean(scores, axis=0).T, np.std(scores, axis=0).T
            title = f"{model}, {pair[0]} against {pair[1]}"
            lines = [[name, *row] for name, row in zip(_METHODS, means.tolist(), strict=True)]
            tables.append(Table(title, ["poisoned rows", *map(str, counts)], lines, digits=3))
            curves = [
                Curve(name, counts, mean, spread, baseline="walk" not in name)
                for name, mean, spread in zip(_METHODS, means, spreads, strict=True)
            ]
            panels.append(Panel(title, "poisoned rows of 100", "test accuracy (%)", curves))
    title = f"Figure 2.2: test accuracy under the gradient attack ({runs} runs)"
    return Reproduction(title, tables, panels, _NOTES)


def _run(
    model: str, images: Any, labels: Any, counts: tuple[int, ...], rng: np.random.Generator
) -> list[list[float]]:
    problem = oracular.problem(model)
    whole = problem.dataset(images, labels)
    ends = [_TRAINING_ROWS, _TRAINING_ROWS + _OTHER_ROWS]
    clean, goal, test = map(whole.take, np.split(np.arange(len(labels)), ends))
    methods = [oracular.problem(model, **options) for options in _METHODS.values()]
    scores = []
    for count in counts:
        data = (
            problem.poison(clean, gradient, count / len(clean.targets), rng, goal)[0]
            if count
            else clean
        )
        scores.append([100 * each.fit(data, test=test, seed=rng).test_accuracy for each in methods])
    return scores
