"""Tells a run that ended well only because it was given nothing to do."""

from loopcast.execute.channel import Flag
from loopcast.workflows.counting import Counted

_SET_UP_WORK = 1e9


def is_starved(counted: Counted) -> bool:
    return Flag.READ_STDIN in counted.outcome.report.flags and any(note.kind == "unchecked" for note in counted.notes)


def idleness(counted: Counted) -> str | None:
    if is_starved(counted):
        return "The program waits for input that it was not given."
    return "The program ended without reaching its main loops." if _missed_main_loops(counted) else None


def _missed_main_loops(counted: Counted) -> bool:
    """Whether the run ended without its deepest arithmetic, and did little but what comes before that."""
    loops, load = counted.outline.loops, counted.load
    working = [key for key, loop in loops.items() if loop.computes] or list(loops)
    if not working or load.total > _SET_UP_WORK:
        return False
    deepest = max(loops[key].depth for key in working)
    main = [key for key in working if loops[key].depth == deepest]
    ran = [key for key in working if load.counts[loops[key].body]]
    if not ran:
        return not any(load.entries(key) for key in main) or deepest > 1
    begins = min(loops[key].span[0] for key in main)
    had_no_steps = any(load.entries(key) for key in loops if loops[key].span[0] == begins and key not in ran)
    is_shallower = max(loops[key].depth for key in ran) < deepest
    return is_shallower and all(
        loops[key].span[1] < begins or (had_no_steps and loops[key].span[0] != begins) for key in ran
    )
