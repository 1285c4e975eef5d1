"""The likeliest counts under cut branches.

The minicore takes the longer arm of a cut branch that holds loops, which bounds what is at stake. Here the counts
that are in doubt flow through each function again, with the chances that real iterations showed, or else the
heuristics' own. Exact counts stay as they are.
"""

from collections import defaultdict
from collections.abc import Mapping

from loopcast.analysis.frequency import Edge, Taken
from loopcast.analysis.outline import Key, Note
from loopcast.timing.workload import Workload

Seen = Mapping[Key, Mapping[str, int]]  # How often real iterations left a block each way, under its original's name.


def estimated_edges(load: Workload, active: list[Note], seen: Seen) -> Taken:
    if not seen and not any(note.kind == "force" for note in active):
        return load.edges
    return _Estimate(load, active, seen).edges


class _Estimate:
    def __init__(self, load: Workload, active: list[Note], seen: Seen) -> None:
        self._load, self._outline, self._seen = load, load.outline, seen
        self._doubts = sum(note.bit for note in active)
        self._forced = {note.block for note in active if note.kind == "force"}
        self._guessed = {note.block for note in active if note.kind in ("force", "skip", "limit")}
        self._limited = {note.loop for note in active if note.kind == "limit"}
        self._leaving: dict[Key, dict[str, float]] = defaultdict(dict)
        for edge, times in load.edges.items():
            self._leaving[edge[:2]][edge.target] = times
        self.edges = dict(load.edges)
        self._more_calls: dict[str, float] = defaultdict(float)
        for group in self._outline.groups:
            for function in group:
                self._flow_through(function)

    def _flow_through(self, function: str) -> None:
        load, entry = self._load, self._outline.entries[function]
        if self._outline.blocks[function, entry.target].doubts & self._doubts:
            self.edges[entry] = max(load.edges.get(entry, 0) + self._more_calls[function], 0)
        arriving: dict[str, float] = defaultdict(float, {entry.target: self.edges.get(entry, 0)})
        inexact = {key[1] for key in load.blocks_of[function] if self._outline.blocks[key].doubts & self._doubts}
        for key in load.blocks_of[function] if inexact else ():
            times = arriving[key[1]] * self._passes(key) if key[1] in inexact else load.counts[key]
            for targets in self._outline.blocks[key].calls:
                for callee in targets:
                    self._more_calls[callee] += (times - load.counts[key]) / len(targets)
            for target, chance in self._chances(key).items():
                arriving[target] += times * chance
                edge = Edge(function, key[1], target)
                if target in inexact:
                    self.edges[edge] = times * chance

    def _seen_at(self, key: Key) -> Mapping[str, int]:
        return self._seen.get((self._outline.blocks[key].origin, key[1]), {})

    def _passes(self, key: Key) -> float:
        """How often a block runs each time that it is reached from above."""
        loop = self._outline.loops.get(key)
        if not loop:
            return 1
        entered = sum(sum(self._seen_at(edge[:2]).values()) for edge in loop.entrances)
        if entered and (key in self._limited or not self._load.entries(key)):
            return sum(self._seen_at(key).values()) / entered
        return self._load.counts[key] / entries if (entries := self._load.entries(key)) else loop.guessed_passes

    def _chances(self, key: Key) -> dict[str, float]:
        block, counted = self._outline.blocks[key], self._leaving[key]
        seen = self._seen_at(key) if key in self._guessed or not counted else {}
        weights: Mapping[str, float] = seen or (dict(block.chances) if key in self._forced or not counted else counted)
        total = sum(weights.values())
        return {target: weights.get(target, 0) / total for target in {*weights, *counted} if total}
