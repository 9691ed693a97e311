"""`oracular infer`, `sample-size` and `run --level`."""

import json

import pytest
from scipy import stats

import oracular
from oracular import records
from oracular_cli.app import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(words, status=0):
        with pytest.raises(SystemExit) as ended:
            main(words.split())
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return json.loads(printed.out) if "--json" in words else printed.out + printed.err

    return run


def test_the_header_says_which_arm_is_the_control(run, tmp_path):
    (tmp_path / "trial.csv").write_text("site,treated,placebo\nLeeds,6,2\n")
    options = "two-proportions --trials 7 --treated-trials 13 --null 0 --json"
    read, typed = run(f"infer {options} --data trial.csv"), run(f"infer {options} --observed 2,6")
    assert read["estimate"] == pytest.approx(6 / 13 - 2 / 7)
    assert [read[key] for key in ("low", "high", "pvalue")] == [
        typed[key] for key in ("low", "high", "pvalue")
    ]
    assert read["labels"]["site"] == ["Leeds"]


def test_a_saved_interval_verifies_and_reports_and_a_shortened_one_fails(run):
    run("infer poisson --background 3 --observed 6 --level 0.9 --tails shortest --out found.json")
    assert "Verified." in run("verify found.json")
    assert "pvalue, coverage" in run("report found.json --out found.html")
    found = oracular.load("found.json")
    assert found.pvalue(found.high + 1e-6) <= 0.1 < found.pvalue(found.high - 1e-3)
    assert min(found.panels()["coverage"].curves[0].y) >= 0.9
    records.write("short.json", "interval", found.to_record() | {"high": 8.0})
    assert "FAILS" in run("verify short.json", status=1)


def test_a_users_model_reports_without_its_code_and_verifies_with_it(run, tmp_path):
    (tmp_path / "waits.py").write_text(
        "from scipy import stats\nimport oracular\n"
        "model = oracular.Model(lambda p: stats.nbinom(5, p), [(0.05, 1)])\n"
    )
    run("infer waits.py --observed 12 --out found.json")
    assert oracular.load("found.json").low == pytest.approx(stats.beta.ppf(0.025, 5, 13))
    assert "pvalue" in run("report found.json --out found.html")
    assert "--model" in run("verify found.json", status=2)
    assert "Verified." in run("verify found.json --model waits.py")


def test_run_puts_an_interval_beside_each_estimate(run, tmp_path):
    (tmp_path / "counts.csv").write_text("cured\n7\n2\n")
    run("run binomial --trials 10 --data counts.csv --level 0.9 --estimates out.csv")
    header, first, _ = (tmp_path / "out.csv").read_text().splitlines()
    assert header == "cured,estimate,low,high"
    ends = [float(each) for each in first.split(",")[2:]]
    assert ends == pytest.approx(stats.binomtest(7, 10).proportion_ci(0.9))


def test_a_prevalence_with_known_rates_is_a_proportion_transformed(run):
    rates = "--sensitivity 0.9 --specificity 0.98"
    found = run(f"infer prevalence --trials 200 --pool 4 {rates} --observed 30 --json")
    pools = [(each - 0.02) / 0.88 for each in stats.binomtest(30, 200).proportion_ci()]
    assert [found["low"], found["high"]] == pytest.approx([1 - (1 - p) ** 0.25 for p in pools])


def test_sample_size_varies_an_option(run):
    assert run("sample-size two-arms --vary trials --risk 0.1 --out n.json --json")["n"] == 2
    assert run("verify n.json --json")["verified"]


def test_a_saved_test_verifies(run):
    coin = oracular.problem("binomial", trials=9)
    oracular.best_test(coin, lambda p: 0.3 - p, 0.8).save("t.json")
    assert "Verified." in run("verify t.json")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("infer binomial --trials 10", "--observed or --data"),
        ("infer binomial --trials 10 --observed 11", "cannot give the data (11)"),
        ("infer binomial --trials 10 --observed 2.5", "cannot give the data (2.5)"),
        ("infer binomial --trials 10 --observed 3 --level 95", "between 0 and 1"),
        ("infer two-proportions --trials 10 --observed 3", "must be 2 numbers"),
        ("infer multinomial --cells 3 --trials 4 --observed 1,1,2", "one number"),
        ("run two-rates", "needs --high"),
        ("sample-size binomial --vary trails --risk 0.01", "did you mean 'trials'"),
    ],
)
def test_bad_input_gets_a_short_reason(run, words, message):
    assert message in run(words, status=2)
