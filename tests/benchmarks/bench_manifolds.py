"""The manifold drivers beside L-BFGS-B, scikit-learn, pymanopt, and sampled rows.

    python tests/benchmarks/bench_manifolds.py [--only PART ...]

It needs pymanopt. Set OMP_NUM_THREADS=1: times are CPU times.
"""

import argparse
import itertools
import math
import subprocess
import sys
import time
import warnings

import numpy as np
import scipy.optimize
import scipy.signal
import scipy.sparse.linalg
from scipy.special import expit

import oracular
from oracular.subspace.descent import descend
from oracular.subspace.grassmann import least_in_span
from oracular.subspace.manifolds import Grassmann
from oracular.subspace.objectives import FunctionObjective
from oracular.subspace.solvers import Minimum


def timed(work, *arguments, **named):
    started = time.process_time()
    result = work(*arguments, **named)
    return time.process_time() - started, result


def quadratic(size, condition, rng):
    axes = np.linalg.qr(rng.standard_normal((size, size))).Q
    hessian = axes * np.geomspace(1 / condition, 1, size) @ axes.T
    best = rng.standard_normal(size)

    def fun(x):
        slope = hessian @ (x - best)
        return slope @ (x - best) / 2, slope

    return fun, 0.0


def logistic(size, condition, rng, rows=500):
    axes = np.linalg.qr(rng.standard_normal((size, size))).Q
    features = rng.standard_normal((rows, size)) * np.geomspace(condition**-0.5, 1, size) @ axes
    labels = rng.random(rows) < expit(features @ rng.standard_normal(size))
    signed, penalty = features * np.where(labels, 1, -1)[:, None], 0.01 / condition

    def fun(x):
        margins = signed @ x
        value = np.logaddexp(0, -margins).mean() + penalty * x @ x / 2
        return value, penalty * x - expit(-margins) @ signed / rows

    direct = np.zeros(size)
    for _ in range(30):
        chances = expit(signed @ direct)
        hessian = signed.T * (chances * (1 - chances)) @ signed / rows + penalty * np.eye(size)
        direct -= np.linalg.solve(hessian, fun(direct)[1])
    return fun, fun(direct)[0]


def steps_until(goal, minimize, fun, size, **options):
    values = []

    def note(intermediate_result):
        values.append(intermediate_result.fun)
        if values[-1] <= goal:
            raise StopIteration

    minimize(fun, np.zeros(size), jac=True, callback=note, **options)
    return len(values) if values[-1] <= goal else math.inf


def steps(size=100):
    """Both are given only a function and its gradient, and L-BFGS-B its default memory of 10."""
    endless = {"maxiter": 10**5, "maxfun": 10**6, "ftol": 0, "gtol": 0}
    for make, condition in itertools.product((quadratic, logistic), (1e2, 1e4, 1e6)):
        fun, least = make(size, condition, np.random.default_rng(1))
        goal = least + 1e-8 * (fun(np.zeros(size))[0] - least)
        ours = steps_until(goal, oracular.minimize, fun, size, driver="grassmann", steps=10**5)
        theirs = steps_until(
            goal, scipy.optimize.minimize, fun, size, method="L-BFGS-B", options=endless
        )
        print(f"{make.__name__}, condition {condition:.0e}: {ours} steps (target {theirs})")


def dense(rows=50_000, columns=2000, penalty=1e-4):
    """scikit-learn stops by its own rule, or after 150 steps. We must then reach its loss."""
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    features = rng.standard_normal((rows, columns))
    scales = rng.permutation(np.geomspace(0.03, 30, columns))
    for title in ("independent", "badly scaled", "correlated"):
        truth = rng.standard_normal(columns) * 2 / columns**0.5
        if title == "badly scaled":
            features *= scales
            truth /= scales
        elif title == "correlated":
            features /= scales
            for block in np.array_split(features, 500):
                block[:] = scipy.signal.lfilter([0.19**0.5], [1, -0.9], block)
        labels = rng.random(rows) < expit(features @ truth)
        peer = LogisticRegression(C=1 / (penalty * rows), tol=1e-6, max_iter=150)
        repeats = range(3 if title == "independent" else 1)  # short runs are noisy
        theirs = min(timed(peer.fit, features, labels)[0] for _ in repeats)
        margins = peer.decision_function(features) * np.where(labels, 1, -1)
        goal = np.logaddexp(0, -margins).mean() + penalty * np.sum(peer.coef_**2) / 2
        problem = oracular.problem("logistic", defence="none", penalty=penalty)
        whole, fit = timed(problem.fit, features, labels, driver="grassmann")
        direct, _ = timed(problem.fit, features, labels)
        needed = int(np.argmax(fit.trace <= goal)) + 1 if fit.loss <= goal else None
        problem = oracular.problem("logistic", defence="none", penalty=penalty, steps=needed)
        ours = min(timed(problem.fit, features, labels, driver="grassmann")[0] for _ in repeats)
        print(
            f"{title}: scikit-learn {theirs:.2f} s, {peer.n_iter_[0]} steps, "
            f"{goal / fit.loss - 1:.0e} above our final loss; we reach its loss in {ours:.2f} s, "
            f"{needed} steps: {theirs / ours:.1f}x (target {1 if title == 'independent' else 2}x); "
            f"we converge in {whole:.2f} s, and the direct driver in {direct:.2f} s",
            flush=True,
        )


class Bowl(FunctionObjective):
    """A quadratic with a diagonal Hessian."""

    def __init__(self, size):
        self.curvatures = np.geomspace(1e-3, 1, size)
        super().__init__(self.both, True, lambda x, basis: self.curvatures[:, None] * basis)

    def both(self, x):
        slope = self.curvatures * (x - 1)
        return slope @ (x - 1) / 2, slope


class Exact(oracular.BlackBoxSolver):
    """The black box that both sides call: a bowl's normal equations."""

    def __init__(self, bowl):
        self.bowl, self.roots, self.seconds = bowl, np.sqrt(bowl.curvatures), 0.0

    def solve(self, objective, subspaces, starts):
        started = time.process_time()
        rows = subspaces[0].basis.T * self.roots
        z = np.linalg.solve(rows @ rows.T, rows @ self.roots)
        found = Minimum(z, self.bowl.value(subspaces[0].lift(z)))
        self.seconds += time.process_time() - started
        return [found]


def for_pymanopt(d, k, cost, hessian_times=None):
    """A value and a gradient at one point share their work, as they do for us."""
    import pymanopt

    manifold, last = pymanopt.manifolds.Grassmann(d, k), [None, None]
    wrap = pymanopt.function.numpy(manifold)

    def cached(point):
        if last[0] is not point:
            last[:] = point, cost(point)
        return last[1]

    return pymanopt.Problem(
        manifold,
        wrap(lambda point: cached(point)[0]),
        euclidean_gradient=wrap(lambda point: np.asarray(cached(point)[1])),
        euclidean_hessian=hessian_times and wrap(lambda point, change: hessian_times(change)),
    )


def on_f(d=5000, k=50, count=100):
    from pymanopt.optimizers import SteepestDescent

    bowl = Bowl(d)
    start = Grassmann(d, k).random_point(np.random.default_rng(0))
    problem = for_pymanopt(d, k, least_in_span(bowl, Exact(bowl)))
    optimizer = SteepestDescent(max_iterations=count // 2, verbosity=0)
    seconds, result = timed(optimizer.run, problem, initial_point=start)
    theirs = seconds / result.iterations
    for driver in ("grassmann", "grassmann-plain"):
        solver, marks = Exact(bowl), []

        def mark(x, marks=marks, solver=solver):
            marks.append((time.process_time(), solver.seconds))

        options = {"solver": solver, "tol": 0, "callback": mark}
        oracular.minimize(bowl.both, start[:, 0], True, driver, k, k + count, **options)
        ours, solving = np.subtract(marks[-1], marks[-1 - count]) / count  # once the span is full
        print(
            f"a step of {driver}: {1000 * ours:.2f} ms, of which the solver {1000 * solving:.2f}; "
            f"pymanopt {1000 * theirs:.1f} ms: {theirs / ours:.1f}x (target 10x)"
        )


class Reached(Exception):
    pass


def eigenspace(k=10):
    """The time until any evaluation is within 1e-8 of the sum of the k largest eigenvalues."""
    from pymanopt.optimizers import ConjugateGradient, TrustRegions

    rng = np.random.default_rng(0)
    for title, d in (("dense", 5000), ("sparse", 5000), ("sparse", 50_000)):
        if title == "dense":
            matrix = rng.standard_normal((d, d))
            matrix += matrix.T
        else:
            matrix = scipy.sparse.random_array((d, d), density=5 / d, rng=rng, format="csr")
            matrix.data = rng.standard_normal(matrix.nnz)
            matrix = matrix + matrix.T
        least = -scipy.sparse.linalg.eigsh(matrix, k, which="LA", tol=1e-7)[0].sum()
        start, products = Grassmann(d, k).random_point(rng), [0]

        def times(columns, matrix=matrix, products=products):
            products[0] += 1
            return matrix @ (-2 * columns)

        def cost(point, least=least, times=times):
            slope = times(point)
            if (value := np.vdot(point, slope) / 2) <= least * (1 - 1e-8):
                raise Reached
            return value, slope

        def race(run, *arguments, products=products, **named):
            products[0], started = 0, time.process_time()
            try:
                list(run(*arguments, **named))
            except Reached:
                return time.process_time() - started, products[0]
            except TypeError:  # pymanopt ended short of the goal, and its result is no sequence
                pass
            return math.inf, products[0]

        ours = race(descend, Grassmann(d, k), cost, start, steps=10**4, tolerance=0)
        peers = {
            kind.__name__: race(
                kind(verbosity=0, max_iterations=10**4, min_gradient_norm=0).run,
                for_pymanopt(d, k, cost, times),
                initial_point=start,
            )
            for kind in (ConjugateGradient, TrustRegions)
        }
        shown = "; ".join(f"{name} {s:.2f} s, {n}" for name, (s, n) in peers.items())
        print(
            f"eigenspace, {title}, d={d:,}: {ours[0]:.2f} s, {ours[1]} products; {shown}: "
            f"{min(peers.values())[0] / ours[0]:.1f}x (target 2x)",
            flush=True,
        )


MILLION = """
import sys, numpy as np, oracular
from oracular.subspace.descent import descend
from oracular.subspace.manifolds import Grassmann
curvatures = np.geomspace(1e-3, 1, 10**6)
def bowl(x):
    slope = curvatures * (x - 1)
    return slope @ (x - 1) / 2, slope
def trace(basis):
    slope = -curvatures[:, None] * basis
    return np.vdot(slope, basis) / 2, slope
if sys.argv[1] == "grassmann":
    oracular.minimize(bowl, np.zeros(10**6), True, "grassmann", k=10, steps=12)
else:
    manifold = Grassmann(10**6, 10)
    for _ in descend(manifold, trace, manifold.random_point(np.random.default_rng(0)), steps=4):
        pass
print(next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line))
"""


def memory():
    """The peak of a whole process, as Linux reports it."""
    for what in ("grassmann", "descend, with a dense gradient"):
        peak = int(subprocess.check_output([sys.executable, "-c", MILLION, what]))
        print(f"d=1,000,000, k=10, {what}: {peak * 1.024e-3:.0f} MB (target 500)")


def sampled_excess(features, labels, chances, count, penalty, least, rng):
    """The median over 20 draws, each weighted so that its loss is unbiased."""
    from sklearn.linear_model import LogisticRegression

    losses = []
    while len(losses) < 20:
        rows = rng.choice(len(labels), count, p=chances)
        if np.ptp(labels[rows]):
            model = LogisticRegression(C=1 / penalty, max_iter=1000)
            model.fit(features[rows], labels[rows], 1 / (chances[rows] * count * len(labels)))
            margins = model.decision_function(features) * (2 * labels - 1)
            losses.append(np.logaddexp(0, -margins).mean() + penalty * np.sum(model.coef_**2) / 2)
    return np.median(losses) / least - 1


def condensing(penalty=0.01):
    from sklearn.datasets import load_breast_cancer, load_digits

    cells, benign = load_breast_cancer(return_X_y=True)
    images, digits = load_digits(return_X_y=True)
    sets = {
        "breast cancer": ((cells - cells.mean(axis=0)) / cells.std(axis=0), benign),
        "breast cancer, unscaled": (cells, benign),
        "digit parity": (images / 16, digits % 2),
    }
    rng = np.random.default_rng(0)
    for (title, data), count in itertools.product(sets.items(), (10, 20)):
        least = oracular.problem("logistic", defence="none", penalty=penalty).fit(*data).loss
        problem = oracular.problem("logistic", defence="none", penalty=penalty, rows=count)
        fits = [problem.fit(*data, driver=name) for name in ("multinomial", "multinomial-plain")]
        axes, sizes, _ = np.linalg.svd(np.c_[data[0], np.ones(len(data[1]))], full_matrices=False)
        leverage = np.sum(axes[:, sizes > 1e-10 * sizes[0]] ** 2, axis=1)
        uniform, leveraged = (
            sampled_excess(*data, odds / odds.sum(), count, penalty, least, rng)
            for odds in (np.ones(len(leverage)), leverage)
        )
        shown = [f"{f.driver} {f.loss / least - 1:.3%} in {len(f.trace)} steps" for f in fits]
        print(
            f"{title}, {count} rows, excess loss (target 0.1%): {'; '.join(shown)}; "
            f"uniform {uniform:.0%}; leverage scores {leveraged:.0%}",
            flush=True,
        )


def many_classes(penalty=0.01):
    from sklearn.datasets import load_digits, load_iris, load_wine

    for load in (load_iris, load_wine, load_digits):
        data, problem = (
            load(return_X_y=True),
            oracular.problem("svm", defence="none", penalty=penalty, scale="each"),
        )
        direct, full = timed(problem.fit, *data)
        seconds, fit = timed(problem.fit, *data, driver="multinomial")
        print(
            f"svm, {load.__name__[5:]}, {len(fit.classes)} classes: {len(fit.condensed.weights)} "
            f"rows, excess loss {fit.loss / full.loss - 1:.0e} (target 1e-3), {seconds:.2f} s; "
            f"direct {direct:.2f} s"
        )


def many_rows(rows=100_000, columns=50, penalty=0.01):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1)) / 2
    labels = rng.random(rows) < expit(features @ rng.standard_normal(columns) / 3)
    options = {"defence": "none", "penalty": penalty}
    seconds, full = timed(oracular.problem("logistic", **options).fit, features, labels)
    print(f"100,000 rows by {columns}, direct: {seconds:.2f} s")
    problem = oracular.problem("logistic", rows=100, **options)
    for driver in ("multinomial", "multinomial-plain"):
        seconds, fit = timed(problem.fit, features, labels, driver=driver, seconds=120)
        excess = fit.loss / full.loss - 1
        print(f"to 100 rows, {driver}: {seconds:.1f} s (target 60), excess loss {excess:.3%}")


def main():
    every = (steps, dense, on_f, eigenspace, memory, condensing, many_classes, many_rows)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    chosen = parser.parse_args().only
    warnings.simplefilter("ignore")
    oracular.problem("logistic").fit(np.eye(4), [0, 0, 1, 1])  # so that imports are not measured
    for name in chosen:
        parts[name]()


if __name__ == "__main__":
    main()
