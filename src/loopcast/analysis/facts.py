"""What is known about a whole module's memory and calls."""

from dataclasses import dataclass
from functools import cached_property

from loopcast.analysis.calls import CallGraph
from loopcast.analysis.effects import Effects
from loopcast.analysis.pointers import PointsTo
from loopcast.ir.model import Module


@dataclass(frozen=True)
class Context:
    """What a module does not say about itself."""

    exported: frozenset[str] = frozenset()  # Symbols that the user's libraries mention.
    optimised: bool = False
    # The user's word, by plain symbol: functions that are not to shrink, and library calls to keep or to let go.
    whole: frozenset[str] = frozenset()
    kept_calls: frozenset[str] = frozenset()
    released_calls: frozenset[str] = frozenset()


class Facts:
    def __init__(self, module: Module, context: Context) -> None:
        self.module, self.context = module, context
        self.points_to = PointsTo(
            module, context.exported, not context.optimised, context.released_calls - context.kept_calls
        )
        self.flows = self.points_to.flows
        self.objects = self.points_to.memory.objects
        self.effects = Effects(self.points_to)
        self.calls = CallGraph(self.points_to)

    @cached_property
    def holders(self) -> dict[int, set[int]]:
        """For each object, those that may hold a pointer to it."""
        holders: dict[int, set[int]] = {}
        for number, holder in enumerate(self.objects):
            for pointers in holder.slots.values():
                for pointer in pointers:
                    holders.setdefault(pointer.target, set()).add(number)
        return holders
