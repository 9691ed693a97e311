"""Distributions with awkward supports, ends or types. Each is held to an equivalent plain model."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import oracular
from oracular import Model


def solved(distribution, *bounds, **options):
    solution = oracular.solve(Model(distribution, bounds=bounds), **options)
    assert solution.converged
    return solution


def assert_same_game(solution, plain):
    assert solution.lower <= plain.upper
    assert plain.lower <= solution.upper


def assert_bracket_by_sums(solution, outcomes, chances):
    """The estimator's risk and the prior's Bayes risk, summed over every outcome."""
    atoms, weights = solution.prior.atoms, solution.prior.weights
    masses = np.array([chances(atom) for atom in atoms[:, 0]])
    assert masses.sum(axis=1) == pytest.approx(1)
    assert (masses * (solution.estimator(outcomes) - atoms) ** 2).sum(1).max() <= solution.upper
    joint = weights[:, None] * masses
    means = atoms[:, 0] @ joint / np.maximum(joint.sum(axis=0), 1e-300)
    assert solution.lower <= (joint * (means - atoms) ** 2).sum()


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize(("concentration", "bounds"), [(2, (-1, 1)), (100, (2.9, 3.4))])
def test_an_angle_lies_on_a_circle(concentration, bounds):
    solution = solved(lambda m: stats.vonmises(concentration, loc=m), bounds)
    angles = (np.arange(20_000) + 0.5) / 10_000 * np.pi - np.pi

    def chances(mean):
        heights = np.exp(concentration * np.cos(angles - mean))
        return heights / heights.sum()

    assert_bracket_by_sums(solution, angles, chances)


def test_torch_has_the_same_circle(torch):
    solution = solved(lambda m: torch.distributions.VonMises(m, 2.0), (-1, 1))
    assert_same_game(solution, solved(lambda m: stats.vonmises(2, loc=m), (-1, 1)))


def test_a_density_may_be_infinite_at_both_ends():
    solution = solved(lambda a: stats.beta(a, a), (0.3, 3))
    atoms, weights = solution.prior.atoms[:, 0], solution.prior.weights

    def posterior_spread(logit):
        """On the logit scale, which has room for the mass next to 0 and 1."""
        logs = atoms * (special.log_expit(logit) + special.log_expit(-logit))
        joint = weights * np.exp(logs - special.betaln(atoms, atoms))
        return joint @ (atoms - joint @ atoms / joint.sum()) ** 2

    assert solution.lower <= integrate.quad(posterior_spread, -200, 200, points=[-9, 0, 9])[0]
    levels = (np.arange(100_000) + 0.5) / 100_000
    risks = [
        np.mean((solution.estimator(special.betaincinv(a, a, levels)) - a) ** 2)
        for a in (0.3, *atoms[np.argsort(-weights)[:2]])
    ]
    assert solution.lower * 0.999 < max(risks) < solution.upper * (1 + 2e-5)


@pytest.mark.parametrize(
    "shifted",
    [lambda a: stats.gamma(a, loc=5), lambda a: stats.dgamma(a, loc=1)],
    ids=["at an end", "inside"],
)
def test_an_infinite_density_away_from_zero(shifted):
    assert_same_game(solved(shifted, (0.3, 2)), solved(stats.gamma, (0.3, 2)))


@pytest.mark.parametrize(("shift", "scale"), [(1.0, 2.0), (1.0, -2.0)])
def test_a_transformed_torch_law_has_the_support_of_its_base(torch, shift, scale):
    laws = torch.distributions

    def moved(a):
        return laws.TransformedDistribution(
            laws.Gamma(a, 1.0), [laws.AffineTransform(shift, scale)]
        )

    assert_same_game(solved(moved, (0.3, 2)), solved(stats.gamma, (0.3, 2)))


def test_a_transformed_count_keeps_its_probabilities(torch):
    laws = torch.distributions

    def scaled(base, scale):
        return laws.TransformedDistribution(base, [laws.AffineTransform(5.0, scale)])

    share = solved(lambda p: scaled(laws.Binomial(10, p), 0.1), (0, 1))
    assert share.lower <= 1 / (4 * (np.sqrt(10) + 1) ** 2) <= share.upper
    doubled = solved(lambda m: scaled(laws.Poisson(m), 2.0), (1, 4))
    assert_same_game(doubled, solved(stats.poisson, (1, 4)))


@pytest.mark.parametrize(("values", "shift"), [([0, 1, 3], 5), ([0.1, 0.2, 0.7], 0.1)])
def test_a_table_of_values_may_be_shifted(values, shift):
    def table(p):
        return stats.rv_discrete(values=(values, [p / 2, p / 2, 1 - p]))(loc=shift)

    solution = solved(table, (0, 1))
    assert solution.lower <= 1 / 16 <= solution.upper  # as for one toss of a coin
    typed = np.round(np.add(values, shift), 9)
    assert solution.estimator(typed) == pytest.approx([0.75, 0.75, 0.25], abs=0.01)


def test_a_count_may_be_shifted_by_a_fraction():
    solution = solved(lambda m: stats.poisson(m, loc=0.1), (1, 4))
    counts = np.arange(60)
    assert_bracket_by_sums(solution, counts + 0.1, lambda m: stats.poisson.pmf(counts, m))
    drawn = solution.game.problem.draws(np.array([2.0]), 50, np.random.default_rng(0))
    assert drawn % 1 == pytest.approx(0.1)


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="it is new in SciPy 1.16")
def test_a_proportion_may_be_zero_or_one():
    solution = solved(lambda p: stats.Binomial(n=10, p=p), (0, 1))
    assert solution.lower <= 1 / (4 * (np.sqrt(10) + 1) ** 2) <= solution.upper


def test_a_discrete_law_takes_its_limit_on_the_boundary():
    solution = solved(lambda m: stats.skellam(m, 1), (0, 3))
    values, others = np.arange(-30, 40), np.arange(60)[:, None]

    def chances(m):
        return (stats.poisson.pmf(values + others, m) * stats.poisson.pmf(others, 1)).sum(axis=0)

    assert_bracket_by_sums(solution, values, chances)


def test_a_law_that_is_undefined_inside_the_bounds_is_still_refused():
    with pytest.raises(oracular.InputError, match="NaN"):
        solved(lambda m: stats.skellam(m, 1), (-0.001, 3))


def test_other_vectors_of_counts_are_summed_exactly():
    # In both, the first count is sufficient and has a law of its own.
    def urn(k):
        return stats.multivariate_hypergeom([round(k), 15 - round(k)], 6)

    def polya(a):
        return stats.dirichlet_multinomial([a, 1, 2], 6)

    for joint, single, bounds in [
        (urn, lambda k: stats.hypergeom(15, np.round(k), 6), (0, 15)),
        (polya, lambda a: stats.betabinom(6, a, 3), (0.5, 4)),
    ]:
        solution = solved(joint, bounds)
        assert solution.evidence["upper"]["method"] == "exact sum"
        assert_same_game(solution, solved(single, bounds))


def test_torch_constants_may_be_single_precision(torch):
    laws, made_earlier = torch.distributions, torch.eye(2)

    def pair(m):
        mean = torch.zeros(2)
        mean[0] = m
        return laws.MultivariateNormal(made_earlier @ mean, torch.eye(2))

    solution = solved(pair, (-1, 1), tolerance=0.3)
    assert solution.lower <= 0.4496 <= solution.upper  # Casella and Strawderman's value
    assert (made_earlier.dtype, torch.ones(1).dtype) == (torch.float32, torch.float32)
