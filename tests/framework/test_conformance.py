"""Every built-in passes the conformance checks, and each check fails on something broken."""

import attrs
import numpy as np
import pytest
from scipy import stats

import oracular
from oracular import registry, testing
from oracular.games.game import Context
from oracular.games.grid_search import GridSearch
from oracular.games.oracles import Peaks
from oracular.games.strategies import Prior
from oracular.games.tabulated import TableOracle
from oracular.models.grids.table_rule import TableRule
from oracular.subspace.manifolds import Euclidean, Grassmann, Multinomial, Product
from oracular.subspace.samplers import AffineSampler
from oracular.subspace.solvers import Minimum
from oracular.subspace.spaces import Plane
from oracular.testing.checking import GENERATORS, CheckFailed, Suite, require

FOUND = registry.installed()
CONTEXT = Context(np.random.default_rng(0), 1e-3)
BALL = oracular.problem("gaussian-sequence", dim=2, radius=4).game()
SHELLS = np.linspace(0, 4, 6)[:, None]


def passes(checks):
    assert checks
    for check in checks:
        check()


@pytest.mark.parametrize("name", FOUND.names("problem"))
def test_built_in_problems(cli, name):
    outcome = cli("check", name)
    assert (outcome.status, "FAILED" in outcome.out) == (0, False), outcome.out + outcome.err
    assert "skipped simulated_estimator" not in outcome.out


@pytest.mark.parametrize("name", FOUND.names("max oracle"))
def test_built_in_max_oracles(name):
    if name != "dragonfly":
        passes(testing.max_oracle_checks(FOUND.find("max oracle", name)()))
        return
    pytest.importorskip("dragonfly")
    passes(testing.max_oracle_checks(FOUND.find("max oracle", name)(evaluations=6), examples=1))


@pytest.mark.parametrize("name", FOUND.names("Bayes oracle"))
def test_built_in_bayes_oracles(name):
    game = oracular.problem("entropy", symbols=3, samples=4).game()
    atoms = game.domain.sample(12, np.random.default_rng(0))
    passes(testing.bayes_oracle_checks(FOUND.find("Bayes oracle", name)(game, CONTEXT), atoms))


@pytest.mark.parametrize("name", FOUND.names("sampler"))
def test_built_in_samplers(name):
    passes(testing.sampler_checks(FOUND.find("sampler", name)(3)))


@pytest.mark.parametrize("name", FOUND.names("solver"))
def test_built_in_solvers(name):
    passes(testing.solver_checks(FOUND.find("solver", name)()))


@pytest.mark.parametrize(
    "manifold",
    [Euclidean(3, 2), Grassmann(6, 2), Multinomial(5, 3), Product([Euclidean(2), Grassmann(4, 1)])],
    ids=repr,
)
def test_built_in_manifolds(manifold):
    passes(testing.manifold_checks(manifold))


def altered(thing, **methods):
    """The same object, but each named method is `change(original, *arguments)`."""

    class Altered:
        def __getattr__(self, name):
            original = getattr(thing, name)
            if name not in methods:
                return original
            return lambda *arguments: methods[name](original, *arguments)

    return Altered()


def search(change):
    return testing.max_oracle_checks(altered(GridSearch(), maximise=change))


def bayes(**changes):
    return testing.bayes_oracle_checks(altered(TableOracle(BALL, CONTEXT), **changes), SHELLS)


def sampler(change):
    return testing.sampler_checks(altered(AffineSampler(2), sample=change))


def solver(move, value=None):
    def solve(_, objective, planes, starts):
        ends = [move(start) for start in starts]
        return [
            Minimum(z, value or objective.value(p.lift(z)))
            for p, z in zip(planes, ends, strict=True)
        ]

    return testing.solver_checks(altered(FOUND.find("solver", "bfgs")(), solve=solve))


def manifold(**changes):
    return testing.manifold_checks(altered(Euclidean(3), **changes))


def game(doc="A coin.", check=oracular.problems.whole_number(1, 9), **changes):  # noqa: B008
    @attrs.frozen
    class Coin(oracular.ModelProblem):
        __doc__ = doc
        name = "coin"
        flips: int = oracular.option(help="Flips.", default=4, check=check)

        def model(self):
            return oracular.Model(
                lambda p: stats.binom(4, p), [(0, 0.7)], baselines={"mean": lambda x: x / 4}
            )

        def game(self):
            built = self.model().game()
            for name, change in changes.items():
                original = getattr(built, name)
                setattr(built, name, lambda *arguments, c=change, o=original: c(o, *arguments))
            return built

    return testing.problem_checks(Coin)


def applied_wrongly(rule):
    """The same rule to the certificate, but its estimator gives one less the estimate."""

    class Flipped(TableRule):
        def estimator(self, rng):
            return lambda x: 1 - TableRule.estimator(self, rng)(x)

    return Flipped(**attrs.asdict(rule, recurse=False))


def scaled(factor):
    def change(original, *arguments):
        bound = original(*arguments)
        return attrs.evolve(bound, value=bound.value * factor(*arguments))

    return change


def training(change):
    class Broken(type(oracular.problem("least-squares"))):
        """Least squares, with a fault."""

        def fit(self, rows, targets, **settings):
            return super().fit(rows, change(targets), **settings)

    return testing.problem_checks(Broken())


def unseeded():
    return np.random.default_rng()


BROKEN = {
    "stays_in_the_domain": lambda: search(
        lambda _, f, d, *rest: Peaks(p := 2 * d.high[None], f(p))
    ),
    "reports_true_values_in_order": lambda: search(
        lambda go, f, *rest: go(lambda x: f(x) + 1, *rest)
    ),
    "finds_the_top_of_a_hill": lambda: search(lambda go, f, *rest: go(lambda x: -f(x), *rest)),
    "search_repeats_with_its_seed": lambda: search(
        lambda _, f, d, *rest: Peaks(p := d.sample(1, unseeded()), f(p))
    ),
    "risks_match_the_risk_function": lambda: bayes(
        risk=lambda go, rule: lambda atoms: 0.9 * go(rule)(atoms)
    ),
    "no_other_reply_is_better": lambda: bayes(
        respond=lambda go, prior: attrs.evolve(
            go(Prior(prior.atoms, prior.weights[::-1])), prior=prior
        )
    ),
    "solves_the_game_on_atoms": lambda: bayes(
        solve_on_atoms=lambda _, start, tolerance: TableOracle(BALL, CONTEXT).respond(start)
    ),
    "holds_the_point": lambda: sampler(lambda go, point, rng: Plane(go(point, rng).basis)),
    "project_undoes_lift": lambda: sampler(lambda go, point, rng: Plane(2 * go(point, rng).basis)),
    "reaches_every_direction": lambda: sampler(
        lambda _, point, rng: Plane.through(point, np.eye(len(point), 1))
    ),
    "sampling_repeats_with_its_seed": lambda: sampler(lambda go, point, rng: go(point, unseeded())),
    "reports_true_values": lambda: solver(lambda z: z, value=-1.0),
    "descends_a_bowl": lambda: solver(lambda z: z),
    "monotone_solver_never_climbs": lambda: solver(lambda z: z + 0.4),
    "metric_is_an_inner_product": lambda: manifold(
        inner=lambda go, p, u, v: go(p, u, v) + u[0] * v[1]
    ),
    "zero_move_stays_put": lambda: manifold(retract=lambda go, p, u: go(p, u) * 1.001),
    "gradient_gives_the_slope": lambda: manifold(gradient=lambda go, p, g: -go(p, g)),
    "transport_is_linear": lambda: manifold(transport=lambda go, a, b, u: u / np.linalg.norm(u)),
    "is_documented": lambda: game(doc=None),
    "refuses_nan": lambda: game(check=None),
    "reaches_its_default_tolerance": lambda: game(lower_bound=scaled(lambda *_: 0.5)),
    "no_baseline_is_below_the_lower_bound": lambda: game(
        lower_bound=scaled(lambda *_: 3), upper_bound=scaled(lambda *_: 3)
    ),
    "bounds_agree_with_the_oracle": lambda: game(
        lower_bound=scaled(lambda *_: 0.9), upper_bound=scaled(lambda *_: 0.9)
    ),
    "simulated_estimator_keeps_its_bound": lambda: game(
        standalone=lambda go, rule: applied_wrongly(go(rule))
    ),
    "saved_solution_opens_and_verifies": lambda: game(
        upper_bound=scaled(lambda rule, prior, context: context.effort)
    ),
    "solving_repeats_with_its_seed": lambda: game(
        start=lambda _, context: unseeded().uniform(0, 0.7, (9, 1))
    ),
    "learns_an_easy_task": lambda: training(lambda targets: -targets),
    "saved_fit_predicts_the_same": lambda: training(
        lambda targets: targets + unseeded().random(len(targets))
    ),
}


@pytest.mark.parametrize("name", BROKEN)
def test_each_check_fails_on_its_own_fault(name):
    (check,) = [each for each in BROKEN[name]() if each.name == name]
    with pytest.raises(testing.CheckFailed, match=name) as failure:
        check()
    assert isinstance(failure.value.__cause__, testing.CheckFailed)  # and not a crash


def test_every_check_has_a_fault_above():
    assert {check.name for make in BROKEN.values() for check in make()} == set(BROKEN)


def test_a_failure_that_does_not_repeat_still_says_what_was_seen():
    suite, calls = Suite(), []

    @suite.holds(rng=GENERATORS)
    def is_warm(subject, rng):
        calls.append(rng)
        require(len(calls) > 1, "a cold start")

    with pytest.raises(CheckFailed, match="Seen: a cold start"):
        suite.on(None)[0]()
