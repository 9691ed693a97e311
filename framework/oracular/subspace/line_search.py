"""A search along a line from values that may be noisy or infinite."""

import math
from collections.abc import Callable
from typing import NamedTuple

_MOST_TRIALS = 40
_CLEAR = 30.0  # times the noise: a change that is plainly real


class Landing(NamedTuple):
    """The end of a line search."""

    length: float
    value: float
    gain: float  # below the noise it is a parabola's estimate, and not a difference of values
    is_blocked: bool = False  # whether the function ceased to be finite while it was still falling


def search_line(
    value_at: Callable[[float], float], value: float, slope: float, noise: float, slack: float
) -> Landing:
    """Looks for the least value at a positive length, where a model expects it at 1.

    Args:
        value_at: the function of the length.
        value, slope: its value and its slope at 0. The slope is negative.
        noise: the standard deviation of a value.
        slack: the search ends when it would change the length by less than this factor.
    """
    tried, length = {0.0: value}, 1.0
    if -slope < _CLEAR * noise:
        found = _below_noise(value_at, value, slope, noise, 1.0)
        if found.gain < _CLEAR * noise:
            return found
        tried[found.length], length = found.value, 3 * found.length
    for _ in range(_MOST_TRIALS):
        tried[length] = value_at(length)
        lengths = sorted(tried)
        best = min(lengths, key=tried.__getitem__)
        at = lengths.index(best)
        if at == 0:
            shortest = lengths[1]
            guess = _vertex(slope, shortest, tried[shortest] - value)
            length = min(max(guess, shortest / 10), shortest / 2)
            length = shortest / 3 if tried[shortest] == math.inf else length
            if -slope * length < 3 * noise:
                return _below_noise(value_at, value, slope, noise, length)
            continue
        near = lengths[at - 1 : at + 2] if best < lengths[-1] else lengths[-3:]
        if len(near) < 3 or tried[near[-1]] == math.inf:
            length = _vertex(slope, best, tried[best] - value)
        else:
            length = _vertex_of_three(near, [tried[each] for each in near])
        most = 10 * best if best == lengths[-1] else math.sqrt(best * lengths[at + 1])
        length = min(max(length, best / 10), most)
        if best < lengths[-1] and tried[near[-1]] > value:
            # A steep far side pulls the parabola's vertex in, however good the slope still is.
            length = max(length, min(_vertex(slope, best, tried[best] - value), most))
        if best / slack <= length <= best * slack or length in tried:
            break
    best = min(tried, key=tried.__getitem__)
    beyond = min((each for each in tried if each > best), default=0.0)
    is_blocked = tried[beyond] == math.inf and _vertex(slope, best, tried[best] - value) > beyond
    return Landing(best, tried[best], value - tried[best], is_blocked)


def _below_noise(
    value_at: Callable[[float], float], value: float, slope: float, noise: float, guess: float
) -> Landing:
    """Finds a gain near `guess` that noise hides, from a parabola through values farther out."""
    reach = min(math.sqrt(2 * _CLEAR * noise * guess / -slope), 1e30)
    for widening in range(1, 7):
        ahead, behind = value_at(reach), value_at(-reach)
        height = (ahead + behind) / 2 - value
        if ahead < value - _CLEAR * noise:
            return Landing(reach, ahead, value - ahead)
        if height > _CLEAR * noise / 3:
            length = reach * (behind - ahead) / (4 * height) if height < math.inf else guess
            gain = height * (length / reach) ** 2 if height < math.inf else -slope * guess / 2
            # The value at 0 was chosen for being low, so it is likely to be luckily so.
            if length > 0 and (end := value_at(length)) < value + 8 * noise - gain / 2:
                return Landing(length, end, gain)
            break
        reach *= 3**widening
    return Landing(0.0, value, 0.0, ahead == math.inf)


def _vertex(slope: float, length: float, rise: float) -> float:
    """The minimiser of the parabola with this slope at 0 and this rise at `length`."""
    excess = rise - slope * length
    return -slope * length / (2 * excess) * length if excess > 0 else math.inf


def _vertex_of_three(lengths: list[float], values: list[float]) -> float:
    (a, b, c), (at_a, at_b, at_c) = lengths, values
    left, right = (at_b - at_a) / (b - a), (at_c - at_b) / (c - b)
    return (a + b) / 2 - left / (right - left) * (c - a) / 2 if right > left else math.inf
