"""Property tests over generated programs. LOOPCAST_TEST_SEEDS=FIRST:LAST runs others than the usual few."""

import os

import pytest
from generator import generate

from loopcast.analysis.slice import Depth
from loopcast.execute.run import Invocation
from loopcast.timing.estimates import estimated_edges
from loopcast.workflows import counting, variants
from loopcast.workflows.counts import Counts
from loopcast.workflows.profile import run_profile
from loopcast.workflows.runner import Runner

SEEDS = range(*map(int, os.environ.get("LOOPCAST_TEST_SEEDS", "0:16").split(":")))


def assert_minicores_are_exact(program, invocation, seed):
    """At the first depth of cutting and at one other, and without the real run that `predict` falls back on."""
    runner = Runner(program.workshop, invocation, 60)
    real, outcome = run_profile(program, runner)
    assert outcome.status == 0
    first, other = Depth.ARITHMETIC, Depth(1 + seed % (len(Depth) - 1))
    for depth in [first] + [other] * (variants.cut_branches(program, other) != variants.cut_branches(program, first)):
        counted = counting.run_minicore(runner, depth, variants.minicore(program, depth), {}, 10)
        if not counted.succeeded:
            assert counted.has_guessed
            continue
        mine = Counts(program.survey.catalogue, {}, estimated_edges(counted.load, counted.notes, {}), counted.origin)
        for block in set(program.survey.catalogue.blocks) - counted.in_doubt(counted.notes):
            assert mine.blocks[block] == real.blocks[block], (depth, block)


@pytest.mark.parametrize("seed", SEEDS)
def test_exact_counts_are_those_of_a_real_run(project, seed):
    source = project.write("generated.c", generate(seed))
    with project.program(source) as program:
        for size in ("0", "29"):
            assert_minicores_are_exact(program, Invocation((size,)), seed)


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_optimised_input_is_counted_exactly(project, seed):
    source = project.write("generated.c", generate(seed))
    project.shell(*project.request(source)[0].compiler("c"), "-O3", "-w", "-c", "-emit-llvm", source, "-o", "all.bc")
    with project.program(project.folder / "all.bc") as program:
        assert_minicores_are_exact(program, Invocation(("29",)), seed)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_profile_agrees_with_the_programs_own_tally(project, seed):
    source = project.write("generated.c", generate(seed))
    project.shell("cc", "-DTALLY", "-w", source, "-o", "tally")
    lines = [line.split()[1:] for line in project.shell("./tally", "21").splitlines() if line.startswith("loop ")]
    tally = {int(line): (int(entries), int(iterations)) for line, entries, iterations in lines}
    counted = {row.line: (row.entries, row.iterations) for row in project.profile(source, 21).loops if row.entries}
    # A loop that the compiler sees can never go round again is no loop in the IR.
    assert counted == {line: pair for line, pair in tally.items() if line in counted or pair[1] > pair[0]}


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_any_loop_can_be_made_to_sample(project, seed):
    with project.program(project.write("generated.c", generate(seed))) as program:
        outline = variants.minicore(program, Depth.ARITHMETIC).data[1]

        samplers = variants.Samplers(program, Depth.ARITHMETIC, [], [], strict=False)
        loops = [
            key for key, loop in outline.loops.items() if not loop.parent and samplers.skeleton_work(key) is not None
        ]
        runner = Runner(program.workshop, Invocation(("29",)), 60)
        sampler = samplers.build(loops, [])
        real = runner.run("", variants.plain(program))
        # With no marks to go by, every pass runs for real, and must compute what the plain program does.
        sampled = runner.run("", sampler.executable, inputs=[0] * (len(sampler.data.limits) + 4 * len(loops)))
        assert (sampled.status, sampled.printed) == (0, real.printed)
