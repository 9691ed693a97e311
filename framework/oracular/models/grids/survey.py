"""A first look at a model: how its data spread, and how fast they change with the parameter."""

import math

import attrs
import numpy as np

from oracular.arrays import Floats, cartesian_product
from oracular.games.domains import Box, Domain
from oracular.games.oracles import Objective
from oracular.models.grids import placement
from oracular.models.grids.axes import CellGrid, subdivided
from oracular.models.grids.discontinuities import Discontinuities, scanned, steps_of
from oracular.models.grids.draws import WeightedDraws, whole_rows
from oracular.models.grids.spaces import ProductGrid, SampleSpace
from oracular.models.laws.adapters import DataType
from oracular.models.laws.family import Family
from oracular.models.laws.laws import Laws
from oracular.models.statement.log_scale import LogScale
from oracular.models.statement.parameter_sets import (
    WarpedBox,
    is_small_simplex,
    lattice_of,
    simplex_lattice,
)
from oracular.models.statement.payoff import Payoff
from oracular.numerics.blocks import in_blocks

_FIRST_PLACES = {1: 17, 2: 7}
_WIDEST_STEP = 2.0  # in standard deviations
_MOST_ATTEMPTS = 25
_MOST_LENGTH = {1: 1800, 2: 110**2}  # or area
_FARTHEST_PILOT = 60
DRAWS = 8192
_SCANNED = 2000


@attrs.frozen(eq=False)
class Survey:
    """What is known of a model before it is solved.

    Attributes:
        domain: The parameter set. A box gets unit coordinates that follow the information.
        pilots: (pilots, parameters) values whose laws together cover all the likely data.
        space: A `ProductGrid` if the data fit on one, and otherwise `WeightedDraws`.
        length: The longest way across the set, in standard deviations of the data.
        discontinuities: By a parameter's index, its sorted values where the model jumps or bends.
        places: With one or two parameters, or if `is_factored`, some rising values of each.
        steps: The distances between neighbouring `places` of each parameter, on several lines
            along it, (places − 1, lines). With two parameters, those are the places of the other.
        is_factored: Whether its tables keep a factor for each statistic, and are never formed.
    """

    domain: Domain
    pilots: Floats
    space: SampleSpace
    length: float
    discontinuities: dict[int, Floats] = attrs.Factory(dict)
    places: list[Floats] = attrs.Factory(list)
    steps: list[Floats] = attrs.Factory(list)
    is_factored: bool = False

    @property
    def distances(self) -> list[Floats]:
        """The most standard deviations between each parameter's lower bound and its `places`."""
        return [np.append(0, each.max(axis=1).cumsum()) for each in self.steps]

    @property
    def resolution(self) -> float:
        """The distance in the domain's unit cube below which the data cannot tell atoms apart."""
        return 0.2 / max(self.length, 4)

    def counts(self, density: float, most: float) -> list[int]:
        """Return a grid's points along each axis: `density` to a standard deviation, if few."""
        counts = np.array([(4 + distances[-1]) * density + 1 for distances in self.distances])
        counts *= min(most / counts.prod(), 1) ** (1 / len(counts))
        return list((counts.astype(int).clip(2) | 1).tolist())

    def grid(self, density: float, most: float) -> Floats:
        """Return the (points, parameters) of such a grid, even if they break a constraint."""
        axes = []
        counts = self.counts(density, most)
        for places, distances, count in zip(self.places, self.distances, counts, strict=True):
            marks = distances + 3 * (places - places[0]) / np.ptp(places)
            axes.append(np.interp(np.linspace(0, marks[-1], count), marks, places))
        points = cartesian_product(axes)
        return lattice.project(points) if (lattice := lattice_of(self.domain)) else points


def survey(
    family: Family,
    domain: Domain,
    draws: Floats | None = None,
    most_nodes: float = placement.MOST_NODES,
) -> Survey:
    """Place pilots until neighbours are within two standard deviations, and fit nodes to them.

    With `draws`, distances are for that many draws of each statistic. Data with over `most_nodes`
    outcomes or two continuous statistics are drawn and not put on a grid, unless that is infinite.

    Raises:
        InputError: The data tell apart too many parameter values.
    """
    rng = np.random.default_rng(0)  # the nodes are part of the method, and no part of the run
    probes = domain.sample(9, rng)
    if is_small_simplex(domain) and domain.dim == 3:
        pilots = simplex_lattice(domain.dim, 200, 200)
        space = _space(family, pilots, probes, most_nodes, rng)
        edges = [pilots[pilots[:, cell] == 0] for cell in range(3)]
        length = max(distances_between(space, it[:-1], it[1:], draws).sum() for it in edges)
        return Survey(domain, pilots, space, float(length))
    if domain.dim > 2:
        corners = domain.project(domain.low + domain.width * rng.integers(2, size=(48, domain.dim)))
        pilots = np.unique(np.concatenate([corners, domain.sample(144, rng)]), axis=0)
        check_spacing(family, pilots)
        space = _space(family, pilots, probes, most_nodes, rng)
        typical = np.median(distances_between(space, pilots[:-1], pilots[1:], draws))
        return Survey(domain, pilots, space, 4 * float(typical))

    places = [
        np.linspace(*ends, _FIRST_PLACES[domain.dim])
        for ends in zip(domain.low, domain.high, strict=True)
    ]
    lattice = lattice_of(domain)
    strides = lattice.strides if lattice else np.zeros(domain.dim)
    for attempt in range(_MOST_ATTEMPTS):
        if lattice:
            places = [np.unique(lattice.nearest(*each)) for each in enumerate(places)]
        grid = np.stack(np.meshgrid(*places, indexing="ij"), axis=-1)
        pilots = domain.project(grid.reshape(-1, domain.dim))
        placement.check_size(len(pilots), 1)
        if attempt == 0:
            _check_lengths(family.at(pilots), grid.shape[:-1])
        space = _space(family, pilots, probes, most_nodes, rng)
        placement.check_size(len(pilots), sum(space.sizes))
        steps = [_steps_along(space, grid, pilots, axis, draws) for axis in range(domain.dim)]
        finer = list(map(_finer, places, steps, np.maximum(1e-7 * domain.width, strides)))
        if attempt == _MOST_ATTEMPTS - 1 or list(map(len, finer)) == list(map(len, places)):
            break
        places = finer
    return _warped(Survey(domain, pilots, space, 0, places=places, steps=steps))


def with_steps(found: Survey) -> Survey:
    """Return the survey with `steps`, which those of three or more parameters lack at first."""
    if found.steps:
        return found
    domain, places, steps = found.domain, [], []
    across = list(np.linspace(domain.low, domain.high, 3).T)
    for axis in range(domain.dim):
        finer = np.linspace(domain.low[axis], domain.high[axis], _FIRST_PLACES[2])
        for _ in range(_MOST_ATTEMPTS):
            along = finer
            lines = np.meshgrid(*across[:axis], along, *across[axis + 1 :], indexing="ij")
            grid = np.stack(lines, axis=-1)
            pilots = domain.project(grid.reshape(-1, domain.dim))
            made = _steps_along(found.space, grid, pilots, axis)
            finer = _finer(along, made, 1e-4 * np.ptp(along))
            if len(finer) == len(along) or len(along) > 200:
                break
        places.append(along)
        steps.append(made)
    return _warped(attrs.evolve(found, places=places, steps=steps))


def _finer(places: Floats, steps: Floats, finest: float) -> Floats:
    """Cut the gaps whose (gaps, lines) steps are too long, unless they are `finest` already.

    Where a law changes abruptly, as at the edge of a moving support, cutting does not help.
    """
    longest = steps.max(axis=1)
    wide = (longest > _WIDEST_STEP) & (np.diff(places) > finest)
    return subdivided(places, np.where(wide, np.ceil(longest / 1.5), 1).astype(np.intp))


def _warped(found: Survey) -> Survey:
    """Set the length from the steps. A box gets unit coordinates that follow them."""
    domain, lattice, distances = found.domain, lattice_of(found.domain), found.distances
    if type(domain) is Box or domain is lattice:
        # Part of the measure stays even, since the loss may vary where the data do not.
        blended = [
            d / (d[-1] or 1) + 0.3 * (p - p[0]) / np.ptp(p)
            for d, p in zip(distances, found.places, strict=True)
        ]
        strides = lattice.strides if lattice else np.zeros(domain.dim)
        domain = WarpedBox(found.places, [each / each[-1] for each in blended], strides)
    return attrs.evolve(found, domain=domain, length=max(float(each[-1]) for each in distances))


def with_discontinuities(found: Survey, payoff: Payoff) -> Survey:
    """Return the survey with the model's jumps and bends, and a domain that parts each jump."""
    domain = found.domain
    abrupt = {
        axis: steps_of(rounding, domain.low[axis], domain.high[axis])
        for axis, rounding in found.space.family.roundings.items()
    }
    if domain.dim == 1 and not lattice_of(domain):
        abrupt[0] = abrupt.get(0, Discontinuities()) | _scanned(found, payoff)
    abrupt = {axis: each for axis, each in abrupt.items() if len(each.places)}
    for axis, each in abrupt.items():
        if isinstance(domain, WarpedBox) and len(each.jumps):
            gap = min(0.4 / max(found.length, 4), 0.2 / len(each.jumps))
            domain = domain.parted(axis, each.jumps, gap)
    places = {axis: each.places for axis, each in abrupt.items()}
    return attrs.evolve(found, domain=domain, discontinuities=places)


def law_is_steep(found: Survey) -> bool:
    """Return whether the law changes much within a ten-thousandth of the bounds."""
    domain = found.domain
    if isinstance(domain, WarpedBox):  # it already stretches where the data change fast
        return False
    unit = np.random.default_rng(0).random((48, domain.dim))
    ends, scale = np.where(abs(unit - 0.5) > 0.17, unit.round(), unit), LogScale.deepest(domain)
    return bool(distances_between(found.space, scale(unit), scale(ends)).max() > 0.5)


def _scanned(found: Survey, payoff: Payoff) -> Discontinuities:
    """The payoff's own functions, and the law if it can be had at many points at once."""
    domain, family, nodes = found.domain, found.space.family, found.space.nodes
    (low,), (high,) = domain.low, domain.high
    data = nodes[:: max(len(nodes) // 8, 1)]

    def scan(terms: Objective) -> Discontinuities:
        return scanned(lambda x: terms(domain.project(x[:, None])), low, high, _SCANNED)

    def law(atoms: Floats) -> Floats:
        logs: Floats = np.nan_to_num(family.fingerprint(atoms), nan=-np.inf)
        # Densities vanish far from the few typical data. So high a root of them reaches across.
        roots = np.exp((logs / max(found.length / 4, 1) ** 2).clip(max=30))
        # A flat density shows nothing of where it lies.
        laws = family.at(atoms)
        ends = [laws.support(each) for each in family.statistics[:8] if each.has_cdf]
        return np.nan_to_num(np.hstack([roots, *ends]), posinf=0, neginf=0)

    abrupt = scan(lambda atoms: payoff.terms(atoms, data))
    if family.batches and not family.roundings:
        laws = scan(law)
        jumps = laws.jumps
        if len(jumps):
            # Where a support moves, a density jumps as its edge passes the data, but no risk does.
            before, after = (domain.project(side[:, None]) for side in jumps.T)
            jumps = jumps[distances_between(found.space, before, after) > 1e-5]
        abrupt |= Discontinuities(jumps, laws.bends)
    return abrupt


def _check_lengths(laws: Laws, shape: tuple[int, ...]) -> None:
    """Refuses before any costly work, from how far the quantiles move across a coarse grid."""
    squares = [np.zeros(np.subtract(shape, step)) for step in np.eye(len(shape), dtype=int)]
    for statistic in [each for each in laws.family.statistics if each.has_cdf][:4]:
        low, high = laws.landmarks(statistic)[:, 1:3].T.reshape(2, *shape)
        spreads = (high - low + (statistic.kind is DataType.DISCRETE)) / 1.4
        for axis, total in enumerate(squares):
            widest = np.maximum(np.delete(spreads, 0, axis), np.delete(spreads, -1, axis))
            total += (np.diff(low + high, axis=axis) / 2 / np.maximum(widest, 1e-100)) ** 2
    lengths = []
    for axis, total in enumerate(squares):
        steps = np.sqrt(np.moveaxis(total, axis, 0).reshape(total.shape[axis], -1).max(axis=1))
        # One long step may be a jump, which takes no more pilots.
        lengths.append(np.minimum(steps, np.sort(steps)[-2:][0]).sum())
    if np.prod(np.maximum(lengths, 1)) > _MOST_LENGTH[len(shape)]:
        raise placement.too_wide()


def check_spacing(family: Family, pilots: Floats) -> None:
    """Refuses where the data of a pilot could not possibly have come from any other."""
    rng, some = np.random.default_rng(0), np.arange(0, len(pilots), 8)
    logs = family.at(pilots).log_likelihood(
        np.concatenate([family.draws(atom, 2, rng)[:1] for atom in pilots[some]])
    )
    second, best = np.sort(logs, axis=0)[-2:]
    finite = np.isfinite(second) & np.isfinite(best)
    if finite.any() and np.median(best[finite] - second[finite]) > _FARTHEST_PILOT**2 / 2:
        raise placement.too_wide()


def _space(
    family: Family, pilots: Floats, probes: Floats, most_nodes: float, rng: np.random.Generator
) -> SampleSpace:
    kinds = [each.kind for each in family.statistics]
    if DataType.JOINT not in kinds and (
        kinds.count(DataType.CONTINUOUS) <= 2 or math.isinf(most_nodes)
    ):
        laws, tests = family.at(pilots), family.at(probes)
        axes, size = [], 1
        # Even a short count loses its far tails, if the outcomes would otherwise be very many.
        counts = [each for each in family.statistics[:8] if each.kind is DataType.DISCRETE]
        values = math.prod(min(np.ptp(tests.support(each)) + 1, 1024) for each in counts)
        most_whole = 1024 if values <= placement.MOST_NODES else 32
        for statistic in family.statistics:
            axis = placement.axis_for(laws, tests, statistic, most_whole)
            if axis is None or (size := size * len(axis.nodes)) > most_nodes:
                break
            axes.append(
                placement.in_cells(axis, laws, statistic, 0.2)
                if isinstance(axis, CellGrid)
                else axis
            )
        else:
            return ProductGrid(family, axes)
    placement.check_size(len(pilots), DRAWS)
    return WeightedDraws(whole_rows(family), pilots, -(-DRAWS // len(pilots)), rng)


def _steps_along(
    space: SampleSpace, grid: Floats, pilots: Floats, axis: int, draws: Floats | None = None
) -> Floats:
    """The (steps, lines) distances along an axis. `pilots` is `grid`, projected."""
    dim, widths = grid.shape[-1], np.ptp(grid.reshape(pilots.shape), axis=0)
    grid, pilots = np.moveaxis(grid, axis, 0), np.moveaxis(pilots.reshape(grid.shape), axis, 0)
    steps = distances_between(
        space, pilots[:-1].reshape(-1, dim), pilots[1:].reshape(-1, dim), draws
    )
    # The projection onto a set that is not convex can jump, and no finer grid would close that gap.
    asked, made = (np.linalg.norm(np.diff(x, axis=0) / widths, axis=-1) for x in (grid, pilots))
    steps *= (asked / np.maximum(made, asked)).ravel()
    return np.asarray(steps.reshape(len(grid) - 1, -1))


def distances_between(
    space: SampleSpace, some: Floats, others: Floats, draws: Floats | None = None
) -> Floats:
    """The Bhattacharyya distance, scaled to be the shift in standard deviations of a normal law.

    With `draws`, the data are that many draws of each statistic.
    """

    def log_overlaps(pairs: Floats) -> Floats:
        factors = zip(*map(space.factors, np.hsplit(pairs, 2)), strict=True)
        overlaps = np.transpose([np.sqrt(a * b).sum(axis=1) for a, b in factors])
        return np.asarray(np.log(overlaps.clip(1e-12, 1)))

    if draws is None:
        return np.asarray(np.sqrt(-8 * np.log(space.overlaps(some, others).clip(1e-12, 1))))
    logs = in_blocks(log_overlaps, np.hstack([some, others]), sum(space.sizes))
    return np.asarray(np.sqrt(-8 * logs @ draws))
