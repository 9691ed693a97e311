"""The walk beside the same walk on scikit-learn, the attack beside ART's, and large data.

    python tests/benchmarks/bench_subspace.py [--mnist FOLDER]

The walks on MNIST and the attack are left out without that folder. The attack needs
adversarial-robustness-toolbox. Set OMP_NUM_THREADS=1: times are CPU times.
"""

import argparse
import time
import tracemalloc
import warnings
from pathlib import Path

import attrs
import numpy as np
import scipy.sparse
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC

import oracular
from oracular.datasets.idx import read_images
from oracular.poisoning import attacks
from oracular.subspace.solvers import Minimum


@attrs.frozen
class ScikitLearn(oracular.BlackBoxSolver):
    """Fits a scikit-learn model to the projected data."""

    model: object

    def solve(self, objective, subspaces, starts):
        small = objective.restrict(subspaces)
        self.model.fit(small.columns[0, :-1].T, objective.targets[:, 0])
        z = np.r_[np.ravel(self.model.coef_), self.model.intercept_]
        return [Minimum(z[:, None], small.values(z[None])[0])]


class Idle(oracular.BlackBoxSolver):
    """Projects the data, as any solver must, and solves nothing: no solver could be faster."""

    def solve(self, objective, subspaces, starts):
        objective.restrict(subspaces)
        return [Minimum(np.ones_like(starts[0]), 1.0)]


def least_time(work, *arguments, repeats=3, **named):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        result = work(*arguments, **named)
        times.append(time.process_time() - started)
    return min(times), result


def walks(title, features, labels, steps=100):
    peers = {
        "logistic": LogisticRegression(),
        "svm": SVC(kernel="linear"),
        "least-squares": Ridge(),
    }
    for name, peer in peers.items():
        problem = oracular.problem(name, defence="walk", steps=steps, penalty=1 / len(labels))
        ours, fit = least_time(problem.fit, features, labels)
        theirs, other = least_time(problem.fit, features, labels, solver=ScikitLearn(peer))
        shared, _ = least_time(problem.fit, features, labels, solver=Idle(), tolerance=0)
        print(
            f"walk, {name}, {title}: {1000 * ours / steps:.2f} ms a step, {theirs / ours:.1f}x "
            f"(target 10x; a free solver {theirs / shared:.1f}x); "
            f"losses {fit.loss:.4f} and {other.loss:.4f}"
        )


def tall_walks(columns=40):
    rng = np.random.default_rng(1)
    for rows in (2000, 20_000):
        features = rng.standard_normal((rows, columns))
        labels = features @ rng.standard_normal(columns) + 3 * rng.standard_normal(rows) > 0
        for name in ("logistic", "svm"):
            problem = oracular.problem(name, defence="none")
            seconds, fit = least_time(problem.fit, features, labels, driver="walk", repeats=1)
            print(f"walk, {name}, {rows:,} by {columns}: {seconds:.2f} s, {len(fit.trace)} steps")


def against_art(features, labels):
    from art.attacks.poisoning import PoisoningAttackSVM
    from art.estimators.classification import SklearnClassifier

    problem = oracular.problem("svm")
    whole = problem.dataset(features[:600], labels[:600])
    clean, goal = whole.take(np.arange(100)), whole.take(np.arange(100, 600))
    ours, _ = least_time(
        problem.poison, clean, attacks.gradient, 0.2, np.random.default_rng(0), goal
    )
    train, aim = ((each.features, np.eye(2)[each.targets]) for each in (clean, goal))
    victim = SklearnClassifier(SVC(kernel="linear", probability=False), clip_values=(0, 1))
    victim.fit(*train)
    attack = PoisoningAttackSVM(victim, 0.01, 1.0, *train, *aim, max_iter=25, verbose=False)
    theirs, _ = least_time(attack.poison, train[0][:2], 1 - train[1][:2], repeats=1)
    ratio = theirs / 2 / (ours / 20)
    print(f"attack: {50 * ours:.1f} ms a row, ART {theirs / 2:.1f} s: {ratio:.0f}x (target 200x)")


def large(rows=100_000):
    rng = np.random.default_rng(0)

    def sparse(each):
        columns = (rng.random(rows * each) ** 3 * rows).astype(np.int32)
        starts = np.arange(0, rows * each + 1, each, dtype=np.int32)
        return scipy.sparse.csr_array((np.ones(rows * each), columns, starts), (rows, rows))

    for title, make in {
        "sparse, 20 a row": lambda: sparse(20),
        "sparse, 100 a row": lambda: sparse(100),
        "dense": lambda: rng.standard_normal((rows, 1000)),
    }.items():
        features = make()
        size = features.size * (8 if title == "dense" else 12)
        values = features @ rng.normal(size=features.shape[1])
        labels = (values > np.median(values)) ^ (rng.random(rows) < 0.1)
        for name in ("logistic", "svm", "least-squares"):
            targets = values + rng.normal(size=rows) if name == "least-squares" else labels
            tracemalloc.start()
            seconds, fit = least_time(oracular.problem(name).fit, features, targets, repeats=1)
            peak = 1 + tracemalloc.get_traced_memory()[1] / size
            tracemalloc.stop()
            print(
                f"{name}, {title}: {seconds:.1f} s, {fit.status}; the peak, with the data's "
                f"{size / 1e6:.0f} MB, is {peak:.2f}x (target 3x)",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mnist", type=Path)
    parser.add_argument("--only", choices=["walk", "attack", "large"])
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if given.only == "attack" and not given.mnist:
        parser.error("the attack needs --mnist")
    cells, benign = load_breast_cancer(return_X_y=True)
    oracular.problem("logistic").fit(cells, benign)  # so that imports are not measured
    if given.mnist:
        images, digits = read_images(given.mnist)
        rows = np.flatnonzero(np.isin(digits, (4, 9)))[:800]
        features, labels = images[rows] / 255, digits[rows] == 9
    if given.only in (None, "walk"):
        walks("breast cancer", (cells - cells.mean(axis=0)) / cells.std(axis=0), benign)
        if given.mnist:
            walks("MNIST, 100 rows", features[:100], labels[:100])
            walks("MNIST, 800 rows", features, labels)
        tall_walks()
    if given.only in (None, "attack") and given.mnist:
        against_art(features, labels)
    if given.only in (None, "large"):
        large()


if __name__ == "__main__":
    main()
