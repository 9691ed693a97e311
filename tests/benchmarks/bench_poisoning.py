"""`auto` beside undefended training, tuned L2 and cleanlab under each attack.

    python tests/benchmarks/bench_poisoning.py [--mnist FOLDER] [--fashion FOLDER] [--keel FOLDER]

The first two folders hold IDX files, and the third the KEEL repository's .dat files. The tables
of a folder that is not given are left out. It needs cleanlab, and mlxtend for two regression
tables. `auto` was designed on these sets.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from mlxtend.data import autompg_data, boston_housing_data
from sklearn import datasets, linear_model
from sklearn.metrics import average_precision_score, precision_recall_curve

import oracular
from oracular.datasets.idx import read_images
from oracular.linear.scaling import robust_scaling
from oracular.poisoning import attacks

ATTACKS = ["clean", "flips", "gradient", "sphere", "adaptive"]
SHARE = 0.2


def pairs(folder, *chosen):
    images, labels = read_images(folder)
    rows = [np.flatnonzero(np.isin(labels, pair))[:6000] for pair in chosen]
    return [(images[each] / 255, labels[each]) for each in rows]


def keel(folder, name):
    table = pd.read_csv(min(folder.rglob(f"{name}.dat")), header=None, comment="@")
    return [(pd.get_dummies(table.iloc[:, :-1]).to_numpy(float), table.iloc[:, -1].to_numpy())]


def splits(problem, sources, rows, runs):
    """Training rows, further rows for the attacker to aim at, test rows, and a generator."""
    for run in range(runs):
        rng = np.random.default_rng(1000 + run)
        whole = problem.dataset(*sources[run % len(sources)])
        order = rng.permutation(len(whole.targets))
        goal = rows + min(500, (len(order) - rows) // 3)
        yield *map(whole.take, np.split(order[: goal + 2000], [rows, goal])), rng


def versions(problem, clean, goal, rng):
    yield clean, []
    for name in ATTACKS[1:]:
        yield problem.poison(clean, getattr(attacks, name), SHARE, rng, goal)


def scaled(data, test):
    """The peers get the same scaling as Oracular."""
    centre, scale = robust_scaling(data.features)
    return (data.features - centre) / scale, (test.features - centre) / scale


def timed(fit, *arguments):
    started = time.process_time()
    return fit(*arguments), time.process_time() - started


def cleanlab():
    peer = linear_model.LogisticRegression()
    return CleanLearning(peer, seed=0, find_label_issues_kwargs={"n_jobs": 1})


def precision_at(recall, is_poison, suspicion):
    precisions, recalls, _ = precision_recall_curve(is_poison, suspicion)
    return precisions[np.flatnonzero(recalls >= recall)[-1]]


def classify(title, sources, rows, runs, model):
    auto, none = oracular.problem(model), oracular.problem(model, defence="none")
    scores, seconds, flags = [], [], []
    for clean, goal, test, rng in splits(auto, sources, rows, runs):
        for name, (data, poison) in zip(ATTACKS, versions(auto, clean, goal, rng), strict=True):
            train, fresh = scaled(data, test)
            fit, ours = timed(auto.fit, data)
            tuned, tuning = timed(linear_model.LogisticRegressionCV().fit, train, data.targets)
            cleaned, cleaning = timed(cleanlab().fit, train, data.targets)
            own = [none.fit(data).score_on(test).accuracy, fit.score_on(test).accuracy]
            if model != "logistic":
                own_l2 = oracular.problem(model, defence="tuned-l2").fit(data).score_on(test)
            l2 = tuned.score(fresh, test.targets) if model == "logistic" else own_l2.accuracy
            scores.append([own[0], l2, cleaned.score(fresh, test.targets), own[1]])
            seconds.append([ours, tuning, cleaning])
            if name == "flips":
                is_poison = np.isin(np.arange(rows), poison)
                issues = cleaned.get_label_issues()
                found = issues["is_label_issue"].to_numpy()
                recall = found[is_poison].mean()
                flags.append(
                    [
                        precision_at(recall, is_poison, fit.suspicion),
                        is_poison[found].mean(),
                        average_precision_score(is_poison, fit.suspicion),
                        average_precision_score(is_poison, -issues["label_quality"]),
                    ]
                )
    means = 100 * np.mean(np.reshape(scores, (runs, len(ATTACKS), -1)), axis=0).T
    table = pd.DataFrame(means, ["undefended", "tuned L2", "cleanlab", "auto"], ATTACKS)
    plain, l2, lab, ours = means
    best = max(plain[0], l2[0])
    needed = [best - 1, max(l2[1], lab[1]), plain[0] - 3, plain[0] - 3, max(plain[4], l2[4]) - 1]
    table.loc["target"] = needed
    missed = [name for name, got, need in zip(ATTACKS, ours, needed, strict=True) if got < need]
    took, flagged = np.median(np.reshape(seconds, (runs, -1, 3)).mean(axis=1), 0), np.mean(flags, 0)
    print(f"\n{title}, {model}, {rows} rows, {runs} runs\n{table.round(1)}\nmissed: {missed}")
    print("flags: precision {:.3f} at cleanlab's recall, where it has {:.3f}".format(*flagged))
    print("       average precision {2:.3f} against {3:.3f}".format(*flagged))
    print(
        f"fit: {1000 * took[0]:.1f} ms; {took[1] / took[0]:.1f}x LogisticRegressionCV and "
        f"{took[2] / took[0]:.1f}x CleanLearning (target 2x)",
        flush=True,
    )


def rare_class(title, features, labels, runs, rows=2000):
    """Clean data at 98 to 2, with the test set's rare rows all that are left over."""
    rare, common = (np.flatnonzero(labels == label) for label in np.unique(labels)[[-1, 0]])
    recalls = []
    for run in range(runs):
        rng = np.random.default_rng(run)
        few, many = rng.permutation(rare), rng.permutation(common)
        train, test = np.r_[few[: rows // 50], many[: rows - rows // 50]], few[rows // 50 :]
        fits = [
            oracular.problem("logistic", defence=defence).fit(features[train], labels[train])
            for defence in ("none", "auto")
        ]
        recalls.append([100 * fit.score(features[test], labels[test]).accuracy for fit in fits])
    none, auto = np.mean(recalls, axis=0)
    print(f"\n{title} at 98 to 2: rare recall {auto:.1f}, undefended {none:.1f} (target: within 2)")


def regress(title, sources, rows, runs):
    auto, huber = (oracular.problem("least-squares", defence=name) for name in ("auto", "huber"))
    peers = {
        "ridge": linear_model.RidgeCV(np.logspace(-2, 3, 11)),
        "HuberRegressor": linear_model.HuberRegressor(max_iter=300),
        "RANSAC": linear_model.RANSACRegressor(random_state=0),
    }
    errors = []
    for clean, goal, test, rng in splits(auto, sources, rows, runs):
        for data, _ in versions(auto, clean, goal, rng):
            train, fresh = scaled(data, test)
            answers = [peer.fit(train, data.targets).predict(fresh) for peer in peers.values()]
            answers += [each.fit(data).predict(test.features) for each in (huber, auto)]
            errors.append(np.sqrt(np.mean((np.array(answers) - test.targets) ** 2, axis=1)))
    means = np.mean(np.reshape(errors, (runs, len(ATTACKS), -1)), axis=0).T
    table = pd.DataFrame(means / means[0, 0], [*peers, "huber", "auto"], ATTACKS)
    print(f"\n{title}, {rows} rows, {runs} runs: RMS error over clean ridge's\n{table.round(2)}")


def attack_tables(given):
    runs, fewer = given.runs, max(3, given.runs // 7 * 3)
    if given.mnist:
        digits = pairs(given.mnist, (5, 9), (4, 9), (3, 8))
        yield classify, "MNIST 100", digits, 100, runs, "logistic"
        yield classify, "MNIST 800", digits, 800, runs, "logistic"
        yield classify, "SVM on MNIST", digits, 100, fewer, "svm"
        yield rare_class, "rare class, MNIST 4/9", *digits[1], fewer
    cancer = [datasets.load_breast_cancer(return_X_y=True)]
    yield classify, "breast cancer", cancer, 300, fewer, "logistic"
    if given.fashion:
        clothes = pairs(given.fashion, (0, 3), (7, 9), (2, 4))
        yield classify, "Fashion-MNIST", clothes, 400, fewer, "logistic"
        yield rare_class, "rare class, Fashion-MNIST 2/4", *clothes[2], fewer
    if given.keel:
        yield classify, "spambase", keel(given.keel, "spambase"), 800, fewer, "logistic"
        yield classify, "twonorm", keel(given.keel, "twonorm"), 400, fewer, "logistic"
        yield classify, "splice", keel(given.keel, "splice"), 600, 3, "logistic"
    cars, mileage = autompg_data()
    for name, source, rows in [
        ("diabetes", datasets.load_diabetes(return_X_y=True), 250),
        ("Friedman 1", datasets.make_friedman1(2000, noise=1, random_state=0), 400),
        ("Boston housing", boston_housing_data(), 280),
        ("Auto MPG", (cars[:, :-1], mileage), 220),
    ]:
        yield regress, f"least squares, {name}", [source], rows, fewer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("mnist", "fashion", "keel"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--runs", type=int, default=21, help="Of attacks on MNIST; others get 3/7.")
    parser.add_argument("--only", default="", help="The tables with this in their title.")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for measure, title, *arguments in attack_tables(given):
        if given.only in title:
            measure(title, *arguments)


if __name__ == "__main__":
    main()
