"""Parts the work of a sampled loop, so that what runs in only some of its iterations gets a speed of its own."""

from collections import defaultdict
from dataclasses import dataclass

from loopcast.analysis.outline import Key
from loopcast.timing.workload import Workload
from loopcast.transform.tracer import PARTS

_RARE = 0.9  # Of the loop's iterations.
_NOTICEABLE = 2e-4  # Of its work. A library call may take fifty times as long as it looks.


@dataclass(frozen=True)
class Parts:
    of_block: dict[Key, int]  # The rest is part 0.
    work: list[list[float]]  # For each loop, in each part.


def find_parts(load: Workload, sampled: list[Key]) -> Parts:
    outline, owners = load.outline, load.owners(sampled)
    # An inner loop or a long library call, by its sampled loop and then by how often it is reached.
    rare: dict[Key, dict[float, list[Key]]] = defaultdict(lambda: defaultdict(list))
    for key, block in outline.blocks.items():
        if (key in outline.loops or block.bulk) and key not in sampled and (owner := _main_owner(owners[key])):
            times = load.entries(key) if key in outline.loops else load.counts[key]
            is_noticeable = block.bulk or load.loop_work[key] >= _NOTICEABLE * load.loop_work[owner]
            if is_noticeable and 0 < times < _RARE * load.counts[outline.loops[owner].body]:
                rare[owner][times].append(key)
    heads: dict[Key, int] = {}
    for groups in rare.values():
        alike = [[key] for keys in groups.values() for key in keys]
        alike = alike if len(alike) < PARTS else [*groups.values()]
        alike.sort(key=lambda keys: -sum(load.loop_work.get(key, load.block_work[key]) for key in keys))
        heads |= {key: min(part, PARTS - 1) for part, keys in enumerate(alike, 1) for key in keys}
    of_block = dict(heads)
    for key, shares in load.owners(heads).items() if heads else ():
        if head := _main_owner(shares):
            of_block[key] = heads[head]
    work = {loop: [0.0] * PARTS for loop in sampled}
    for key, shares in owners.items():
        for owner, share in shares.items():
            if owner:
                work[owner][of_block.get(key, 0)] += share * load.work[key]
    return Parts(of_block, [*work.values()])


def _main_owner(shares: dict[Key | None, float]) -> Key | None:
    return max(shares, key=shares.__getitem__, default=None)
