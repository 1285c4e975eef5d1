"""Csmith's random programs stress what the project's own generator does not: unions, gotos, bit fields."""

import os
import subprocess

import pytest
from test_generated import assert_minicores_are_exact

from loopcast.execute.run import Invocation

SEEDS = range(*map(int, os.environ.get("LOOPCAST_TEST_CSMITH_SEEDS", "1:5").split(":")))
HEADERS = "/usr/include/csmith"
SMALL = ("--max-funcs", 3, "--max-block-depth", 3, "--max-expr-complexity", 3, "--max-array-len-per-dim", 5)


def terminating_program(project, seed):
    """Some of Csmith's programs never end, so each seed stands for the first in its own series that does."""
    for attempt in range(20):
        source = project.write("random.c", project.shell("csmith", "--seed", 20 * seed + attempt, *SMALL))
        project.shell("cc", "-w", f"-I{HEADERS}", source, "-o", "random")
        if subprocess.run(["timeout", "0.2", project.folder / "random"], capture_output=True).returncode == 0:
            return source
    raise AssertionError("no program of this series ends")


@pytest.mark.parametrize("seed", SEEDS)
def test_exact_counts_are_those_of_a_real_run(project, seed):
    with project.program(terminating_program(project, seed), cflags=(f"-I{HEADERS}",)) as program:
        assert_minicores_are_exact(program, Invocation(), seed)
