"""The tutorial: a prevalence, from tests on pools of specimens."""

import numpy as np
from scipy import stats

import oracular


def build(pools: int = 30, size: int = 10) -> oracular.Model:
    """How many pools test positive, when the prevalence is at most 20%."""
    return oracular.Model(
        lambda prevalence: stats.binom(pools, 1 - (1 - prevalence) ** size),
        bounds=[(0, 0.2)],
    )


def maximum_likelihood(positives):
    return np.minimum(1 - (1 - positives / 30) ** (1 / 10), 0.2)


if __name__ == "__main__":
    solution = oracular.solve(build())
    print(f"minimax risk: from {solution.lower:.4e} to {solution.upper:.4e}")
    print("estimates for 0, 12 and 30 positive pools:", solution.estimator([0, 12, 30]).round(4))

    usual = oracular.worst_case(build(), maximum_likelihood)
    print(f"maximum likelihood: {usual.ratio:.2f} times the risk, at {usual.at[0]:.3f}")

    solution.save("pools.json")
    print("from the file:", oracular.load("pools.json").estimator(12).round(4))

    found = oracular.infer(build(), 12)
    print(f"prevalence {found.estimate:.4f}, 95% interval from {found.low:.4f} to {found.high:.4f}")
