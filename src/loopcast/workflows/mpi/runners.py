"""Runs all ranks on the simulator, or one rank alone, within one budget."""

import math
import resource
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from loopcast.analysis.traffic import Site
from loopcast.errors import InputError, ProgramFailure
from loopcast.execute import simulation
from loopcast.execute.placement import platform_text
from loopcast.execute.run import COMMON_PARTS, RUNTIME, Invocation, Outcome, run
from loopcast.execute.simulation import Findings, Job, Layout, State, Trouble
from loopcast.results.ranks import Network
from loopcast.toolchain import link, mpi
from loopcast.toolchain.build import Build
from loopcast.toolchain.cache import digest
from loopcast.workflows.counting import NO_LIMIT
from loopcast.workflows.mpi.programs import sites_of, step_loops_of
from loopcast.workflows.program import Program
from loopcast.workflows.runner import Runner, failure

_OPTIONS = (
    "--log=root.thres:warning", "--log=no_loc", "--log=root.fmt:%m%n", "--cfg=surf/precision:1e-9",
    "--cfg=smpi/privatization:no", "--cfg=smpi/simulate-computation:no", "--cfg=smpi/wtime:0",
)  # fmt: skip
# SimGrid's default collectives are naive, and its copies of real libraries' choices fail at some numbers of ranks.
_COLLECTIVES = {
    "barrier": "ompi_bruck", "bcast": "binomial_tree", "reduce": "binomial", "allreduce": "rdb",
    "gather": "ompi_binomial", "scatter": "ompi_binomial", "allgather": "bruck", "allgatherv": "ompi_bruck",
    "alltoall": "ring", "alltoallv": "ring",
}  # fmt: skip
_NOT_FOR_RESIZED = ("gather", "scatter", "allgather", "allgatherv")  # Their buffers are too small for such types.
# A latency and a bandwidth mean just that, with none of SimGrid's corrections for TCP.
_PLAIN_NETWORK = (
    "--cfg=network/model:CM02", "--cfg=network/crosstraffic:0", "--cfg=network/TCP-gamma:1e18",
)  # fmt: skip
_AS_SMPIRUN = ("--cfg=network/model:SMPI",)
_LARGEST_STACK = 256 << 20
_SHOWN_PLACES = 40


class Deadlock(ProgramFailure):
    """Every rank that has not ended waits for another."""


class ThreadsInCalls(Deadlock):
    """The simulator runs a rank's threads in turn, so one that waits in a call holds up the others."""


@dataclass(frozen=True)
class Simulation(Outcome):
    """Its report's counters are the sums over all ranks, and its memory is the largest rank's."""

    findings: Findings


def findings_of(outcome: Outcome) -> Findings:
    assert isinstance(outcome, Simulation)
    return outcome.findings


def where(site: Site) -> str:
    return f"{site.call.name} at {site.file}:{site.line}" if site.file else f"{site.call.name} in {site.function[1:]}"


class Simulator(Runner):
    def __init__(
        self, program: Program, invocation: Invocation, budget: float, ranks: int, ranks_per_node: int, network: Network
    ) -> None:
        super().__init__(program.workshop, invocation, budget)
        self.ranks, self.ranks_per_node, self.network = ranks, ranks_per_node, network
        self.nodes = math.ceil(ranks / ranks_per_node)
        self.sites, self.loops = sites_of(program), step_loops_of(program)

    def run(self, doing: str, executable: Path, *, most: float = math.inf, **options: Any) -> Outcome:
        """A limit on its time is meant for one process, and here the ranks take turns."""
        most = max(most, min(most * (2 + self.ranks / 4), self.left / 4))
        return self.simulate(doing, executable, Job(), options.get("inputs", ()), options.get("counters", 0), most=most)

    def simulate(
        self, doing: str, library: Path, job: Job, inputs: Sequence[int], counters: int, *, most: float = math.inf,
        network: Network | None = None,
    ) -> Simulation:  # fmt: skip
        layout = Layout(job, self.ranks, self.ranks_per_node, counters, len(self.sites), len(self.loops))
        request = layout.inputs([str(library), *self._options(network or self.network)])
        outcome = super().run(doing, self._world, most=most, inputs=[*request, *inputs], outputs=layout.outputs)
        found = layout.read(outcome.report.output)
        self._explain(outcome, found)
        sums = [min(sum(column), NO_LIMIT) for column in zip(*(rank.counters for rank in found.ranks), strict=True)]
        peak = max(rank.peak_bytes for rank in found.ranks)
        report = outcome.report._replace(counters=sums, peak_bytes=peak, output=found.most)
        return Simulation(**vars(replace(outcome, report=report)), findings=found)

    @cached_property
    def _world(self) -> Path:
        workshop, (compiling, linking) = self._workshop, mpi.simgrid_flags(mpi.simgrid())
        parts = [RUNTIME / part for part in (*COMMON_PARTS, *simulation.PARTS)]
        objects = workshop.each(lambda part: link.compile_runtime(workshop, part, compiling), parts)
        build, needs = Build((), linking=("-rdynamic", *linking, "-ldl")), link.Needs(False, False, False)
        folder = workshop.cache.entry(
            digest("world", objects, linking),
            lambda folder: link.link(workshop, build, objects, needs, folder / "world"),
        )
        return folder / "world"

    def _options(self, network: Network) -> list[str]:
        platform = self._workshop.cache.draft() / "platform.xml"
        platform.write_text(platform_text(network, self.nodes))
        stack = min(resource.getrlimit(resource.RLIMIT_STACK)[0] % (1 << 64), _LARGEST_STACK)
        model = _AS_SMPIRUN if self.network.platform else self._plain_network()
        sizes = f"--cfg=smpi/np:{self.ranks}", f"--cfg=contexts/stack-size:{stack // 1024}"
        return [*_OPTIONS, *model, *sizes, str(platform)]

    def _plain_network(self) -> tuple[str, ...]:
        is_resized = any(site.call.name in ("MPI_Type_create_resized", "MPI_Type_create_struct") for site in self.sites)
        names = [name for name in _COLLECTIVES if not (is_resized and name in _NOT_FOR_RESIZED)]
        return *_PLAIN_NETWORK, *(f"--cfg=smpi/{name}:{_COLLECTIVES[name]}" for name in names)

    def _explain(self, outcome: Outcome, found: Findings) -> None:
        """Raises what only a simulation can run into."""
        last = found.ranks[found.last_rank]
        if found.trouble == Trouble.TOO_FEW_HOSTS:
            raise InputError(
                f"--platform {self.network.platform} has {found.hosts} hosts, too few for {self.ranks} ranks at "
                f"{self.ranks_per_node} to a node. Add hosts, or raise --ranks-per-node."
            )
        if found.trouble == Trouble.NOT_SUPPORTED:
            site = self.sites[last.site]
            what = where(site) + (" with MPI_BOTTOM" if site.call.pattern != "unsupported" else "")
            raise InputError(f"The program calls {what}, which predict does not support. `profile --np` can run it.")
        if found.trouble == Trouble.COPIED_SECTION:
            raise InputError(
                f"{where(self.sites[last.site])} is given an array section with gaps, and flang passes a copy that "
                "does not last. Use a contiguous buffer, or a derived type."
            )
        if outcome.stopped_by:
            return
        if "Deadlock detected" in outcome.printed and found.calls_from_threads and outcome.report.threads > 1:
            raise ThreadsInCalls(
                "Several threads of a rank may be in MPI calls at once, which predict cannot simulate. With one at a "
                f"time, the ranks come to a stop:{self._positions(found)}\n`profile --np` can run the program."
            )
        if "Deadlock detected" in outcome.printed:
            raise Deadlock(f"The program deadlocks on {self.ranks} ranks:{self._positions(found)}")
        if not found.hosts and self.network.platform:
            raise InputError(f"SimGrid cannot use --platform {self.network.platform}:\n{outcome.printed.strip()}")
        if outcome.status and last.state == State.ENDED and self.sites[last.site].call.pattern == "abort":
            what = f"Rank {found.last_rank} called {where(self.sites[last.site])}, with status {outcome.status}."
            raise failure(what, outcome)
        if outcome.status and last.state == State.IN_CALL:
            raise failure(f"{where(self.sites[last.site])} failed on rank {found.last_rank}.", outcome)

    def _positions(self, found: Findings) -> str:
        ranks_at = defaultdict[str, list[int]](list)
        for number, rank in enumerate(found.ranks):
            ranks_at["ended" if rank.state == State.ENDED else f"waiting in {where(self.sites[rank.site])}"].append(
                number
            )
        lines = [f"\n    rank{'s' * bool(ranks[1:])} {spans(ranks)}: {place}" for place, ranks in ranks_at.items()]
        return "".join(lines[:_SHOWN_PLACES]) + "\n    and more" * bool(lines[_SHOWN_PLACES:])


def spans(numbers: Sequence[int]) -> str:
    """0, 1, 2, 5 is `0-2, 5`."""
    present = set(numbers)
    firsts, lasts = ([each for each in numbers if each + step not in present] for step in (-1, 1))
    return ", ".join(
        str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts, strict=True)
    )


class Replayer(Runner):
    """Runs one rank from its log, beside copies of itself that compete for the memory's bandwidth."""

    def __init__(self, simulator: Simulator, program: Program, log: bytes, copies: int) -> None:
        super().__init__(program.workshop, simulator.invocation, simulator.budget)
        self._simulator, self._copies, self.executed = simulator, copies, simulator.executed
        self._log = program.workshop.cache.draft() / "log"
        self._log.write_bytes(log)

    def run(self, doing: str, executable: Path, **options: Any) -> Outcome:
        options["environment"] = {**(options.get("environment") or {}), "LOOPCAST_MPI_LOG": str(self._log)}
        shared = {name: options[name] for name in ("environment", "inputs") if name in options}
        seconds = min(options.get("most", math.inf), self.left)
        with ThreadPoolExecutor(self._copies) as pool:
            for _ in range(self._copies - 1):
                pool.submit(run, executable, self.invocation, confined=True, seconds=seconds, **shared)
            outcome = super().run(doing, executable, **options)
        self._simulator.executed = self.executed
        return outcome
