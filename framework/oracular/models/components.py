"""The families of rule in which a model's result is saved."""

from oracular.games.components import RULE
from oracular.hooks import Component, hookimpl


@hookimpl
def oracular_components() -> list[Component]:
    """Register each family by its path, so that none is imported until a file needs it."""
    offered = [
        ("table", "grids.table_rule:TableRule", "Estimates on a grid of the data."),
        ("decorrelated", "reductions.decorrelation:DecorrelatedRule", "A rule for a normal pair."),
        ("summary", "reductions.summaries:SummaryRule", "A rule for sufficient statistics."),
        ("posterior", "grids.posterior:PosteriorRule", "A Bayes rule that needs its model's code."),
        ("baseline", "typical.known:BaselineRule", "A baseline, which needs its model's code."),
        ("model-network", "compile.networks:ModelNetwork", "A network on a model's data."),
    ]
    return [Component(RULE, name, f"oracular.models.{path}", text) for name, path, text in offered]
