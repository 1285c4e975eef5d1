"""Real runs of an MPI program, under a launcher."""

from dataclasses import replace
from pathlib import Path

import msgspec

from loopcast.errors import InputError
from loopcast.execute.placement import Cluster
from loopcast.execute.run import Invocation
from loopcast.ir.model import Module
from loopcast.results.ranks import RankCounts
from loopcast.results.schema import Result
from loopcast.toolchain import mpi
from loopcast.transform.edit import declare
from loopcast.transform.route import route
from loopcast.workflows.check import compare
from loopcast.workflows.formula_check import FORMULAS
from loopcast.workflows.mpi import network
from loopcast.workflows.mpi.counted import WORDS, Described
from loopcast.workflows.mpi.predict import predict
from loopcast.workflows.mpi.programs import sites_of
from loopcast.workflows.mpi.rows import blank_rows
from loopcast.workflows.profile import profile
from loopcast.workflows.profile_variant import Extension
from loopcast.workflows.program import Program
from loopcast.workflows.question import Question
from loopcast.workflows.runner import Runner, require_success


def _instrument(program: Program, module: Module, first: int) -> tuple[int, Described]:
    sites = sites_of(program)
    route(module, sites, "real")
    declare(module, f"@loopcast_mpi_first = constant i64 {first}")
    module.link_with("mpi_real.c", flags=(f"-I{each}" for each in program.build.includes if (each / "mpi.h").exists()))
    return WORDS * len(sites), Described(mpi.installed(program.workshop, program.build).name, blank_rows(program))


def extensions(program: Program) -> list[Extension]:
    """The counters of each MPI call, if the program has any."""
    return [Extension("messages", _instrument)] * program.survey.uses_mpi


def launched(program: Program, invocation: Invocation, cluster: Cluster) -> Invocation:
    if not program.survey.uses_mpi:
        return invocation
    default = [] if cluster.launcher else mpi.installed(program.workshop, program.build).launcher
    return replace(invocation, started_by=cluster.command(default))


def native(program: Program) -> Path:
    """As its own compilers build it, with nothing of loopcast's, since a launcher passes on no channel."""
    return program.native(with_runtime=False)


def check(
    simulated: Program, program: Program, invocation: Invocation, question: Question, cluster: Cluster,
    against: Path | None,
) -> Result:  # fmt: skip
    """`program` is the same as `simulated`, but built for the real MPI. The network is the launcher's, as measured."""
    is_measured = question.time != "none" and not cluster.platform
    measured = network.measure(program.workshop, cluster, program.build.mpicc) if is_measured else None
    predicted = predict(simulated, invocation, question, cluster, measured)
    invocation = launched(program, invocation, cluster)
    any_status = any(each.id == "exit-status" for each in predicted.assumptions)
    real = profile(
        program, Runner(program.workshop, invocation, None), [FORMULAS, *extensions(program)], any_status=any_status
    )
    if real.ranks != predicted.ranks:
        raise InputError(
            f"`{' '.join(invocation.started_by)}` started no job of {predicted.ranks} ranks. Check that it belongs to "
            f"{real.mpi.library if real.mpi else 'this MPI'}, or name its own compiler with --mpicc."
        )
    runner = Runner(program.workshop, invocation, None)
    outcome = runner.run("Running the program", native(program))
    require_success(outcome, any_status=any_status)
    # Another MPI's header may leave other blocks behind, though never other loops.
    blocks = {(row.function, row.block): row for row in real.blocks}
    real.blocks = [
        blocks.get((row.function, row.block), msgspec.structs.replace(row, exact=False)) for row in predicted.blocks
    ]
    compare(predicted, real, outcome.seconds, runner, against, any_status=any_status)
    assert predicted.comparison
    predicted.comparison.wrong_exact_counts += _compare_ranks(predicted, real)
    return predicted


def _compare_ranks(predicted: Result, real: Result) -> int:
    """Gives each message its real figures. Returns how many of the exact ones, and of each rank's, are wrong."""
    assert predicted.mpi and real.mpi
    found = {(row.file, row.line, row.function, row.call): at for at, row in enumerate(real.messages)}
    places = [found.pop((row.file, row.line, row.function, row.call), None) for row in predicted.messages]
    is_all_exact = all(row.exact for row in predicted.blocks)
    wrong = len(found) * is_all_exact  # Calls that the prediction does not have.
    for row, at in zip(predicted.messages, places, strict=True):
        true = real.messages[at] if at is not None else msgspec.structs.replace(row, calls=0, bytes=0, seconds=0.0)
        row.measured_calls, row.measured_bytes, row.measured_seconds = true.calls, true.bytes, true.seconds
        wrong += row.exact and (row.calls, row.bytes) != (true.calls, true.bytes)

    def exact_counts(counts: RankCounts, order: list[int | None]) -> list[tuple[int, int]]:
        loops = [(counts.entries[at], counts.iterations[at]) for at, row in enumerate(predicted.loops) if row.exact]
        kept = [at for at, row in zip(order, predicted.messages, strict=True) if row.exact]
        return loops + [(0, 0) if at is None else (counts.calls[at], counts.bytes[at]) for at in kept]

    true_counts = {rank: exact_counts(each, places) for each in real.mpi.counts for rank in each.ranks}
    own_order: list[int | None] = [*range(len(places))]
    return wrong + sum(
        exact_counts(each, own_order) != true_counts[rank] for each in predicted.mpi.counts for rank in each.ranks
    )
