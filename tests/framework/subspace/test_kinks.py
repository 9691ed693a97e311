import attrs
import numpy as np

from oracular.subspace.kinks import Reached, through_stand_ins
from oracular.subspace.objectives import Kinked


@attrs.frozen
class Rounded(Kinked):
    width: float = 0.0

    def smoothed(self):
        return Rounded(1.0)

    def tightened(self, point):
        return Rounded(self.width / 8), self.width / 8


def test_a_stand_in_is_tightened_once_solved_and_until_the_gap_is_closed():
    widths, lefts = [], iter([0.5, 0.001, 0.005, 0, 0])

    def step(smooth):
        widths.append(smooth.width)
        return Reached(np.zeros(1), 1.0, next(lefts))

    steps = through_stand_ins(Rounded(), step, 0.002)
    assert [next(steps) for _ in range(5)] == [False] * 4 + [True]
    assert widths == [1, 1, 1 / 8, 1 / 8, 1 / 64]


def test_a_smooth_function_is_its_own_stand_in():
    smooth, seen = Kinked(), []
    steps = through_stand_ins(smooth, lambda f: seen.append(f) or Reached(np.zeros(1), 1, 0), 1e-9)
    assert (next(steps), seen) == (True, [smooth])
