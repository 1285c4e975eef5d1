"""How the counted work is spread over the program's loops and calls."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from loopcast.analysis.frequency import Taken
from loopcast.analysis.outline import Key, Outline

Amounts = Mapping[Key, float]


class Workload:
    def __init__(self, outline: Outline, edges: Taken) -> None:
        self.outline, self.edges = outline, edges
        self.counts: dict[Key, float] = dict.fromkeys(outline.blocks, 0)
        for edge, times in edges.items():
            if edge[::2] in self.counts:
                self.counts[edge.function, edge.target] += times
        self.blocks_of: dict[str, list[Key]] = defaultdict(list)
        for key in outline.blocks:
            self.blocks_of[key[0]].append(key)
        self.work = {key: self.counts[key] * block.work for key, block in outline.blocks.items()}
        self.total = sum(self.work.values())
        self._group = {name: number for number, group in enumerate(outline.groups) for name in group}
        self._nests: dict[Key, list[Key]] = {}
        for key, loop in outline.loops.items():  # Outer ones come first.
            self._nests[key] = [key, *(self._nests[loop.parent] if loop.parent else ())]
        self._shares = self._call_shares()
        self.loop_work, self.block_work = self.inclusive(self.work)

    def entries(self, loop: Key) -> float:
        return sum(self.edges.get(edge, 0) for edge in self.outline.loops[loop].entrances)

    def around(self, block: Key) -> list[Key]:
        loop = self.outline.blocks[block].loop
        return self._nests[loop] if loop else []

    def _call_shares(self) -> dict[Key, dict[int, float]]:
        """For each block, the part that it has in all calls of each group of functions, as gprof reckons."""
        outline = self.outline
        made: dict[Key, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        received: dict[int, float] = defaultdict(float)
        for key, block in outline.blocks.items():
            for targets in block.calls if self.counts[key] else ():
                entered = {name: self.edges.get(outline.entries[name], 0) for name in targets}
                for name, times in entered.items():
                    if times and (group := self._group[name]) != self._group[key[0]]:
                        calls = self.counts[key] * times / sum(entered.values())
                        made[key][group] += calls
                        received[group] += calls
        return {key: {group: calls / received[group] for group, calls in to.items()} for key, to in made.items()}

    @cached_property
    def _likeliest_sites(self) -> dict[int, Key]:
        """For each group of functions, the most run of the blocks that may call it. One that never ran goes by that."""
        sites: dict[int, Key] = {}
        for key, block in self.outline.blocks.items():
            for group in (self._group[name] for targets in block.calls for name in targets):
                if group > self._group[key[0]] and self.counts[key] >= self.counts[sites.get(group, key)]:
                    sites[group] = key
        return sites

    def inclusive(self, amounts: Amounts) -> tuple[dict[Key, float], dict[Key, float]]:
        """Sums an amount for each block into one for each loop and for each block, callees included."""
        loops, blocks = dict.fromkeys(self.outline.loops, 0.0), {}
        groups = [0.0] * len(self.outline.groups)
        for number in reversed(range(len(groups))):
            for key in (key for name in self.outline.groups[number] for key in self.blocks_of[name]):
                shares = self._shares.get(key)
                called = sum(share * groups[group] for group, share in shares.items()) if shares else 0.0
                blocks[key] = amount = amounts.get(key, 0.0) + called
                groups[number] += amount
                for loop in self.around(key) if amount else ():
                    loops[loop] += amount
        return loops, blocks

    def runs_in_loops(self, blocks: Iterable[Key]) -> dict[Key, float]:
        """How often these blocks run within each loop."""
        return self.inclusive({key: self.counts[key] for key in blocks})[0]

    def per_call(self, inclusive: Amounts) -> dict[tuple[Key, str], float]:
        """What each block's inclusive amount has from each function that it calls, recursive calls aside."""
        groups = [
            sum(inclusive[key] for name in group for key in self.blocks_of[name]) for group in self.outline.groups
        ]
        amounts = {}
        for key, shares in self._shares.items():
            callees = {self._group[name]: name for targets in self.outline.blocks[key].calls for name in targets}
            amounts.update({(key, callees[group]): share * groups[group] for group, share in shares.items()})
        return amounts

    def owners(self, loops: Collection[Key]) -> dict[Key, dict[Key | None, float]]:
        """For each block, the part of its executions under each of `loops`, the outermost winning, or none."""
        incoming: dict[int, dict[Key | None, float]] = defaultdict(lambda: defaultdict(float))
        owners: dict[Key, dict[Key | None, float]] = {}
        for number, group in enumerate(self.outline.groups):
            inherited: dict[Key | None, float] = {None: 1.0}
            if number in incoming:
                inherited = dict(incoming[number])
            elif site := self._likeliest_sites.get(number):
                inherited = owners[site]
            for key in (key for name in group for key in self.blocks_of[name]):
                owners[key] = parts = inherited
                if own := [loop for loop in self.around(key) if loop in loops]:
                    owners[key] = parts = dict(inherited)
                    parts[own[-1]] = parts.get(own[-1], 0.0) + parts.pop(None, 0.0)
                for callee, share in self._shares.get(key, {}).items():
                    for owner, part in parts.items():
                        incoming[callee][owner] += share * part
        return owners

    def seconds_per_block(self, total: float, sampled: Mapping[Key, float]) -> dict[Key, float]:
        """Each sampled loop's time is shared out by work among the code under it, and so is the rest."""
        owners = self.owners(sampled)
        work: dict[Key | None, float] = defaultdict(float)
        for key, parts in owners.items():
            for owner, part in parts.items():
                work[owner] += part * self.work[key]
        seconds: dict[Key | None, float] = {None: max(total - sum(sampled.values()), 0.0)}
        seconds.update(sampled.items())
        rates = {owner: seconds[owner] / amount for owner, amount in work.items() if amount}
        return {
            key: self.work[key] * sum(part * rates.get(owner, 0.0) for owner, part in parts.items())
            for key, parts in owners.items()
        }
