import contextlib

import pytest

DEFENCES = {"auto", "none", "tuned-l2", "walk", "averaged-walks", "trim", "partition"}


def test_every_defence_meets_every_attack(cli, tables):
    quick = ["--runs", 1, "--walks", 2, "--test", "test.csv"]
    found = cli("audit", "logistic", *tables, *quick, "--json").json
    assert found["scores"].keys() == DEFENCES
    assert list(found["scores"]["none"]) == ["clean", "flips", "gradient", "sphere", "adaptive"]
    assert found["scores"]["none"]["gradient"] < found["scores"]["none"]["clean"] - 0.05
    worst = {defence: min(row.values()) for defence, row in found["scores"].items()}
    assert worst[found["best"]] == max(worst.values())
    assert len(found["recalls"]["auto"]["flips"]) == 2
    assert (found["trusted_test"], found["notes"]) == (True, [])


def test_without_a_test_file_it_says_what_its_scores_rest_on(cli, tables):
    done = cli("audit", "svm", *tables, "--defence", "none,auto", "--attack", "flips", "--runs", 2)
    assert done.status == 0
    for phrase in ("may themselves be poisoned", "Recall by class", "Best worst case", "2 runs"):
        assert phrase in done.out


def test_a_regression_is_judged_by_its_largest_error(cli, tables):
    data = ["--data", "train.csv", "--target", "income", "--id", "key", "--defence", "none,auto"]
    found = cli("audit", "least-squares", *data, "--runs", 1, "--sample", 100, "--json").json
    assert found["worst"]["none"] == max(found["scores"]["none"].values())
    assert found["best"] == min(found["worst"], key=found["worst"].get)
    assert "sample of 100 rows" in found["notes"][-1]


@pytest.mark.parametrize(("words", "cause"), [("--share 0.7", "share"), ("--attack x", "attack")])
def test_bad_options_are_refused(cli, tables, words, cause):
    done = cli("audit", "logistic", *tables, *words.split())
    assert done.status == 2
    assert cause in done.err


def test_progress_is_of_the_whole_audit(cli, tables, monkeypatch):
    shown = []
    noting = contextlib.nullcontext(lambda step, figures: shown.append((step, dict(figures))))
    monkeypatch.setattr("oracular_cli.fits.audit.progress", lambda label: noting)
    cli("audit", "logistic", *tables, "--defence", "none,walk", "--attack", "flips", "--runs", 2)
    assert shown[0] == (1, {"run": 1, "of": 2})
    assert shown[-1] == (8, {"run": 2, "of": 2, "seconds left": 0})


def test_the_help_says_that_attacks_and_defences_take_lists(cli):
    words = " ".join(cli("audit", "mlp", "--help").out.split())
    assert "comma list" in words
    assert "--defence takes such a list" in words
