import json
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import oracular


def read(name):
    return pd.read_csv(name, dtype={"id": str, "key": str})


@pytest.mark.parametrize("model", ["logistic", "svm"])
def test_a_real_table_gives_a_model_flags_and_a_cleaned_table(cli, tables, model):
    files = ["--test", "test.csv", "--flags", "flags.csv", "--cleaned", "clean.csv"]
    done = cli("run", model, *tables, *files, "--json")
    assert done.status == 0
    assert {"problem", "parameters", "driver", "loss", "seconds"} <= done.json.keys()
    assert done.json["test_accuracy"] > 0.9
    flagged = np.array(done.json["flagged"])
    assert np.mean(flagged <= 30) > 0.75
    assert len(flagged) >= 25
    assert done.json["flagged_ids"] == [f"{row - 1:04}" for row in flagged]
    flags = read("flags.csv")
    assert len(flags) == 300
    assert sorted(flags.row[: len(flagged)]) == flagged.tolist()
    assert (flags.given != flags.suggested)[:15].all()
    assert read("clean.csv").equals(read("train.csv").drop(flagged - 1).reset_index(drop=True))
    assert "Most suspect" in cli("run", model, *tables).out


def test_apply_matches_columns_by_name(cli, tables):
    accuracy = cli("run", "logistic", *tables, "--test", "test.csv", "--out", "m.json", "--json")
    test = read("test.csv")
    test[["town", "rate", "key", "income"]].assign(more=1).to_csv("new.csv", index=False, sep=";")
    done = cli("apply", "m.json", "new.csv", "--out", "out.csv", "--json")
    assert np.mean(done.json["estimate"] == test.paid) == accuracy.json["test_accuracy"]
    out = read("out.csv")
    assert list(out) == ["id", "prediction", "probability_no", "probability_yes"]
    assert out.id.equals(test.key)
    assert ((out.probability_yes > 0.5) == (out.prediction == "yes")).all()

    test.to_csv("bare.csv", index=False, header=False)
    assert cli("apply", "m.json", "bare.csv", "--json").json["estimate"] == done.json["estimate"]
    test.assign(town="west").to_csv("new.csv", index=False)
    assert "new category in 200 rows" in cli("apply", "m.json", "new.csv").out
    test.drop(columns="rate").to_csv("new.csv", index=False)
    refused = cli("apply", "m.json", "new.csv")
    assert refused.status == 2
    assert "'rate'" in refused.err


def test_partition_certifies_each_prediction(cli, tables):
    cli("run", "svm", *tables, "--defence", "partition", "--partitions", 9, "--out", "m.json")
    assert set(cli("apply", "m.json", "test.csv", "--json").json["survives"]) == {0, 1, 2, 3, 4}
    assert "counts twice" in cli("apply", "m.json", "test.csv").out


def test_least_squares_on_chosen_features(cli, tables):
    table = read("train.csv").assign(code=np.arange(300) % 3)
    table["cost, net"] = 3 * table.income + 1e6 * table.rate + 5e3 * (table.code == 1)
    table.rename(columns={"rate": "rate, yearly"}).to_csv("costs.csv", index=False)
    chosen = ["--features", "income,rate, yearly,code", "--categorical", "code"]
    data = ["--data", "costs.csv", "--test", "costs.csv", "--target", "cost, net"]
    done = cli("run", "least-squares", *data, *chosen, "--json").json
    assert done["test_rmse"] < 1
    assert (done["test_accuracy"], done["flagged"]) == (None, [])


def test_a_word_typed_another_way_is_the_same_class_or_category(cli, tables):
    before, table = cli("run", "logistic", *tables, "--json").json, read("train.csv")
    table.loc[::7, ["paid", "town"]] = table.loc[::7, ["paid", "town"]].map(str.upper)
    table.to_csv("train.csv", index=False)
    after = cli("run", "logistic", *tables, "--json").json
    assert (after["classes"], after["loss"]) == (["no", "yes"], before["loss"])


def test_a_column_named_id_is_not_a_feature(cli, tables):
    read("train.csv").rename(columns={"key": "ID"}).to_csv("named.csv", index=False)
    done = cli("run", "logistic", "--data", "named.csv", "--target", "paid")
    assert "5 features" in done.out
    assert "'ID' is taken as the ID" in done.out


def test_many_categories_stay_sparse_and_are_learnt(cli):
    shops = np.arange(1200) % 300
    pd.DataFrame({"shop": [f"s{n}" for n in shops], "x": 1.5, "y": shops % 2}).to_csv("t.csv")
    data = ["--data", "t.csv", "--test", "t.csv", "--target", "y"]
    assert cli("run", "logistic", *data, "--json").json["test_accuracy"] == 1


@pytest.mark.parametrize("suffix", ["npz", "svmlight"])
def test_sparse_files(cli, suffix):
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    features = np.c_[rng.random((200, 6)) < 0.3, labels + rng.random(200) / 3]
    given = labels ^ (np.arange(200) < 10)
    scipy.sparse.save_npz("t.npz", scipy.sparse.csr_array(np.c_[given, features]))
    dump_svmlight_file(features, given, "t.svmlight", zero_based=False)
    name, target = f"t.{suffix}", ["--target", 1] if suffix == "npz" else []
    files = ["--test", name, "--out", "m.json", "--cleaned", f"c.{suffix}"]
    done = cli("run", "logistic", "--data", name, *target, *files, "--json").json
    assert (done["flagged"], done["test_accuracy"]) == (list(range(1, 11)), 0.95)
    assert cli("apply", "m.json", f"c.{suffix}", "--json").json["estimate"] == labels[10:].tolist()
    Path(name).write_text("neither")
    assert cli("run", "logistic", "--data", name, *target).status == 2


def test_exit_status_says_whether_the_walk_did_what_was_asked(cli, tables):
    walk = ["run", "logistic", *tables, "--driver", "walk", "--k", 2, "--steps", 2]
    assert cli(*walk).status == cli("run", "svm", *tables, "--defence", "walk").status == 0
    assert cli(*walk, "--tolerance", 1e-9, "--out", "m.json").status == 3
    assert len(oracular.load("m.json").trace) == 2


def test_verify_notices_weights_that_do_not_match_the_loss(cli, tables):
    cli("run", "logistic", *tables, "--out", "m.json")
    assert cli("verify", "m.json", "--json").json["verified"]
    attrs.evolve(oracular.load("m.json"), loss=0.01).save("m.json")
    assert cli("verify", "m.json").status == 1


def test_a_stored_fit_keeps_opening_and_predicting(cli, tables):
    stored = Path(__file__).parents[2] / "stored" / "fit-v1-logistic.json"
    assert json.loads(stored.read_text())["version"] == 1
    answers = cli("apply", stored, "test.csv", "--json").json["estimate"]
    assert np.mean(answers == read("test.csv").paid) > 0.9


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--data train.csv", "--target"),
        ("--target paid", "needs --data"),
        ("--data train.csv --target piad", "did you mean 'paid'"),
        ("--data infinite.csv --target paid", "line 4, column 'rate'"),
        ("--data one.csv --target paid", "only one class"),
        ("--data names.csv --target paid", "--id"),
        ("--data train.csv --target paid --features paid,rate", "different columns"),
        ("--data train.csv --target paid --cleaned train.csv", "overwrite"),
        ("--data train.csv --target paid --driver wlak", "did you mean 'walk'"),
    ],
)
def test_bad_input_names_its_cause(cli, tables, words, cause):
    table = read("train.csv")
    table.assign(paid="yes").to_csv("one.csv", index=False)
    table.assign(key="name " + table.key).to_csv("names.csv", index=False)
    table.loc[2, "rate"] = np.inf
    table.to_csv("infinite.csv", index=False)
    done = cli("run", "logistic", *words.split())
    assert done.status == 2
    assert cause in done.err
