"""What is reported about a rule beside its bounds, in the data's units."""

import math

from oracular.games.listings import Finding


def root_mean_square(risk: float, coordinates: int) -> Finding:
    whole, each = math.sqrt(risk), math.sqrt(risk / coordinates)
    text = f"Worst-case root mean squared error, in the data's units: {whole:.4g}"
    if coordinates > 1:
        text += f" for the whole vector, or {each:.4g} a coordinate on average"
    return Finding("rmse", {"vector": whole, "per_coordinate": each}, text + ".")


def other_radii(radius: float, half: float, twice: float) -> Finding:
    return Finding(
        "if_radius_were",
        {"half": half, "twice": twice},
        f"If the radius were really {radius / 2:g}, this estimator's worst-case risk would be "
        f"about {half:.3g}; if it were {2 * radius:g}, about {twice:.3g}. A radius chosen from the "
        "same data voids the guarantee.",
    )


def overshrinking(kept: float, least: float, most: float) -> Finding:
    return Finding(
        "kept_of_most_precise",
        kept,
        f"The worst case is set by directions with a standard error of up to {most:.3g}, so even "
        f"along the best measured one, with {least:.3g}, the estimate keeps only about {kept:.0%} "
        "of the data's distance from the centre. That suits the summed error, but not any one "
        "number: for those, leave out what the data barely measure.",
    )


def confidence_ball(level: float, radius: float, usual: float) -> Finding:
    return Finding(
        "confidence_ball",
        {"level": level, "radius": radius, "usual_radius": usual},
        f"{100 * level:.10g}% confidence ball: θ lies within {radius:.4g} of the estimate "
        "with at least that probability, wherever it is in the parameter set. The usual ball, "
        f"about the data, has radius {usual:.4g}.",
    )
