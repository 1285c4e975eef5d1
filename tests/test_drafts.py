"""A large minicore is first built without optimisation, and must count the same."""

import random
import time

import pytest
from conftest import loop_at

from loopcast.toolchain import llvm
from loopcast.toolchain.workshop import open_workshop
from loopcast.workflows import runner

SOURCE = """
    #include <stdio.h>
    #include <stdlib.h>
    static double a[1000];
    int main(int argc, char **argv) {
      for (long n = atol(argv[1]); n != 1; n = n % 2 ? 3 * n + 1 : n / 2)
        for (int i = 0; i < n % 1000; i++)
          for (int j = 0; j <= i; j++) a[j] += i;
      for (unsigned k = 1, steps = atoi(argv[2]); k & (steps - 1); k = 5 * k + 1) a[1]++;
      printf("%g\\n", a[0]);
    }
"""


@pytest.mark.parametrize(("steps", "seconds", "built"), [(16, 60, [True]), (1 << 25, 0.001, [True, False])])
def test_only_a_draft_that_does_not_end_is_optimised(project, monkeypatch, steps, seconds, built):
    drafts, emit = [], llvm.emit_minicore
    monkeypatch.setattr(llvm, "_SLOW_LINES", 0)
    monkeypatch.setattr(runner, "_DRAFT_SECONDS", seconds)
    monkeypatch.setattr(
        llvm, "emit_minicore", lambda *given, **more: drafts.append(more["is_draft"]) or emit(*given, **more)
    )
    result = project.compare(project.write(f"draft{seconds}.c", SOURCE), 27, steps)
    assert loop_at(result, 5).iterations == 111
    assert loop_at(result, 7).exact
    assert drafts[:2] == built


@pytest.mark.parametrize("seed", range(3))
def test_work_in_turn_begins_after_all_that_it_needs(tmp_path, seed):
    dice, ended = random.Random(seed), []
    needs = {item: dice.sample(range(item), min(item, dice.randrange(3))) for item in dice.sample(range(30), 30)}

    def work(item):
        assert set(needs[item]) <= set(ended)
        time.sleep(dice.random() / 500)
        ended.append(item)

    with open_workshop(tmp_path, 1 << 20, lambda doing: None) as workshop:
        workshop.each_in_turn(work, needs)
    assert sorted(ended) == list(range(30))
