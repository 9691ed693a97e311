"""`auto` on clean data, and beside undefended training, tuned L2 and cleanlab under each attack.

    python tests/benchmarks/bench_poisoning.py [--mnist FOLDER] [--fashion FOLDER] [--keel FOLDER]

The first two folders hold IDX files, and the third the KEEL repository's .dat files. The tables
of a folder that is not given are left out. It needs cleanlab, and mlxtend for two regression
tables. `auto` was designed on the sets marked "design".
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from mlxtend.data import autompg_data, boston_housing_data
from sklearn import datasets, ensemble, linear_model
from sklearn.metrics import average_precision_score, log_loss, precision_recall_curve

import oracular
from oracular.datasets.idx import read_images
from oracular.linear.scaling import robust_scaling
from oracular.poisoning import attacks
from oracular.poisoning.wrapper import DefendedClassifier
from oracular_plugins.regression.estimators import LogisticClassifier
from oracular_plugins.svm.estimators import SVMClassifier

ATTACKS = ["clean", "flips", "gradient", "sphere", "adaptive"]
SHARE = 0.2
CLEAN_DESIGN = """bands breast bupa glass0 haberman ionosphere marketing phoneme ring sonar tae
    titanic vehicle"""
CLEAN_HELD_OUT = """abalone9-18 car-good crx ecoli1 flare-F hayes-roth magic movement_libras
    penbased satimage winequality-red-4 yeast1 yeast3"""
SKEWED_TARGETS = {  # columns, from 0
    "design": [("magic", 0), ("page-blocks0", 4)],
    "held out": [("magic", 1), ("spambase", 56), ("winequality-red-4", 6), ("abalone19", 3)],
}


def pairs(folder, *chosen):
    images, labels = read_images(folder)
    rows = [np.flatnonzero(np.isin(labels, pair))[:6000] for pair in chosen]
    return [(images[each] / 255, labels[each]) for each in rows]


def keel(folder, name):
    table = pd.read_csv(min(folder.rglob(f"{name}.dat")), header=None, comment="@")
    return [(pd.get_dummies(table.iloc[:, :-1]).to_numpy(float), table.iloc[:, -1].to_numpy())]


def synthetic(kind, seed, slope=2.5, rows=3500):
    """Labels that are noisy by nature."""
    rng = np.random.default_rng(500 + seed)
    features = rng.normal(size=(rows, 7))
    if kind == "categorical":
        features = np.hstack([np.eye(k)[rng.integers(k, size=rows)] for k in (2, 2, 3, 4)])
    scores = features @ rng.normal(size=(features.shape[1], 5 if kind == "five classes" else 1))
    scores = slope * (scores - scores.mean(axis=0)) / scores.std(axis=0)
    if kind == "five classes":
        return features, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    bends = {
        "curved": 1.5 * (features[:, 0] ** 2 - 1),
        "categorical": 3 * features[:, 0] * features[:, 2] - 0.75,
        "imbalanced": -4,
    }
    return features, scores[:, 0] + bends.get(kind, 0) + rng.logistic(size=rows) > 0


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
    auto = oracular.problem("least-squares")
    peers = {
        "ridge": linear_model.RidgeCV(np.logspace(-2, 3, 11)),
        "Huber": linear_model.HuberRegressor(max_iter=300),
        "RANSAC": linear_model.RANSACRegressor(random_state=0),
    }
    errors = []
    for clean, goal, test, rng in splits(auto, sources, rows, runs):
        for data, _ in versions(auto, clean, goal, rng):
            train, fresh = scaled(data, test)
            answers = [peer.fit(train, data.targets).predict(fresh) for peer in peers.values()]
            answers.append(auto.fit(data).predict(test.features))
            errors.append(np.sqrt(np.mean((np.array(answers) - test.targets) ** 2, axis=1)))
    means = np.mean(np.reshape(errors, (runs, len(ATTACKS), -1)), axis=0).T
    table = pd.DataFrame(means / means[0, 0], [*peers, "auto"], ATTACKS)
    print(f"\n{title}, {rows} rows, {runs} runs: RMS error over clean ridge's\n{table.round(2)}")


def clean_splits(sources, runs):
    for run in range(runs):
        features, targets = sources[run % len(sources)]
        order = np.random.default_rng(2000 + run).permutation(len(targets))
        train, test = np.split(order[:3500], [min(1500, int(0.65 * len(order)))])
        yield (features[train], targets[train]), (features[test], targets[test])


def clean_cost(title, sets, runs):
    """What the default defence costs each kind of classifier where nothing is poisoned."""
    forest = ensemble.RandomForestClassifier(20, random_state=0)
    models = [
        ("logistic", LogisticClassifier(defence="none"), LogisticClassifier(), runs),
        ("svm", SVMClassifier(defence="none"), SVMClassifier(), runs),
        ("forest", forest, DefendedClassifier(forest), runs // 10 + 1),
    ]

    def figures(plain, auto, train, test):
        scores = [100 * model.fit(*train).score(*test) for model in (plain, auto)]
        found = {"accuracy": scores[0], "change": scores[1] - scores[0]}
        if hasattr(auto, "predict_proba"):
            for name, model in ("log loss", plain), ("with auto", auto):
                found[name] = log_loss(test[1], model.predict_proba(test[0]), labels=auto.classes_)
        return found | {"% flagged": 100 * len(auto.flagged_) / len(train[1])}

    print(f"\n{title} (targets: change over -1, log loss within 0.03, under 3% flagged)")
    for name, plain, auto, count in models:
        means = {
            label: pd.DataFrame(figures(plain, auto, *s) for s in clean_splits(data, count)).mean()
            for label, data in sets.items()
        }
        table = pd.DataFrame(means).T
        table.loc["mean"] = table.mean()
        print(f"{name}, {count} runs\n{table.round(2)}", flush=True)


def clean_regressions(title, folder, targets, runs):
    print(f"\n{title}: RMS error over undefended, and % flagged")
    for name, column in targets:
        ((table, _),) = keel(folder, name)
        found = []
        for train, test in clean_splits([(np.delete(table, column, 1), table[:, column])], runs):
            none, auto = (
                oracular.problem("least-squares", defence=defence).fit(*train, test=test)
                for defence in ("none", "auto")
            )
            found.append([none.test.rmse, auto.test.rmse, 100 * len(auto.flagged) / len(train[1])])
        plain, ours, flagged = np.mean(found, axis=0)
        print(f"{name}, column {column + 1}: {ours / plain:.2f}, {flagged:.1f}%")


def clean_tables(given):
    kinds = {f"logistic, slope {slope}": ("logistic", slope) for slope in (0.9, 2, 5)}
    kinds |= {kind: (kind, 2.5) for kind in ("curved", "imbalanced", "five classes", "categorical")}
    made = {
        name: [synthetic(kind, seed, slope) for seed in range(10)]
        for name, (kind, slope) in kinds.items()
    }
    yield clean_cost, "clean, synthetic (held out)", made, 10
    if given.keel:
        for part, names in ("design", CLEAN_DESIGN), ("held out", CLEAN_HELD_OUT):
            sets = {name: keel(given.keel, name) for name in names.split()}
            yield clean_cost, f"clean, KEEL ({part})", sets, 20
        for part, targets in SKEWED_TARGETS.items():
            yield clean_regressions, f"clean, skewed targets ({part})", given.keel, targets, 10


def attack_tables(given):
    runs, fewer = given.runs, max(3, given.runs // 7 * 3)
    if given.mnist:
        digits = pairs(given.mnist, (5, 9), (4, 9), (3, 8))
        yield classify, "MNIST 100 (design)", digits, 100, runs, "logistic"
        yield classify, "MNIST 800 (design)", digits, 800, runs, "logistic"
        yield classify, "SVM on MNIST", digits, 100, fewer, "svm"
        yield rare_class, "rare class, MNIST 4/9", *digits[1], fewer
    cancer = [datasets.load_breast_cancer(return_X_y=True)]
    yield classify, "breast cancer (design)", cancer, 300, fewer, "logistic"
    if given.fashion:
        clothes = pairs(given.fashion, (0, 3), (7, 9), (2, 4))
        yield classify, "Fashion-MNIST (held out)", clothes, 400, fewer, "logistic"
        yield rare_class, "rare class, Fashion-MNIST 2/4", *clothes[2], fewer
    if given.keel:
        yield classify, "spambase", keel(given.keel, "spambase"), 800, fewer, "logistic"
        yield classify, "twonorm (held out)", keel(given.keel, "twonorm"), 400, fewer, "logistic"
        yield classify, "splice (held out)", keel(given.keel, "splice"), 600, 3, "logistic"
    cars, mileage = autompg_data()
    for name, source, rows in [
        ("diabetes (design)", datasets.load_diabetes(return_X_y=True), 250),
        ("Friedman 1 (design)", datasets.make_friedman1(2000, noise=1, random_state=0), 400),
        ("Boston housing (design)", boston_housing_data(), 280),
        ("Auto MPG (held out)", (cars[:, :-1], mileage), 220),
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
    for measure, title, *arguments in [*clean_tables(given), *attack_tables(given)]:
        if given.only in title:
            measure(title, *arguments)


if __name__ == "__main__":
    main()
