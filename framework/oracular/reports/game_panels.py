"""The pictures of a solved game. Each function gives its panels by name, if it has any."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.listings import ESTIMATE, Listing
from oracular.games.solution import Solution
from oracular.pages.content import Curve, Level, Panel, Surface
from oracular.reports import wording

_MOST_ATOMS_DRAWN = 60
_MOST_OUTPUTS_DRAWN = 8
_BINS = 31
_WORKING = "These are the driver's working figures, before any certificate: they are not bounds."


def risk(solution: Solution) -> dict[str, Panel]:
    """Lines, and for a game of two parameters also a map."""
    if (listing := solution.curve) is None:
        return {}
    names, values, caption = listing.header, listing.values, listing.note
    title, x, maps = "Risk along one path" if listing.is_path else "Risk", listing.rows[:, 0], {}
    if listing.is_path:
        caption += " A curve shows only this path: a worst case may lie off it."
    if not listing.is_line:
        surface = Surface("risk", x, listing.rows[:, 1], values[:, 0])
        maps["risk-map"] = Panel(
            f"Risk of {ESTIMATE}", names[0], names[1], [], surface=surface, caption=caption
        )
        x, values = _highest_by_bin(x, values)
        title = f"Highest risk at each {names[0]}"
        caption = f"The highest over a grid of {names[1]}. {caption}"
    curves = [Curve(ESTIMATE, x, values[:, 0]), *_lines(listing, x, values)[1:]]
    level = _bracket(solution)
    log_y, limits = _risk_scale(values, level)
    caption += " The band is for the worst case, so at one parameter a risk can be far lower."
    label = listing.quantity or solution.comparison.risk_name
    panel = Panel(title, names[0], label, curves, log_y, listing.logarithmic, level)
    return {"risk": attrs.evolve(panel, y_limits=limits, caption=caption.strip())} | maps


def trade_off(solution: Solution) -> dict[str, Panel]:
    """The least mean risk for each worst case, with a dot for this estimator and each baseline."""
    means, listing = solution.comparison.mean_risks, solution.trade_off()
    if means is None or listing is None:
        return {}
    curves = [Curve("least possible", listing.rows[:, 0], listing.rows[:, 1])]
    curves.append(Curve(ESTIMATE, [solution.upper], [means.value], style="dots"))
    curves += [
        Curve(name, [solution.baselines[name]], [mean], baseline=True, style="dots")
        for name, mean in means.baselines.items()
        if name in solution.baselines
    ]
    caption = (
        "A slack moves the estimator along the line, which ends at the Bayes rule of the weight. "
        "The line joins working figures, and not bounds."
    )
    panel = Panel("Worst case against mean risk", "worst case", "mean risk", curves)
    return {"trade-off": attrs.evolve(panel, caption=caption)}


def rule(solution: Solution) -> dict[str, Panel]:
    """The panel that draws the estimator against the data, or none if it has no table."""
    if (listing := solution.rule_table()) is None:
        return {}
    names, x, values = listing.header, listing.rows[:, 0], listing.values
    first = names[listing.inputs]
    panel = Panel("The rule", names[0], first, [], caption=listing.note)
    if listing.is_line:
        curves, log = _lines(listing, x, values), listing.logarithmic
        if len(curves) == 1:
            curves = [attrs.evolve(curves[0], label="")]
        label = listing.quantity or (first if len(curves) == 1 else "output")
        return {"rule": attrs.evolve(panel, y_label=label, curves=curves, log_x=log, log_y=log)}
    if values.shape[1] > 1:
        panel = attrs.evolve(panel, caption=f"The first of {values.shape[1]} outputs is shown.")
    if listing.inputs == 2:
        surface = Surface(first, x, listing.rows[:, 1], values[:, 0])
        return {"rule": attrs.evolve(panel, y_label=names[1], surface=surface)}
    pairs = np.unique(np.column_stack([x, values[:, 0]]), axis=0)
    dots = Curve("", pairs[:, 0], pairs[:, 1], style="dots")
    caption = f"A dot for each value of all {listing.inputs} numbers of data. {panel.caption}"
    return {"rule": attrs.evolve(panel, curves=[dots], caption=caption.strip())}


def prior(solution: Solution, risk: Panel | None) -> dict[str, Panel]:
    """Stems for one parameter, dots for two, and for more, a line through each atom's values."""
    listing = solution.prior_view()
    if not len(listing.rows):
        return {}
    names, atoms, weights = listing.header, listing.rows[:, :-1], listing.rows[:, -1]
    panel = Panel("The hardest prior found", names[0], "weight", [])
    if listing.inputs == 1:
        stems = Curve("", atoms[:, 0], weights, style="stems")
        # A lone parameter is mostly the risk curve's too, which spans its whole range.
        span = risk.curves[0].x if risk else atoms[:, 0]
        ends = (
            (min(span), max(span)) if min(span) <= atoms.min() <= atoms.max() <= max(span) else ()
        )
        panel = attrs.evolve(panel, curves=[stems], x_range=ends, y_limits=(0, None))
        how = "A stem for each atom"
    elif listing.inputs == 2:
        dots = Curve("", atoms[:, 0], atoms[:, 1], style="dots", weights=weights)
        panel = attrs.evolve(panel, y_label=names[1], curves=[dots])
        how = "A dot for each atom, whose area grows with its weight"
    else:
        heavy, places = np.argsort(-weights)[:_MOST_ATOMS_DRAWN], np.arange(listing.inputs)
        lines = [Curve("", places, atoms[i], weights=[weights[i] / weights.max()]) for i in heavy]
        panel = attrs.evolve(
            panel, x_label="parameter", y_label="value", curves=lines, categories=names[:-1]
        )
        how = f"A line for each of the {len(heavy)} heaviest atoms, stronger for more weight"
    return {"prior": attrs.evolve(panel, caption=f"{how}. {listing.note}".strip())}


def convergence(solution: Solution) -> dict[str, Panel]:
    """A trace's "lower" may belong to a game with fewer rules, so it is never called a bound."""
    trace, gap = solution.outcome.trace, solution.gap
    highest, mean = trace["upper"], trace.get("lower", trace.get("mean risk"))
    if not np.ptp(highest) and (mean is None or not np.ptp(mean)):
        return {}
    steps = np.arange(1, len(highest) + 1)
    title = "Convergence (working figures, not bounds)"
    if "lower" in trace and gap and (trace["lower"] > 0).all() and (highest > mean).all():
        curve = Curve("highest risk found / mean risk − 1", steps, highest / mean - 1)
        level = Level(f"final gap: {gap:.2g}", gap, gap)
        caption = f"The mean is under the driver's prior. {_WORKING}"
        panel = Panel(title, "step", "relative difference", [curve], True, level=level)
        return {"convergence": attrs.evolve(panel, caption=caption)}
    curves = [Curve("highest risk found", steps, highest)]
    if mean is not None:
        curves.append(Curve("mean risk under the driver's prior", steps, mean))
    level = _bracket(solution)
    log_y, limits = _risk_scale(np.column_stack([curve.y for curve in curves]), level)
    panel = Panel(title, "step", "risk", curves, log_y, level=level, y_limits=limits)
    return {"convergence": attrs.evolve(panel, caption=_WORKING)}


def _bracket(solution: Solution) -> Level:
    (floor, ceiling), upper = wording.bracket(solution, most_digits=6), solution.upper
    bound = solution.outcome.best.bound
    if solution.lower is None:
        return Level(f"{wording.upper_name(bound)}: {ceiling}", upper, upper)
    proviso = " (the worst case found)" * wording.is_searched(bound)
    return Level(f"minimax risk: {floor} to {ceiling}{proviso}", solution.lower, upper)


def _lines(listing: Listing, x: Floats, values: Floats) -> list[Curve]:
    names = listing.header[listing.inputs :]
    own = len(names) - listing.baselines
    shown = [*range(min(own, _MOST_OUTPUTS_DRAWN)), *range(own, len(names))]
    return [Curve(names[at], x, values[:, at], baseline=at >= own) for at in shown]


def _risk_scale(values: Floats, level: Level) -> tuple[bool, tuple[float | None, float | None]]:
    """Logarithmic where a rival dwarfs the bracket, and never so fine that rounding shows."""
    known = np.append(values[np.isfinite(values)], [level.low, level.high])
    least, most = known.min(), known.max()
    if level.high > 0 and most > 5 * level.high:
        top = max(20 * level.high, np.nanmin(values, axis=0).max())  # some of every curve shows
        return True, (max(least, level.high / 50) / 1.3, 1.3 * min(most, top))
    if most - least < (span := 0.05 * abs(level.high)):
        return False, ((least + most) / 2 - span, (least + most) / 2 + span)
    return False, (None, None)


def _highest_by_bin(x: Floats, values: Floats) -> tuple[Floats, Floats]:
    places = np.unique(x)
    if len(places) > _BINS:
        places = np.linspace(places[0], places[-1], _BINS)
    nearest = abs(x[:, None] - places).argmin(axis=1)
    used = np.unique(nearest)
    return places[used], np.array([values[nearest == each].max(axis=0) for each in used])
