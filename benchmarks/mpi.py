"""Holds predictions of MPI programs against real runs and against SimGrid, and prints Markdown tables.

Each line of LIST is a name and then what follows `loopcast predict`, as for compare.py, with its own --np.

counts   Each rank's counts, calls and bytes, against a real run's.
real     The time, against real runs under the launcher. There must be a core for each rank.
simgrid  The time and the cost, against smpirun running the whole program, with one rank to a node.
messages The time of the messages alone, against smpirun running the whole program with its computing left out.
cost     The time and the memory that the prediction itself takes, once everything is built.
"""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

from compare import programs

from loopcast import api, cli
from loopcast.api.options import grouped
from loopcast.api.session import open_program
from loopcast.api.settings import workshop_of
from loopcast.errors import LoopcastError
from loopcast.execute.placement import Cluster, platform_text
from loopcast.timing.steps import skipped
from loopcast.toolchain import link, mpi
from loopcast.toolchain.frontend import compile_units
from loopcast.workflows.mpi import network, real
from loopcast.workflows.mpi.answer import whole_time
from loopcast.workflows.mpi.clocks import run_clocks, survey
from loopcast.workflows.mpi.compute import Compute, per_counter
from loopcast.workflows.mpi.counting import census
from loopcast.workflows.mpi.predict import predict
from loopcast.workflows.mpi.runners import Simulator
from loopcast.workflows.question import Question
from loopcast.workflows.runner import Runner
from loopcast.workflows.settling import Settling

# SimGrid 3.32 leaves a rank's stopwatch running in these calls, and so charges it for what other ranks do meanwhile.
UNTIMED = [
    symbol
    for call in ("MPI_Cart_create", "MPI_Cart_sub", "MPI_Comm_dup", "MPI_Comm_create")
    for symbol in (call, f"{call.lower()}_")
]
SHIM = """
void smpi_exit(int), smpi_bench_begin(void), smpi_bench_end(void);
void __wrap_exit(int status) { smpi_exit(status); } /* Or the first Fortran rank to end would end them all. */
#define UNTIMED(name) int __real_##name(); int __wrap_##name(long a, long b, long c, long d, long e, long f, long g) \\
  { smpi_bench_end(); int error = __real_##name(a, b, c, d, e, f, g); smpi_bench_begin(); return error; }
""" + "".join(f"UNTIMED({symbol})\n" for symbol in UNTIMED)


class Case:
    def __init__(self, words: list[str]) -> None:
        options = grouped(api.predict, cli.loopcast.commands["predict"].make_context("predict", list(words)).params)
        self.words, self.settings = words, options["settings"]
        self.build, self.invocation = options["build"], options["invocation"]
        self.ranks, self.asked = options["ranks"], {name: options[name] for name in ("assume", "budget")}

    def open(self, *, simulated: bool):
        return open_program(self.build, self.invocation, self.settings, ranks=self.ranks, simulated=simulated)


def counts(case: Case, runs: int) -> dict[str, object]:
    result = api.check(case.build, case.invocation, ranks=case.ranks, time="none", settings=case.settings, **case.asked)
    loops, messages = [row for row in result.loops if row.entries or row.measured_entries], result.messages
    return {
        "Loops run": len(loops),
        "Equal": sum((row.entries, row.iterations) == (row.measured_entries, row.measured_iterations) for row in loops),
        "Called exact": sum(row.exact for row in loops),
        "MPI calls": len(messages),
        "Equal calls": sum((row.calls, row.bytes) == (row.measured_calls, row.measured_bytes) for row in messages),
        "Wrong, on any rank": result.comparison.wrong_exact_counts,
    }


def against_real(case: Case, runs: int) -> dict[str, object]:
    cluster, predicted, natives = Cluster(case.ranks), [], []
    with case.open(simulated=True) as simulated, case.open(simulated=False) as program:
        measured = network.measure(program.workshop, cluster, case.build.mpicc)
        runner = Runner(program.workshop, real.launched(program, case.invocation, cluster), None)
        for _ in range(runs):
            predicted.append(predict(simulated, case.invocation, Question(**case.asked), cluster, measured))
            natives.append(runner.run("", real.native(program)).seconds)
    seconds = median(timed(each) for each in predicted)
    return {
        "Real (s)": f"{median(natives):.2f}",
        "Spread of real runs": f"{(max(natives) - min(natives)) / median(natives):.0%}",
        "Predicted (s)": f"{seconds:.2f}",
        "Error": seconds / median(natives) - 1,
    }


def timed(result: api.Result) -> float:
    if result.seconds is None:
        raise LoopcastError(result.reason)
    return result.seconds


def whole_library(case: Case, folder: Path) -> Path:
    """The program as it is, compiled by the same compilers."""
    with case.open(simulated=True) as program:
        needs = program.survey.needs
    (folder / "shim.c").write_text(SHIM)
    with workshop_of(case.settings) as workshop:
        build = mpi.for_simulation(workshop, case.build, asked=True)
        build = replace(build, cflags=(*build.cflags, "-fPIC"), fflags=(*build.fflags, "-fPIC"))
        objects = [*compile_units(workshop, build, native=True).values()]
        objects += [path for each in build.includes for path in each.glob("short.o")]  # mpi_f08's calls without ierror.
        objects.append(link.compile_runtime(workshop, folder / "shim.c", ["-fPIC"]))
        wrapping = [f"-Wl,--wrap={symbol}" for symbol in ("exit", *UNTIMED)]
        build = replace(build, linking=(*build.linking, "-shared", *wrapping, "-Wl,--no-as-needed", "-lsimgrid"))
        link.link(workshop, build, objects, needs, folder / "whole")
    return folder / "whole"


def write_platform(case: Case, folder: Path) -> Path:
    (folder / "platform.xml").write_text(platform_text(Cluster(case.ranks).network(), case.ranks))
    return folder / "platform.xml"


def smpirun(case: Case, platform: Path, library: Path, *options: str) -> tuple[float, float, float]:
    """The simulated time, the mean rank's computing, and the time that it all took."""
    # At the platform's own speed, a second of computing here is a second there.
    command = ["smpirun", "-np", str(case.ranks), "-platform", platform, "--cfg=smpi/host-speed:1Gf", *options]
    command += ["--cfg=smpi/display-timing:yes", "--cfg=surf/precision:1e-9", library, *case.invocation.arguments]
    start = time.monotonic()
    done = subprocess.run(command, cwd=platform.parent, capture_output=True, text=True)
    spent = time.monotonic() - start
    if not (found := re.search(r"Simulated time: (\S+) seconds.*?(\S+) seconds were actual", done.stderr, re.S)):
        raise LoopcastError(done.stderr[-600:])
    if float(found[2]) > spent:
        raise LoopcastError(f"SimGrid counted {found[2]} s of computing in a run of {spent:.1f} s.")
    return float(found[1]), float(found[2]) / case.ranks, spent


def against_simgrid(case: Case, runs: int) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as name:
        platform, library = write_platform(case, Path(name)), whole_library(case, Path(name))
        options = {"ranks": case.ranks, "platform": platform, "settings": case.settings, **case.asked}
        predicted, wholes = [], []
        for _ in range(runs):
            wholes.append(smpirun(case, platform, library))
            predicted.append(api.predict(case.build, case.invocation, **options))
    simulated, computing, spent = (sorted(column) for column in zip(*wholes, strict=True))
    seconds, executed = median(map(timed, predicted)), median(each.executed_seconds for each in predicted)
    return {
        "MB a rank": f"{predicted[0].mpi.peak_bytes.mean / 1e6:.3g}",
        "SimGrid (s)": f"{median(simulated):.3g}",
        "Spread": f"{(simulated[-1] - simulated[0]) / median(simulated):.0%}",
        "Error": seconds / median(simulated) - 1,
        "In compute": f"{median(each.mpi.compute_seconds.mean for each in predicted) / median(computing) - 1:+.1%}",
        "SimGrid ran for (s)": f"{median(spent):.1f}",
        "Cost": f"{executed / median(spent):.1%}",
    }


def messages_alone(case: Case, runs: int) -> dict[str, object]:
    """With computing free on both sides, nothing is timed, so one run tells all."""
    with tempfile.TemporaryDirectory() as name, case.open(simulated=True) as program:
        platform, question = write_platform(case, Path(name)), Question(**case.asked)
        whole = smpirun(case, platform, whole_library(case, Path(name)), "--cfg=smpi/simulate-computation:no")[0]
        network = Cluster(case.ranks, platform=platform).network()
        simulator = Simulator(program, case.invocation, question.budget, case.ranks, 1, network)
        run = census(program, simulator, Settling(program, simulator, question), lambda _: None, timed=False).reduced
        steps = survey(simulator, run.counted, run.traffic, [])
        clocks = run_clocks(simulator, run.counted, replace(steps.job, costs=[per_counter(run.counted, {})]))
    return {
        "Steps": steps.steps,
        "Simulated": steps.steps - skipped(clocks.plan),
        "SimGrid (s)": f"{whole:.4g}",
        "Error": whole_time(clocks, Compute(), 0.0)[0] / whole - 1,
    }


def cost(case: Case, runs: int) -> dict[str, object]:
    spent = []
    for _ in range(1 + runs):
        start = time.monotonic()
        subprocess.run([sys.executable, "-m", "loopcast", "predict", *case.words], check=True, capture_output=True)
        spent.append(time.monotonic() - start)
    return {
        "First time (s)": f"{spent[0]:.1f}",
        "Again (s)": f"{median(spent[1:]):.1f}",
        "Largest process so far (MB)": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024,
    }


def main() -> None:
    kinds = {
        "counts": counts, "real": against_real, "simgrid": against_simgrid, "messages": messages_alone, "cost": cost,
    }  # fmt: skip
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("list", type=Path, metavar="LIST")
    parser.add_argument("--runs", type=int, default=3, help="predictions, and real runs between them")
    options, errors, has_titles = parser.parse_args(), [], False
    for name, words in programs(options.list):
        case = Case(words)
        try:
            row = {"Program": name, "Ranks": case.ranks, **kinds[options.kind](case, options.runs)}
        except LoopcastError as error:
            print(f"{name} failed: {error}", file=sys.stderr, flush=True)
            continue
        if "Error" in row:
            errors.append(abs(row["Error"]))
            row["Error"] = f"{row['Error']:+.1%}"
        if not has_titles:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
            has_titles = True
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)
    if errors:
        print(f"\nMean error {fmean(errors):.1%}, worst {max(errors):.1%}.")


if __name__ == "__main__":
    main()
