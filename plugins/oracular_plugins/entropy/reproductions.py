"""Table 5.6 and Figure 5.3 of the thesis."""

import numpy as np
from scipy import special

from oracular.games.solution import Solution
from oracular.games.solving import solve
from oracular.reproductions import Cell, Curve, Panel, Reproduction, Request, Table
from oracular_plugins.entropy import baselines
from oracular_plugins.entropy.problem import Entropy
from oracular_plugins.entropy.profiles import Profiles

# By symbols and samples: the averaged estimator, the plug-in and JVHW.
_PRINTED = {
    (10, 10): (0.1382, 0.2895, 0.3222),
    (10, 20): (0.0723, 0.1178, 0.0797),
    (20, 20): (0.1680, 0.2512, 0.1322),
    (20, 40): (0.0439, 0.0347, 0.0489),
    (40, 10): (0.5392, 2.1613, 0.6788),
    (40, 20): (0.2320, 0.8909, 0.2699),
    (40, 40): (0.0822, 0.2710, 0.0648),
    (80, 20): (0.5084, 2.2424, 0.3751),
    (80, 40): (0.2539, 0.9142, 0.1755),
    (80, 80): (0.0672, 0.2899, 0.0974),
}
_SHAPES = np.geomspace(0.03, 10, 11)


def table(request: Request) -> Reproduction:
    """Reproduce the thesis's Table 5.6: the worst-case risks of estimators of entropy."""
    rows: list[list[Cell]] = []
    for (symbols, samples), (averaged, plug_in, jvhw) in _PRINTED.items():
        if samples == 10 or not request.quick:
            found = _solved(symbols, samples, request)
            rival = found.baselines
            ours = [symbols, samples, found.lower, found.upper, averaged]
            others = [rival["miller-madow"], rival["chao-shen"]]
            rows.append([*ours, rival["plug-in"], plug_in, rival["jvhw"], jvhw, *others])
    header = ["d", "n", "lower", "upper", "printed", "plug-in", "printed", "JVHW", "printed"]
    return Reproduction(
        "Table 5.6: worst-case risk of estimators of entropy",
        [Table("Squared error in nats²", [*header, "Miller–Madow", "Chao–Shen"], rows)],
        notes=[
            "The thesis defines entropy in bits, but its figures are in nats. No estimator's worst "
            "case can be under the lower bound: a printed value that is comes from a search that "
            "missed the maximum."
        ],
    )


def figure(request: Request) -> Reproduction:
    """Reproduce the thesis's Figure 5.3: those estimators' risks at random distributions."""
    sizes = [(10, 10)] if request.quick else [(10, 10), (20, 20), (40, 20), (80, 80)]
    panels = [_panel(symbols, samples, request) for symbols, samples in sizes]
    tables = [
        Table(
            panel.title,
            ["α", *(curve.label for curve in panel.curves)],
            list(zip(_SHAPES.tolist(), *(curve.y for curve in panel.curves), strict=True)),
            digits=3,
        )
        for panel in panels
    ]
    return Reproduction(
        "Figure 5.3: mean risk of estimators of entropy at random distributions",
        tables,
        panels,
        [
            "Probabilities are independent Beta(α, 1) draws, normalised: the thesis does not give "
            "its parameters. Bands are two standard errors. A minimax rule guards against the "
            "worst distribution, so others can beat it on average."
        ],
    )


def _panel(symbols: int, samples: int, request: Request) -> Panel:
    estimator, draws = (
        _solved(symbols, samples, request).estimator,
        1000 if request.quick else 10**4,
    )
    chances = request.rng.beta(_SHAPES.repeat(draws)[:, None], 1, (draws * len(_SHAPES), symbols))
    chances /= chances.sum(axis=1, keepdims=True)
    counts = request.rng.multinomial(samples, chances)
    profiles = Profiles.of(counts)
    estimates = {name: formula(profiles, samples) for name, formula in baselines.FORMULAS.items()}
    curves = []
    for name, values in ({"minimax": estimator(counts)} | estimates).items():
        losses = (values - special.entr(chances).sum(axis=1)).reshape(-1, draws) ** 2
        spread = 2 * losses.std(axis=1) / np.sqrt(draws)
        curves.append(
            Curve(name, np.log10(_SHAPES), losses.mean(axis=1), spread, name in estimates)
        )
    return Panel(f"d = {symbols}, n = {samples}", "log₁₀ α", "squared error, nats²", curves, True)


def _solved(symbols: int, samples: int, request: Request) -> Solution:
    seed = int(request.rng.integers(2**32))
    return solve(Entropy(symbols=symbols, samples=samples), seed=seed, watch=request.watch)
