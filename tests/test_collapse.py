"""Nests whose iterations differ by a rule are counted at once, however large they are."""

from math import comb

import pytest
from conftest import loop_at
from nest_generator import generate_nests
from test_generated import SEEDS, assert_minicores_are_exact
from test_shapes import FIELD, c_program

from loopcast.execute.run import Invocation

CALLEES = """
void sweep(long from, long to) {
  for (long k = from; k < to; k++) field[k & 511] += 1; //
}
void sweep_by_address(const long *to) { sweep(0, *to); }
"""
WORK = "field[0] += 1; //"
# Each with its iterations, and a size at which no walk through even its outer loop would end in time.
NESTS = {
    "triangle": (f"for (long i = 0; i < n; i++)\nfor (long j = 0; j <= i; j++) {WORK}", lambda n: comb(n + 1, 2), 6 * 10**9),
    "tetrahedron": (
        f"for (int i = 0; i < n; i++) for (int j = i + 1; j < n; j++)\nfor (int k = j + 1; k < n; k++) {WORK}",
        lambda n: comb(n, 3), 4 * 10**6,
    ),
    "strided triangle": (
        f"for (long i = 0; i < n; i++)\nfor (long j = 0; j < i; j += 2) {WORK}", lambda n: n * n // 4, 8 * 10**9,
    ),
    "band": (
        f"for (long i = 0; i < n; i++)\nfor (long j = i < 9 ? 0 : i - 9; j <= i + 9 && j < n; j++) {WORK}",
        lambda n: 19 * n - 90, 10**15,
    ),
    "red and black": (
        f"for (long i = 0; i < n; i++)\nfor (long j = i % 2; j < n; j += 2) {WORK}", lambda n: (n * n + 1) // 2, 5 * 10**9 + 1,
    ),
    "every third": (
        f"for (long i = 0; i < n; i++) if (i % 3 == 1)\nfor (int j = 0; j < 2; j++) {WORK}", lambda n: (n + 1) // 3 * 2, 10**17,
    ),
    "tiled triangle": (
        "for (long a = 0; a < n; a += 64) for (long b = 0; b <= a; b += 64) for (long i = a; i < a + 64 && i < n; i++)\n"
        f"for (long j = b; j < b + 64 && j <= i; j++) {WORK}", lambda n: comb(n + 1, 2), 6 * 10**9 + 7,
    ),
    "across a call": ("for (long i = 0; i < n; i++) sweep(i, n);", lambda n: comb(n + 1, 2), 6 * 10**9),
    "through an address": (
        "for (long i = 0; i < n; i++) { long rest = n - i - 1; sweep_by_address(&rest); }", lambda n: comb(n, 2), 6 * 10**9,
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", NESTS)
def test_counted_at_once(project, name):
    body, iterations, huge = NESTS[name]
    source, line = c_program(project, body, FIELD + ("" if WORK in body else CALLEES))
    assert loop_at(project.compare(source, 201), line).iterations == iterations(201)
    row = loop_at(project.predict(source, huge, budget=4), line)
    assert (row.iterations, row.exact) == (iterations(huge), True)


@pytest.mark.parametrize("size", [7 * 10**9, 2**33, 2**62])
def test_a_sum_past_64_bits_is_refused(project, size):
    done = project.command("predict", c_program(project, NESTS["triangle"][0], FIELD)[0], "--time", "none", "--", size)
    assert done.returncode == 1 and "2**64" in done.stderr


def test_fortran_elimination_through_subroutines(project):
    source = project.write("eliminate.f90", """
        subroutine axpy(n, a, x, y)
          real(8) :: a, x(n), y(n)
          do i = 1, n
            y(i) = y(i) + a * x(i)
          end do
        end
        program eliminate
          real(8), allocatable :: a(:, :)
          character(20) :: word
          call get_command_argument(1, word)
          read (word, *) n
          allocate (a(n, n))
          a = 1
          do k = 1, n - 1
            do j = k + 1, n
              call axpy(n - k, a(k, j), a(k + 1, k), a(k + 1, j))
            end do
          end do
        end
        """)  # fmt: skip
    project.compare(source, 90)
    n = 10**6
    result = project.predict(source, n, budget=4)
    assert (loop_at(result, 3).iterations, loop_at(result, 3).exact) == ((n - 1) * n * (2 * n - 1) // 6, True)
    assert result.peak_bytes == pytest.approx(8 * n * n, rel=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_nests_are_counted_as_a_real_run_counts_them(project, seed):
    source = project.write("nests.c", generate_nests(seed))
    if seed % 4 == 3:
        project.shell(
            *project.request(source)[0].compiler("c"), "-O1", "-w", "-c", "-emit-llvm", source, "-o", "all.bc"
        )
    with project.program(project.folder / "all.bc" if seed % 4 == 3 else source) as program:
        for size in ("9", "70", "131"):
            assert_minicores_are_exact(program, Invocation((size,)), seed)


def test_counts_that_overflow_only_on_a_guessed_path_are_no_reason_to_refuse(project):
    body = """relax(50); //
    if (field[9] < 0) for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) field[0] += 1;"""
    source, line = c_program(project, body, FIELD)
    assert {row.iterations for row in project.compare(source, 2**40).loops if row.line == line + 1} == {0}


def test_probing_that_pauses_in_mid_pass_leaves_no_slope_behind(project):
    body = """for (int i = 0; i < n; i++) {
      if (i == 100) {
        for (long j = i; j < 300000; j++) if (j * 400009 % 1000003 < 500000) for (int k = 0; k < 2; k++) field[0] += k;
        since = i;
      }
      if (i < 200) for (int j = 0; j < i; j++) field[1] += 1;
      if (i - since < 6000000)
        for (int k = 0; k < 2; k++) field[2] += k; //
    }"""
    source, line = c_program(project, body, FIELD + "int since;")
    assert loop_at(project.compare(source, 8_000_000), line).entries == 6_000_100
