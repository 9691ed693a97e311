"""What every Gaussian game reports about a rule beside its bounds."""

import math

from oracular.games.listings import Finding

ON_SPHERES = "An atom stands for θ spread evenly over the sphere of that radius."
"""The note on a prior whose atoms are lengths of θ."""


def error_findings(
    upper: float, count: int, radius: float, half: float, twice: float
) -> list[Finding]:
    """Return the root mean squared error, and the worst case if the radius is misjudged.

    Args:
        upper: The rule's worst-case risk within `radius`.
        count: The number of coordinates that the loss is summed over.
        radius: The stated radius.
        half: The worst-case risk within half that radius.
        twice: The same within twice that radius.
    """
    whole, each = math.sqrt(upper), math.sqrt(upper / count)
    half, twice = min(half, upper), max(twice, upper)
    text = f"Worst-case root mean squared error, in the data's units: {whole:.4g}"
    if count > 1:
        text += f" for the whole vector, or {each:.4g} a coordinate on average"
    other_radii = (
        f"If the radius were really {radius / 2:g}, this estimator's worst-case risk would be "
        f"about {half:.3g}; if it were {2 * radius:g}, about {twice:.3g}. A radius chosen from the "
        "same data voids the guarantee."
    )
    return [
        Finding("rmse", {"vector": whole, "per_coordinate": each}, text + "."),
        Finding("if_radius_were", {"half": half, "twice": twice}, other_radii),
    ]
