"""Doubts and reasons, as the commands show them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

RUN = ["run", "logistic", "--data", "train.csv", "--target", "paid"]


@pytest.fixture(autouse=True)
def loans(cli):
    """train.csv, where 40 bad loans in "<b>, zz" are labelled good, and trusted.csv."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"income": rng.normal(size=900).round(4), "town": rng.choice(["a", "b"], 900)}
    )
    table["paid"] = np.where(2 * table.income + rng.logistic(size=900) > 0, "good", "bad")
    table[800:].assign(town="<b>, zz").to_csv("trusted.csv", index=False)
    table.loc[table.index[table.paid == "bad"][:40], ["town", "paid"]] = "<b>, zz", "good"
    table[:800].to_csv("train.csv", index=False)


def test_a_doubt_is_in_the_text_the_json_the_flags_and_the_report(cli):
    text = cli(*RUN, "--flags", "flags.csv", "--out", "fit.json").out
    assert "40 rows with town = <b>, zz are all 'good', where the other rows predict" in text
    assert "--drop 'town=<b>, zz'" in text
    summary, flags = cli(*RUN, "--json").json, pd.read_csv("flags.csv")
    rows = (np.flatnonzero(pd.read_csv("train.csv").town == "<b>, zz") + 1).tolist()
    assert (summary["flagged"], summary["doubts"][0]["rows"]) == ([], rows)
    assert sorted(flags.row[flags.doubt == "town=<b>, zz"]) == rows
    assert cli("report", "fit.json", "--out", "fit.html").status == 0
    assert "40 rows with town = &lt;b&gt;, zz" in Path("fit.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("option", "outcome"),
    [(["--drop", "town=<b>, zz"], "(dropped)"), (["--trusted", "trusted.csv"], "confirmed by 100")],
)
def test_a_doubt_is_dropped_by_name_or_by_trusted_rows(cli, option, outcome):
    assert outcome in cli(*RUN, *option, "--flags", "flags.csv").out
    flags = pd.read_csv("flags.csv")
    assert (flags.flagged == "yes").sum() == 40
    assert flags.reason.notna().equals(flags.flagged == "yes")


def test_trusted_rows_are_never_overwritten_and_a_wrong_name_is_refused(cli):
    assert cli(*RUN, "--trusted", "trusted.csv", "--flags", "trusted.csv").status == 2
    refused = cli(*RUN, "--drop", "town=zz")
    assert refused.status == 2
    assert "town=<b>, zz" in refused.err
