"""Chooses the loops to sample: the outermost ones whose iterations are short enough, and many enough."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache

from loopcast.analysis.graphs import reachable
from loopcast.analysis.outline import Key, Note
from loopcast.timing.workload import Workload

# In units of work, of which a core does some 2 to 10 billion a second.
_WORTH_SAMPLING, _ALWAYS_SAMPLED = 3e7, 3e8
_LONGEST_ITERATIONS = (math.inf, 4e8, 6e7)
_CHEAP, _AFFORDABLE, _DEAR = 6e8, 0.012, 3e9  # What may really run: the middle one is a part of all the work.
_FEWEST_PASSES = 5  # That sampling makes for real.
_NEGLIGIBLE, _AT_STAKE = 0.002, 0.01  # Parts of all the work.
_SHORTEST_ENTRY = 1e5  # Reading the clock at each entry must cost next to nothing.
_FEWEST_ITERATIONS = 8
_DEAREST_SKELETON = 0.4  # Part of the loop's work.
_FUTILE = 0.9  # Where this much would really run, all of it may as well.
_MOST_LOOPS = 1000
_TRACED_PASS = 100  # The work of placing the samples, for each pass that the minicore has to make.
_NEARLY_ALL = 0.95
GUESSES = (
    "limit",
    "force",
    "recursion",
    "stay",
)  # Cuts under which the real program may do any amount of work.


@dataclass(frozen=True)
class Plan:
    sampled: list[Key]
    # Cuts on which the time depends and that no sample covers. While there are any, nothing may be skipped.
    open: list[Note]


def decisive_cuts(load: Workload, active: list[Note], settled: Collection[Key]) -> list[Key]:
    """The cut branches that must see right numbers, since they decide on much work or on whether a loop ends."""
    return [
        note.block
        for note in active
        if note.kind in ("limit", "force", "recursion") and note.loop not in settled
        if (note.loop and not note.has_cap)
        or sum(load.block_work[key] for key in note.stake) >= _NEGLIGIBLE * load.total
    ]


def repeating_loops(load: Workload, active: list[Note], settled: Collection[Key]) -> list[Key]:
    """Loops that are nearly all of the run, whose work the data decides, and in which the heap does not grow.

    What they allocate or set up on the way says nothing of whether an iteration fills in a part of its own.
    """
    if not (guesses := _unsure(active, settled)):
        return []
    guessing = load.runs_in_loops(note.block for note in guesses)
    kept = load.inclusive({key: load.counts[key] * block.allocations for key, block in load.outline.blocks.items()})[0]
    return [
        key
        for key, work in load.loop_work.items()
        if work >= _NEARLY_ALL * load.total and guessing[key] and kept[key] < load.counts[key] / 2
    ]


def _unsure(active: list[Note], settled: Collection[Key]) -> list[Note]:
    return [note for note in active if note.kind in GUESSES and note.kind != "stay" and note.loop not in settled]


def make_plan(
    load: Workload,
    active: list[Note],
    settled: Collection[Key],
    skeleton_work: Callable[[Key], Mapping[Key, float] | None],
    threads: int = 1,
    walked: Collection[Key] = (),
) -> Plan:
    """`skeleton_work` gives the work that is left in each block when a loop is skipped, if it can be.

    The minicore goes through the `walked` loops one iteration at a time.
    """
    outline = load.outline
    guesses = [note for note in active if note.kind in GUESSES and note.loop not in settled]
    unsure = sum(note.bit for note in _unsure(active, settled))
    children: dict[Key | str, list[Key | str]] = {}  # A function goes by its name.
    for key, block in outline.blocks.items():
        children.setdefault(block.loop or key[0], []).extend(name for targets in block.calls for name in targets)
    for key, loop in outline.loops.items():
        children.setdefault(loop.parent or key[0], []).append(key)
    bulky = load.runs_in_loops(key for key, block in outline.blocks.items() if block.bulk)
    guessing = load.runs_in_loops(note.block for note in _unsure(active, settled))

    @cache
    def skeleton_cost(loop: Key) -> float:
        if not (left := skeleton_work(loop)):
            return math.inf if left is None else 0.0
        return load.inclusive({key: work * load.counts.get(key, 0) for key, work in left.items()})[0][loop]

    def iterations_of(loop: Key) -> float:
        return load.counts[outline.loops[loop].body]

    def has_finer_steps(loop: Key) -> bool:
        """Whether it makes its steps in a few batches, between reports say, in a loop that can be skipped as well."""
        inner = reachable(children.get(loop, []), lambda node: children.get(node, []) if isinstance(node, str) else [])
        return _AFFORDABLE * iterations_of(loop) < _FEWEST_PASSES and any(
            load.loop_work[each] >= _NEARLY_ALL * load.loop_work[loop]
            and not outline.blocks[each].doubts & unsure
            and iterations_of(each) >= _FEWEST_ITERATIONS
            and load.loop_work[each] >= _SHORTEST_ENTRY * load.entries(each)
            and skeleton_cost(each) <= _AFFORDABLE * load.loop_work[each]
            for each in inner
            if not isinstance(each, str)
        )

    def choose(longest_iteration: float) -> tuple[float, list[Key]]:
        """The work that would really run, and the loops."""
        chosen: list[Key] = []

        def descend(node: Key | str) -> list[Key | str]:
            if isinstance(node, str):
                return children.get(node, [])
            work, iterations = load.loop_work[node], iterations_of(node)
            is_large = work >= min(max(_WORTH_SAMPLING, _NEGLIGIBLE * load.total), _ALWAYS_SAMPLED)
            is_uncertain = bool(bulky[node] or guessing[node])  # Its work may be far more than it seems.
            is_brief = work < _SHORTEST_ENTRY * load.entries(node) and not is_uncertain
            if outline.blocks[node].doubts & unsure or is_brief or not (is_large or is_uncertain):
                return []
            # Whole steps keep the numbers right, which matters where they decide the work.
            is_short = work <= longest_iteration * iterations or not outline.loops[node].holds_loops
            is_short = not has_finer_steps(node) if guessing[node] else is_short
            is_many = iterations >= _FEWEST_ITERATIONS and len(chosen) < _MOST_LOOPS // threads
            if is_short and is_many and skeleton_cost(node) <= _DEAREST_SKELETON * work:
                chosen.append(node)
                return []
            return children[node]

        roots: list[Key | str] = ["@main"]
        reachable(roots, descend)
        cost = sum(load.work[key] * shares.get(None, 0.0) for key, shares in load.owners(chosen).items())
        for loop in chosen:
            iteration = load.loop_work[loop] / iterations_of(loop)
            cost += skeleton_cost(loop) + min(load.loop_work[loop], max(_FEWEST_PASSES * iteration, _WORTH_SAMPLING))
        return cost, chosen

    def tracing(loops: list[Key]) -> float:
        return _TRACED_PASS * sum(load.counts[loop] for loop in loops if loop in walked)

    # Outer iterations leave the caches as the real run does, so inner ones are taken only where that saves much.
    cost, sampled = math.inf, list[Key]()
    for longest_iteration in _LONGEST_ITERATIONS:
        if cost > min(max(_AFFORDABLE * load.total, _CHEAP), _DEAR):
            finer_cost, finer = choose(longest_iteration)
            if finer_cost + tracing(finer) < 0.6 * (cost + tracing(sampled)):
                cost, sampled = finer_cost, finer
    if cost >= _FUTILE * load.total and not any(bulky[loop] or guessing[loop] for loop in sampled):
        sampled = []
    plan = _with_open_cuts(load, guesses, sampled)
    # Set-up whose work the data decides needs right numbers, so nothing before it can be skipped.
    set_up_ends = max((_last_moment(load, note) for note in plan.open), default=-1)
    later = [loop for loop in sampled if outline.loops[loop].span[0] > set_up_ends]
    if plan.open and later and not (after := _with_open_cuts(load, guesses, later)).open:
        return after
    return plan


def _last_moment(load: Workload, note: Note) -> int:
    return max(load.outline.blocks[key].last_moment for key in note.stake or [note.block])


def _with_open_cuts(load: Workload, guesses: list[Note], chosen: list[Key]) -> Plan:
    outline, owners = load.outline, load.owners(chosen)
    sampled = sorted({owner for parts in owners.values() for owner, part in parts.items() if owner and part})
    starts = [outline.loops[loop].span[0] for loop in sampled]
    ends = [outline.loops[loop].span[1] for loop in sampled]

    def is_open(note: Note) -> bool:
        if note.kind == "stay":
            return note.moment <= max(ends, default=-1)
        outside = owners[note.block].get(None, 0.0)
        if outside < 0.5:
            return False  # Its other runs, a first force or a last energy, see numbers as good as the samples do.
        stake = outside * sum(load.block_work[key] for key in note.stake)
        if stake < sum(load.loop_work[loop] for loop in sampled) and _last_moment(load, note) < min(starts):
            return False  # Set-up that is over before anything is skipped really runs, with the right numbers.
        if stake >= _AT_STAKE * load.total:
            return True
        # However little it seems, a loop of steps may run for long; and it must not start from skipped numbers.
        # One that counts through something with no arithmetic, as a report does through its lines, is none.
        steps = outline.loops[note.loop] if note.loop else None
        return bool(
            steps
            and steps.holds_loops
            and not steps.constant
            and (steps.computes or not steps.is_counted)
            and steps.span[1] >= min(starts, default=1 << 62)
        )

    undecided = [note for note in guesses if is_open(note)]
    return Plan([] if undecided else sampled, undecided)
