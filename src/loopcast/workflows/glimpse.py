"""Where much of the model's time would rest on a guess about data, a wider minicore looks at the first of it."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import accumulate

from loopcast.analysis.model.accesses import Site
from loopcast.analysis.outline import Key
from loopcast.execute.limits import available_memory
from loopcast.timing.estimates import Seen
from loopcast.timing.model.habits import UNSEEN, Habits, Locality
from loopcast.transform.glimpse import MOST_GROUPS, POWERS, WORDS, Glimpsing, Noted, glimpse, read_noted
from loopcast.workflows.counting import Counted
from loopcast.workflows.program import Program
from loopcast.workflows.runner import Runner

_WANTED, ENOUGH = 1 << 17, 1000  # Executions of a site.
_WANTED_OF_CHANCE = 1 << 22  # The first rows of a grid are often unlike the rest.
_DRIFT, _DEVIATIONS = 0.2, 4  # How far the first and the last part of a glimpse may differ.
_PART_OF_BUDGET = 4
_LEFT_OVER, _HEAVY = 8, 25  # Per cent of the time.


def take_glimpse(
    program: Program, runner: Runner, counted: Counted, groups: Sequence[tuple[float, Collection[Site]]]
) -> tuple[Seen, Habits]:
    """Each group comes with the part of the time that rests on it, the largest first.

    The run ends when little of that is left.
    """
    if counted.peak_bytes(program.survey.catalogue) > available_memory():
        return {}, UNSEEN
    group_of = {site: number for number in reversed(range(len(groups[:MOST_GROUPS]))) for site in groups[number][1]}
    sites, weights = sorted(group_of), [round(100 * min(part, 1)) for part, _ in groups]
    variant = program.variant(
        ("glimpse", counted.depth, sites), lambda: glimpse(program.slice(counted.depth), sites),
        ["memory.c", "glimpse.c"], bare=True,
    )  # fmt: skip
    noting = {group_of[site] for site, kind in zip(sites, variant.data.kinds, strict=True) if kind != "other"}
    if (enough := sum(weights[number] for number in noting) - _LEFT_OVER) <= 0:
        return {}, UNSEEN
    inputs = [*counted.limit_inputs(variant.data.limits), enough]
    cuts = {note.block for note in counted.notes if note.kind in ("skip", "force")}
    for site in sites:
        is_exact = not counted.outline.blocks[site.block].doubts
        most = _WANTED_OF_CHANCE if site.block in cuts and weights[group_of[site]] >= _HEAVY else _WANTED
        wanted = min(int(counted.load.counts[site.block]), most) if is_exact else most
        inputs += [group_of[site], weights[group_of[site]], wanted]
    seconds, words = runner.left / _PART_OF_BUDGET, WORDS * len(sites)
    outcome = runner.run_soonest("Looking at the first data", variant, most=seconds, inputs=inputs, outputs=words)
    return _learned(counted, sites, variant.data, outcome.report.output)


def _learned(counted: Counted, sites: list[Site], made: Glimpsing, output: Sequence[int]) -> tuple[Seen, Habits]:
    seen: dict[Key, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    surprises, localities, volumes = {}, {}, {}
    cuts = {note.block for note in counted.notes if note.kind in ("skip", "force", "limit")}
    for number, (site, kind, targets) in enumerate(zip(sites, made.kinds, made.targets, strict=True)):
        noted = read_noted(output, number)
        if noted.times < min(ENOUGH, counted.load.counts[site.block] or ENOUGH):
            continue
        if site.block in cuts and kind == "branch" and not _is_settled(noted, counted.load.counts[site.block]):
            continue
        if kind == "branch":
            for target, times in zip(targets, (noted.sum, noted.times - noted.sum), strict=False):
                seen[counted.origin(site.block[0]), site.block[1]][target] += times
            surprises[site.block] = noted.misses / max(min(noted.sum, noted.times - noted.sum), ENOUGH / 10)
        elif kind == "address" and noted.times >= ENOUGH:
            localities[site] = _locality(noted)
        elif kind == "sizes":
            volumes[site] = noted.sum / noted.times
    return seen, Habits(surprises, localities, volumes)


def _is_settled(branch: Noted, executions: float) -> bool:
    """Whether its chance holds for the executions that were not seen. An arm that has not begun yet has none."""
    if branch.times >= executions:
        return True
    early, late = (
        branch.early_sum / branch.early_times,
        (branch.sum - branch.early_sum) / (branch.times - branch.early_times),
    )
    rarer = min(branch.sum, branch.times - branch.sum) / branch.times
    return abs(late - early) < _DRIFT * rarer + _DEVIATIONS * math.sqrt(rarer / branch.early_times)


def _locality(noted: Noted) -> Locality:
    times = min(noted.times, 1 << POWERS)

    def novelty(gaps: Sequence[int]) -> list[float]:
        longer = list(accumulate(reversed(gaps)))[::-1]
        return [count / (times - 2**power) for power, count in enumerate(longer) if 2**power <= times / 2]

    return Locality((novelty(noted.gaps[0]), novelty(noted.gaps[1])), noted.misses / (noted.tries or 1))
