import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import attrs
import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.solution import Certified, Solution
from oracular.pages.content import Curve, Level, Panel, Surface
from oracular.pages.report import Report
from oracular.poisoning.audit import Audit, Breach
from oracular.poisoning.fit import Score
from oracular.records import VERSION
from oracular.reports import wording
from oracular.saved_solutions import solution_from

STORED = Path(__file__).parents[2] / "stored"


@pytest.fixture(scope="module")
def solution():
    return oracular.load(STORED / "game-v1-gaussian-sequence.json")


def with_bounds(solution, lower, upper):
    best = Certified(solution.outcome.best.rule, upper)
    changed = Solution(solution.problem, attrs.evolve(solution.outcome, lower=lower, best=best))
    changed.comparison = solution.comparison
    return changed


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_every_stored_result_reports(path):
    result = oracular.load(path)
    report = result.report()
    assert len(report.figure().axes) >= len(report.panels) > 0
    json.dumps(report.summary(), allow_nan=False)
    if result.kind == "game":
        ours, *usual = report.panels["risk"].curves
        if json.loads(path.read_text())["version"] < VERSION:
            # A result keeps the baselines of its release, and the curves are those of today.
            usual = [curve for curve in usual if curve.label in result.baselines]
            assert len(usual) >= len(result.baselines.keys() - {"biased"})
        else:
            assert {curve.label for curve in usual} == set(result.baselines)
        noise = 0.25 if "simulated" in report.panels["risk"].caption else 1e-9
        assert 0.5 * result.upper < max(ours.y) <= result.upper * (1 + noise)
        assert all(max(each.y) <= result.baselines[each.label] * (1 + noise) for each in usual)


@given(st.floats(1e-9, 1e9), st.floats(1e-14, 50))
def test_printed_bounds_are_still_bounds(solution, lower, gap):
    upper = Bound(lower * (1 + gap), Method.EXACT_SUM, maximum=Maximum.BOUNDED)
    changed = with_bounds(solution, Bound(lower, Method.EXACT_SUM), upper)
    pattern = r"So the minimax risk lies from (\S+) to (\S+), .* at most (\S+)% above it\."
    floor, ceiling, excess = map(float, re.fullmatch(pattern, wording.claims(changed)[-1]).groups())
    assert floor <= lower < upper.value <= ceiling
    assert 100 * changed.gap <= excess <= 111 * changed.gap


def test_a_claim_is_no_stronger_than_its_evidence(solution):
    searched = Bound(7, Method.SIMULATION, 0.1, Maximum.SEARCHED, 0.999)
    text = " ".join(wording.claims(with_bounds(solution, solution.outcome.lower, searched)))
    assert "worst-case risk is at most" not in text
    assert "99.9% confidence" in text
    assert "Unless the search missed a peak or a simulation was that unlucky, the minimax" in text
    report = with_bounds(solution, None, searched).report()
    assert "No lower bound is known" in report.statements[-1]
    assert report.panels["risk"].level == Level("worst case found: 7.0000", 7, 7)


def test_a_restricted_games_working_figure_is_not_shown_as_a_bound():
    result = oracular.load(STORED / "game-v1-unequal-errors.json")
    assert result.outcome.trace["lower"][-1] > 1.02 * result.lower
    panels = result.report().panels
    assert (panels["risk"].level.low, panels["risk"].level.high) == (result.lower, result.upper)
    assert "not bounds" in panels["convergence"].title
    assert panels["convergence"].level.low == result.gap
    assert "comes from another prior" in panels["prior"].caption


def test_two_parameters_get_maps_and_moments_a_warning():
    def pair(a, b):
        return [stats.binom(2, a), stats.binom(2, b)]

    report = oracular.solve(oracular.Model(pair, bounds=[(0, 1)] * 2), tolerance=0.02).report()
    risks = report.panels["risk-map"].surface.values
    assert max(report.panels["risk"].curves[0].y) == max(risks)
    assert len(report.panels["rule"].surface.values) == 9
    assert report.html().count("<img") == len(report.panels)
    limited = oracular.Model(
        lambda p: stats.binom(3, p), bounds=[(0, 1)], moments=[(lambda p: p, None, 0.1)]
    )
    solution = oracular.solve(limited, tolerance=0.01)
    panel = solution.report().panels["risk"]
    assert max(panel.curves[0].y) > solution.upper
    assert "bounds are on its mean" in panel.y_label


def test_a_result_whose_plugin_is_gone_still_reports(solution):
    report = solution_from(solution.to_record() | {"problem": "gone"}).report()
    assert list(report.panels) == ["prior", "convergence"]
    assert any("needs the plugin" in note for note in report.notes)


def test_an_audit_shows_its_backdoors_and_counts_them_in_the_worst_case(tmp_path):
    cells = {"clean": [Score(0.9), Score(0.8)], "patch": [Score(0.8), Score(0.8)]}
    breaches = {"none": {"patch": [Breach(0.1, 0.9)]}, "auto": {"patch": [Breach(0.7, 0.05)]}}
    scores = dict.fromkeys(breaches, cells)
    Audit("mlp", 0.03, (0, 1), True, scores, breaches, 2, [], True).save(tmp_path / "a.json")
    report = oracular.load(tmp_path / "a.json").report()
    assert report.panels["worst"].categories == ["auto", "none"]
    assert report.panels["worst"].curves[1].y == pytest.approx([70, 10])
    assert report.panels["backdoors"].curves[0].y == pytest.approx([5, 90])
    assert report.panels["attacks"].curves[0].spread == pytest.approx([5, 5])


@pytest.mark.parametrize("text", ["_a $x^$ <b>&", "$1 or $2", "名前\x00\ud800"])
def test_users_text_stays_text_in_a_figure(text, tmp_path):
    curves, plane = [Curve(text, [0, 1], [1, 2])], Surface(text, [0, 1], [0, 1], [1, 2])
    panel = Panel(text, text, text, curves, level=Level(text, 1, 2), categories=[text, "b"])
    panels = {"a": panel, "b": Panel("", "", "", [], surface=plane)}
    before = dict(matplotlib.rcParams)
    Report(text, panels=panels).save(tmp_path / "a.svg")
    written = [each.text for each in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")]
    assert written.count(text.replace("\x00\ud800", r"\x00\ud800")) == 8
    assert dict(matplotlib.rcParams) == before


def test_a_flat_risk_is_not_magnified_and_a_huge_rival_does_not_flatten_ours():
    def risk_axes(name, **options):
        report = oracular.solve(oracular.problem(name, **options)).report()
        return report.only("risk").figure().axes[0]

    assert risk_axes("gaussian-sequence", dim=3, radius=0.1).get_yscale() == "log"
    low, high = risk_axes("regression", dim=2, samples=40, radius=100).get_ylim()
    assert high / low > 1.05


def test_a_notebook_gets_a_fragment_without_pyplot():
    program = (
        "import sys, oracular; result = oracular.load(sys.argv[1]);"
        "assert 'matplotlib' not in sys.modules; print(ascii(result._repr_html_()));"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    words = [sys.executable, "-c", program, STORED / "game-v1-ridge.json"]
    fragment = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert "<img" in fragment
    assert "<html" not in fragment
    style = re.search("<style>(.*)</style>", fragment)[1]
    selectors = re.findall(r"(?:^|\\n)([^ @}\\][^{]*){", style)
    assert selectors
    assert np.all([".oracular-report" in part for each in selectors for part in each.split(",")])


def test_a_figure_shows_in_a_notebook():
    figure = oracular.load(STORED / "game-v1-ridge.json").report().only("risk").figure()
    assert "this estimator" in figure._repr_svg_()


def test_a_flagged_row_is_listed_with_the_label_that_it_was_given(tmp_path):
    rows = np.random.default_rng(0).normal(size=(200, 2)) + np.repeat([[-4], [4]], 100, axis=0)
    labels = np.repeat(["low", "high"], 100).astype(object)
    labels[:12] = "high"
    oracular.problem("logistic").fit(rows, labels).save(tmp_path / "fit.json")
    fit = oracular.load(tmp_path / "fit.json")
    (table,) = fit.report().tables
    assert table.header[-3:] == ["given", "suggested", "reason"]
    assert {row[-3:-1] for row in table.rows} == {("high", "low")}
    assert "12 of 200 rows flagged" in repr(fit)
