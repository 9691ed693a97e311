"""The drivers and oracles for games that come with the framework."""

from oracular.hooks import Component, hookimpl

DRIVER, BAYES_ORACLE, MAX_ORACLE = "game driver", "Bayes oracle", "max oracle"
RULE = "rule"


@hookimpl
def oracular_components() -> list[Component]:
    offered = [
        (DRIVER, "exchange", "exchange:Exchange", "Adds every peak of the risk to the prior."),
        (DRIVER, "ftpl", "ftpl:PerturbedLeader", "Follows the perturbed leader (Algorithm 5.1)."),
        (BAYES_ORACLE, "table", "tables.oracle:TableOracle", "Exact posteriors on a game's nodes."),
        (MAX_ORACLE, "grid", "grid_search:GridSearch", "A grid, refined at each peak."),
        (MAX_ORACLE, "multistart", "multistart:MultiStart", "Local ascent from many starts."),
        (
            MAX_ORACLE,
            "branch-and-bound",
            "branch_and_bound:BranchAndBound",
            "A grid, and the global maximum.",
        ),
        (MAX_ORACLE, "direct", "global_search:Direct", "SciPy's DIRECT, then a local climb."),
        (MAX_ORACLE, "dragonfly", "dragonfly_search:Dragonfly", "Bayesian optimisation; slow."),
        (RULE, "lookup", "tabulated:LookupRule", "An estimate for each of a list of outcomes."),
    ]
    return [
        Component(role, name, f"oracular.games.{path}", summary)
        for role, name, path, summary in offered
    ]
