"""The slice keeps what control needs and drops the numbers beside it, in programs written as people write them."""

from dataclasses import replace

import pytest

from loopcast.analysis import exactness
from loopcast.analysis.slice import Depth
from loopcast.ir.model import CALLS, Instruction
from loopcast.ir.types import is_real

ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "fneg")


def slice_of(project, files, build=None, **words):
    with project.program(files, **build or {}) as program:
        program.context = replace(program.context, **{key: frozenset(text.split()) for key, text in words.items()})
        return program.slice(Depth.ARITHMETIC)


def kept(piece):
    return [each for each in piece.kept if isinstance(each, Instruction)]


def kept_calls(piece):
    return {each.args[0][1:] for each in kept(piece) if each.op in CALLS}


def arithmetic_in(piece):
    """The functions in which the slice computes with real numbers."""
    return {
        each.function.symbol
        for each in kept(piece)
        if each.op in ARITHMETIC or (is_real(each.type) and each.args[0].startswith("@llvm.fmuladd"))
    }


def doubts_on_loops(piece, symbol):
    doubts = exactness.find_doubts(piece)
    masks = exactness.taint(piece, doubts)
    loops = [loop for loop in piece.graph.calls.inductions if loop.header.function.symbol == symbol]
    assert loops
    return {doubt.kind for loop in loops for bit, doubt in enumerate(doubts) if masks[loop.body] >> bit & 1}


CONTROLLED = """
    #include <stdio.h>
    #include <stdlib.h>
    void plot(double *), tune(int *), visit(void (*)(int)), give_up(void) __attribute__((noreturn));
    int ask(void), MPI_Barrier(int), MPI_Win_fence(int, int);
    double u[1000], v[1000];
    void relax(int n) { for (int i = 1; i < n; i++) u[i] = u[i - 1] * 0.5; }
    void damp(int n) { for (int i = 1; i < n; i++) v[i] = v[i] * 0.5; }
    void tuned(int n) { for (int i = 0; i < n; i++) putchar('.'); }
    void asked(int n) { for (int i = 0; i < n; i++) putchar('.'); }
    void visited(int n) { for (int i = 0; i < n; i++) putchar('.'); }
    int main(int argc, char **argv) {
      int n = atoi(argv[1]), m = 3;
      for (int t = 0; t < n; t++) { relax(n); relax(n / 2); damp(n); plot(u); }
      tune(&m); tuned(m); asked(ask()); visit(visited);
      printf("%g", v[5]);
      MPI_Barrier(0); MPI_Win_fence(0, 0);
      if (argc > 2) give_up();
      exit(0);
    }
"""
LET_GO = "plot tune ask visit give_up printf exit MPI_Barrier MPI_Win_fence"


def test_released_calls_go_and_leave_doubts(project):
    source = project.write("a.c", CONTROLLED)
    assert arithmetic_in(slice_of(project, source)) == {"relax"}
    piece = slice_of(project, source, released_calls=LET_GO)
    assert not arithmetic_in(piece)
    assert kept_calls(piece) & set(LET_GO.split()) == {"ask", "give_up", "exit", "MPI_Barrier", "MPI_Win_fence"}
    assert not doubts_on_loops(piece, "relax")
    assert doubts_on_loops(piece, "tuned") == {"released"}
    assert "released" in doubts_on_loops(piece, "asked")
    assert "outside" in doubts_on_loops(piece, "visited")


@pytest.mark.parametrize(("words", "computing"), [({"whole": "relax"}, "relax"), ({"kept_calls": "printf"}, "damp")])
def test_the_user_keeps_more(project, words, computing):
    piece = slice_of(project, project.write("a.c", CONTROLLED), released_calls=LET_GO, **words)
    assert arithmetic_in(piece) == {computing}
