"""Formulas, evaluated, against what real runs count."""

import os
import random
import re

import pytest
from conftest import EXAMPLES, assumed, loop_at
from counted_loops import generate

from loopcast import api
from loopcast.api.session import open_program
from loopcast.workflows.formula_check import FORMULAS
from loopcast.workflows.profile import profile
from loopcast.workflows.runner import Runner

FIRST, LAST = map(int, os.environ.get("LOOPCAST_TEST_FORMULA_SEEDS", "0:8").split(":"))


def loops(project, files, *, blocks=False, **build):
    return api.loops(project.request(files, **build)[0], blocks=blocks, settings=project.settings)


def run_with_formulas(project, path, *arguments, **build):
    """As `check` counts, with each trip count evaluated at every entry."""
    build, invocation = project.request(path, arguments, **build)
    with open_program(build, invocation, project.settings) as program:
        return profile(program, Runner(program.workshop, invocation, None), [FORMULAS])


def evaluate(formula, values):
    return eval(formula, {"__builtins__": {"min": min, "max": max}}, values)


def hold_against_run(result, real, values):
    """Totals, and trip counts that are the same at every entry. Returns how many totals there were."""
    for row, true in zip(result.loops, real.loops, strict=True):
        if true.formula_iterations is not None:
            excess = true.formula_iterations - true.iterations
            assert excess >= 0 if row.trip_kind == "upper_bound" else excess == 0, (row, values, true)
        if row.total is not None:
            assert set(re.findall(r"[a-z_.]\w*", row.total)) <= {*values, "min", "max"}
            assert evaluate(row.total, values) == true.iterations, (row, values, true.iterations)
        trips = row.resolved or (row.trip_count if row.trip_kind == "constant" else None)
        if trips and true.entries and not re.search(r"[\[(]?int|\[", trips) and set(re.findall(r"[a-z_]\w*", trips)) <= {*values, "min", "max", "bit_length"}:  # fmt: skip
            stated = evaluate(trips, values) * true.entries
            assert stated >= true.iterations if row.trip_kind == "upper_bound" else stated == true.iterations, (
                row,
                values,
            )
    return sum(row.total is not None for row in result.loops)


def from_arguments(result, arguments):
    found = {each.name: re.search(r"argv\[(\d)\]", each.source) for each in result.inputs}
    return {name: arguments[int(index[1]) - 1] for name, index in found.items() if index} | {"argc": len(arguments) + 1}


def check(project, path, *runs, **build):
    result = loops(project, path, **build)
    for arguments in runs:
        real = run_with_formulas(project, path, *arguments, **build)
        hold_against_run(result, real, from_arguments(result, arguments))
    return result


@pytest.mark.parametrize("seed", range(FIRST, LAST))
def test_generated_loops(project, seed):
    chance = random.Random(seed)
    runs = [[chance.randint(-4, 13) for _ in range(3)] for _ in range(8)]
    result = check(project, project.write("generated.c", generate(seed)), [0, 0, 0], *runs)
    assert all(row.reason for row in result.loops if row.trip_kind in ("unknown", "upper_bound"))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + (LAST - FIRST) // 4))
def test_generated_loops_once_optimised(project, seed):
    source = project.write("generated.c", generate(seed))
    project.shell(*api.Build(()).compiler("c"), "-O2", "-g", "-c", "-emit-llvm", source, "-o", "optimised.bc")
    result = check(project, project.folder / "optimised.bc", [0, 0, 0], [9, -2, 5], [-3, 13, 11], [12, 12, 1])
    assert "optimised-input" in assumed(result)


KERNELS = """
    #include <stdlib.h>
    #define MIN(a, b) ((a) < (b) ? (a) : (b))
    typedef struct { double *u; int nx; int dims[3]; } field;
    volatile double s;
    void kernels(field *f, int n, int b) {
      for (int i = 0; i < n; i++)
        for (int j = i + 1; j < n; j++)
          for (int k = 0; k <= i; k++) s += 1;
      for (int ii = 0; ii < n; ii += b)
        for (int i = ii; i < MIN(ii + b, n); i++) s += 1;
      for (int i = 1; i < f->nx - 1; i++)
        for (int j = 1 + i % 2; j < n; j += 2) f->u[0] += 1;
      for (int d = 0; d < 3; d++)
        for (int i = f->dims[d]; i > 0; i--) s += 1;
      for (int m = 1; m < n; m <<= 1) s += 1;
      for (int m = n; m > 0; m /= 10) s += 1;
      for (unsigned char c = 250; c != 4; c++) s += 1;
      for (int i = 2147483000; i > n + 100; i -= 1000000000) s += 1;
      for (int step = 1; step <= n; step++)
        if (step % 25 == 0)
          for (double *p = f->u; p != f->u + 3; p++) *p += 1;
      int t = 0;
      again: s += 1; if (++t < n) goto again;
    }
    int main(int argc, char **argv) {
      field *f = malloc(sizeof *f);
      int n = atoi(argv[1]), b = atoi(argv[2]);
      f->nx = atoi(argv[3]), f->u = calloc(3, 8);
      f->dims[0] = n, f->dims[1] = 2 * n, f->dims[2] = 4;
      kernels(f, n, b);
    }
"""


def test_kernels_have_totals_in_their_inputs(project):
    runs = [0, 0, 0], [-5, -1, 9], [1, 4, 3], [7, 100, 2], [64, 8, 10], [101, 7, 13]
    result = check(project, project.write("kernels.c", KERNELS), *runs)
    assert all(row.total for row in result.loops)
    assert {each.name: each.source.split()[0] for each in result.inputs} == {
        "n": "atoi(argv[1])", "b": "atoi(argv[2])", "nx": "atoi(argv[3])",
    }  # fmt: skip
    stencil = loop_at(result, 11)
    assert (stencil.variable, stencil.start, stencil.step, stencil.test) == ("i", "1", "1", "i < f->nx - 1")
    assert (stencil.trip_count, stencil.resolved) == ("max(f->nx - 2, 0)", "max(nx - 2, 0)")
    assert loop_at(result, 10).total == "max(n, 0)"
    assert loop_at(result, 14).trip_count == "max(f->dims[d], 0)"
    assert (loop_at(result, 17).trip_kind, loop_at(result, 17).trip_count) == ("constant", "10")
    assert result.leading["operations"].terms == "(n**2 + 3*nx)*n/6"
    assert (stencil.entries, stencil.iterations, result.kind, result.blocks) == (None, None, "loops", [])


def test_what_has_no_count_says_why(project):
    source = project.write("hard.c", """
        #include <stdlib.h>
        volatile double s;
        int limit;
        void shrink(void) { if (s > 3) limit /= 2; }
        void stop(void) { if (s > 1e9) exit(0); }
        int depth(int n) { for (int i = 0; i < n; i++) s += 1; return n ? depth(n - 1) : 0; }
        int compare(const void *a, const void *b) { for (int i = 0; i < 3; i++) s += 1; return 0; }
        int main(int argc, char **argv) {
          int n = limit = atoi(argv[1]), step = atoi(argv[2]), pair[2] = {0};
          depth(n), qsort(pair, 2, sizeof *pair, compare);
          for (int i = 0; i < n; i++) if (s > 30) break;
          for (int i = 0; i < limit; i++) shrink();
          for (char *p = argv[0]; *p; p++) s += 1;
          for (unsigned i = 0; i < (unsigned)n; i += step) if (i > 1000u * s) break;
          for (int i = 0; i < n; i += step) if (s++ > 500) break;
          for (int i = 0; i < n; i++) stop();
          for (int i = 0; i < n; i++) s += 1;
        }
    """)  # fmt: skip
    result = check(project, source, [9, 1], [20, 3])
    kinds = [loop_at(result, line).trip_kind for line in range(11, 18)]
    assert kinds == ["upper_bound", "unknown", "unknown", "unknown", "unknown", "upper_bound", "symbolic"]
    assert "real numbers" in loop_at(result, 11).reason
    assert "limit, which hard.c:12 may change" in loop_at(result, 12).reason
    assert "call at hard.c:16" in loop_at(result, 16).reason
    assert [row.total for row in result.loops] == [None] * 9


def test_fortran_names_descriptors_and_reads(project):
    source = project.write("grid.f90", """
        module m
          type box
            integer :: tag, nx
          end type
          type(box) :: g
          integer :: nx_block
          real, allocatable :: u(:, :)
        contains
          subroutine sweep(a, n, stride)
            real :: a(:, :)
            integer :: n, stride, i, j, pad, points(3)
            common /sizes/ pad, points
            do i = 2, n, stride
              a(1, 1) = i
            end do
            do j = size(a, 2), 1, -1
              do i = j, points(2) + g%nx
                call touch(a, i)
              end do
            end do
          end subroutine
          subroutine touch(a, i)
            real :: a(:, :)
            integer :: i
            a(1, 1) = a(1, 1) + i
          end subroutine
        end module
        program p
          use m
          integer :: n, stride, step, pad, points(3)
          common /sizes/ pad, points
          read (*, *) n, nx_block, stride
          g%nx = n - 1
          points = 2
          allocate(u(4, max(nx_block, 1)))
          u = 0
          do step = 1, n
            u = u + 1
            call sweep(u, nx_block, stride)
          end do
        end program
    """)  # fmt: skip
    result = loops(project, source)
    assert all(row.total for row in result.loops)
    assert loop_at(result, 13).trip_count == "max((n + stride - 2)//stride, 0)"
    assert (loop_at(result, 16).trip_count, loop_at(result, 16).test) == ("size(a, 2)", "j >= 1")
    assert loop_at(result, 17).trip_count == "max(g%nx + points(2) - j + 1, 0)"
    for n, nx_block, stride in (5, 9, 2), (3, -4, -3), (0, 6, 1), (4, 0, 7):
        real = run_with_formulas(project, source, stdin=project.write("input", f"{n} {nx_block} {stride}"))
        assert all(row.formula_iterations is not None for row in real.loops)
        hold_against_run(result, real, {"n": n, "nx_block": nx_block, "stride": stride})


def test_cxx_containers_and_members(project):
    source = project.write("mesh.cpp", """
        #include <string>
        #include <vector>
        struct Mesh {
          int cells;
          std::vector<double> v;
          int &size() { return cells; }
          void relax();
        };
        void Mesh::relax() {
          for (int i = 0; i < size(); i++) v[i] = 1;
          for (size_t i = 0; i < v.size(); i++) v[i] = 2;
          for (auto &x : v) x = 3;
        }
        int main(int, char **argv) {
          int n = std::stoi(argv[1]);
          Mesh mesh{n, std::vector<double>(n)};
          mesh.relax();
        }
    """)  # fmt: skip
    result = loops(project, source)
    assert [loop_at(result, line, "mesh.cpp").trip_count for line in (10, 11, 12)] == ["max(cells, 0)", "v.size()", "v.size()"]  # fmt: skip
    assert [(each.name, each.source) for each in result.inputs] == [("n", "stoi at mesh.cpp:15")]
    assert all(loop_at(result, line, "mesh.cpp").total for line in (10, 11, 12))
    for n in 0, 1, 17:
        assert hold_against_run(result, run_with_formulas(project, source, n), {"n": n})


def test_calls_and_real_arithmetic_that_stay_the_same(project):
    source = project.write("steady.c", """
        #include <math.h>
        #include <stdlib.h>
        #include <string.h>
        volatile double s;
        char word[] = "shrinking";
        int main(int argc, char **argv) {
          int n = atoi(argv[1]);
          for (int t = 0; t < atoi(argv[2]); t++)
            for (int i = 0; i < (int)sqrt(n); i++)
              for (int j = 0; j < (n ^ 5); j++) s += 1;
          for (size_t i = 0; i < strlen(word); i++) s += 1;
          for (size_t i = 0; i < strlen(word); i++) word[8 - i] = 0;
          for (int t = 0; t < n; t++)
            for (int i = 0; i < (int)(t > 3 ? 2.5 : 7.5); i++) s += 1;
          for (int i = 0; i < rand() % 9; i++) s += 1;
        }
    """)  # fmt: skip
    result = api.check(*project.request(source, [17, 3], libraries=("m",)), settings=project.settings)
    assert [row.total is not None for row in result.loops] == [True] * 4 + [False, True, False, False]
    assert [row.formula_holds for row in result.loops] == [True] * 4 + [None, True, True, None]
    assert loop_at(result, 8).trip_count == "max(atoi(argv[2]), 0)"
    values = {each.name: each.value for each in result.inputs}
    assert evaluate(loop_at(result, 10).total, values) == 3 * 4 * 20


def test_vectors_that_are_replaced_or_swapped_and_lists_of_objects(project):
    source = project.write("fields.cpp", """
        #include <cstdlib>
        #include <memory>
        #include <vector>
        using Field = std::vector<double>;
        volatile double s;
        struct Rule { virtual ~Rule() = default; virtual void apply(int n) = 0; };
        struct Line : Rule { void apply(int n) override { for (int i = 0; i < n; i++) s = 1; } };
        struct Half : Rule { void apply(int n) override { for (int i = 0; i < n; i += 2) s = 2; } };
        static Field next(const Field &u) { Field v(u.size()); s = v.size(); return v; }
        int main(int, char **argv) {
          int n = std::atoi(argv[1]), steps = std::atoi(argv[2]), a = n, b = n, c = 3;
          Field u(n), old(n), odd(n + 1), even(n);
          std::vector<std::unique_ptr<Rule>> rules;
          rules.push_back(std::make_unique<Line>());
          rules.push_back(std::make_unique<Half>());
          rules.push_back(std::make_unique<Line>());
          for (int t = 0; t < steps; t++) {
            for (size_t i = 0; i < u.size(); i++) s = 3;
            for (int i = 0; i < a; i++) s = 4;
            for (size_t i = 0; i < odd.size(); i++) s = 5;
            for (int i = 0; i < c; i++) s = 6;
            for (auto &rule : rules) rule->apply(n);
            old = next(u), u.swap(old), odd.swap(even), std::swap(a, b), c += a;
          }
        }
    """)  # fmt: skip
    result = check(project, source, [0, 3], [1, 0], [9, 4])
    totals = [loop_at(result, line, "fields.cpp").total for line in (7, 18, 19, 20, 22)]
    assert totals == [
        "2*max(n, 0)*max(steps, 0)",
        "max(steps, 0)*n",
        "max(n, 0)*max(steps, 0)",
        None,
        "3*max(steps, 0)",
    ]
    assert loop_at(result, 8, "fields.cpp").total


def test_totals_under_mpi_are_of_all_ranks(project):
    source = project.write("blocks.c", """
        int MPI_Comm_size(int, int *), MPI_Comm_rank(int, int *), atoi(const char *);
        int MPI_Scatter(void *, int, int, void *, int, int, int, int);
        volatile double s;
        int main(int argc, char **argv) {
          int rank, size, mine, all[64], n = atoi(argv[1]);
          MPI_Comm_rank(0, &rank), MPI_Comm_size(0, &size);
          for (int i = 0; i < n / size + (rank < n % size); i++) s += 1;
          for (int i = rank; i < n; i++) s += 1;
          if (rank == 0)
            for (int i = 1; i < size; i++) s += 1;
          MPI_Scatter(all, 1, 0, &mine, 1, 0, 0, 0);
          for (int i = 0; i < mine; i++) s += 1;
        }
    """)  # fmt: skip
    share, rest, root, scattered = loops(project, source).loops
    for n, size in (10, 4), (3, 7), (0, 1), (-5, 2):
        totals = [evaluate(row.total, {"n": n, "size": size}) for row in (share, rest, root)]
        assert totals == [max(n, 0), sum(max(n - rank, 0) for rank in range(size)), size - 1]
    assert (rest.rank_total, scattered.rank_total, scattered.total) == ("max(n - rank, 0)", "max(mine, 0)", None)


def test_the_number_of_ranks_is_an_input_even_if_not_every_run_asks(project):
    source = project.write("asks.c", """
        int MPI_Comm_size(int, int *);
        volatile double s;
        int main(int argc, char **argv) {
          for (int i = 0; i < 7; i++) s += 1;
          if (argc < 2) return 0;
          int size;
          MPI_Comm_size(0, &size);
          for (int i = 0; i < size; i++) s += 1;
        }
    """)  # fmt: skip
    result = loops(project, source)
    assert [evaluate(row.total, {"ranks": 3, "argc": 2}) for row in result.loops] == [21, 9]
    assert {each.name: each.source for each in result.inputs}["ranks"] == "the number of MPI ranks"


def test_small_structs_that_live_in_registers(project):
    source = project.write("sizes.c", """
        #include <stdlib.h>
        struct size { int nx, ny, nz; };
        volatile double s;
        __attribute__((noinline)) struct size cube(int n) { return (struct size){n, n + 1, 2}; }
        __attribute__((noinline)) void sweep(struct size z) { for (int j = 0; j < z.ny; j++) s += 1; }
        __attribute__((noinline)) void twice(int *a, int *b) { *a = 4, *b = 9; for (int i = 0; i < *a; i++) s += 1; }
        int main(int argc, char **argv) {
          int n = atoi(argv[1]), a, b;
          struct size z = cube(n);
          for (int i = 0; i < z.nx; i++) sweep(z);
          twice(&a, &a), twice(&a, &b);
        }
    """)  # fmt: skip
    result = check(project, source, [0], [-3], [6])
    found = [(loop_at(result, line).trip_count, loop_at(result, line).resolved) for line in (5, 6, 10)]
    assert found == [("max(z.ny, 0)", "max(int32(n + 1), 0)"), ("max(*a, 0)", None), ("max(z.nx, 0)", "max(n, 0)")]
    assert all(row.total for row in result.loops)


def test_fortran_strings_and_molds(project):
    source = project.write("words.f90", """
        program p
          character(20) :: title
          integer :: n, i
          real, volatile :: s
          real, allocatable :: a(:), b(:)
          read (*, *) n, title
          do i = 1, n + len_trim(title)
            s = i
          end do
          allocate(a(2:n))
          allocate(b, mold=a)
          do i = 1, size(b)
            s = i
          end do
        end program
    """)  # fmt: skip
    result = loops(project, source)
    assert "max(len_trim(title) + n, 0)" in [row.trip_count for row in result.loops]
    assert loop_at(result, 12).total == "max(n - 1, 0)"
    hold_against_run(result, run_with_formulas(project, source, stdin=project.write("input", "5 abc")), {"n": 5})


def test_check_fails_where_a_formula_does_not_hold(project):
    """Formulas take a library's calls to return."""
    project.write("leave.c", "#include <stdlib.h>\nvoid leave(int i) { if (i == 4) exit(0); }")
    project.shell("cc", "-shared", "-fPIC", "leave.c", "-o", "libleave.so")
    project.write("early.c", """
        void leave(int);
        volatile double s;
        int main(int argc, char **argv) {
          for (int i = 0; i < 9 * argc; i++)
            for (int j = 0; j < i; j++) if (s++ > 20) break;
          for (int i = 0; i < 10 * argc; i++) leave(i);
        }
    """)  # fmt: skip
    done = project.command("check", "early.c", "libleave.so", "-o", "check.json")
    result = api.load(project.folder / "check.json")
    found = [(row.formula_iterations, row.formula_holds) for row in result.loops]
    assert found == [(9, True), (36, True), (10, False)]
    assert (result.comparison.checked_formulas, result.comparison.wrong_formulas, done.returncode) == (3, 1, 1)
    assert "which sums to 10" in done.stdout and "really 5" in done.stdout


def test_what_a_library_writes_is_an_input(project):
    source = project.write("ranks.c", """
        int MPI_Comm_size(int, int *), MPI_Barrier(int), dimension_of(const char *, int *);
        int nx_block, set_elsewhere;
        volatile double s;
        int main(void) {
          int ranks;
          MPI_Comm_size(0, &ranks);
          dimension_of("x", &nx_block);
          for (int i = 0; i < nx_block; i++) s += 1;
          for (int i = 0; i < ranks; i++) MPI_Barrier(0);
          for (int i = 0; i < set_elsewhere; i++) s += 1;
        }
    """)  # fmt: skip
    result = loops(project, source)
    assert [row.rank_total for row in result.loops] == ["max(nx_block, 0)", "max(ranks, 0)", "max(set_elsewhere, 0)"]
    sources = {each.name: each.source for each in result.inputs}
    assert (sources["ranks"], sources["nx_block"]) == ("MPI_Comm_size at ranks.c:6", "dimension_of at ranks.c:7")
    assert {"per-process", "unknown-call"} <= assumed(result)


def test_without_debug_information_names_come_from_the_ir(project):
    source = project.write("bare.c", """
        struct grid { double w; int nx; };
        volatile double s;
        void f(struct grid *g, int n) { for (int i = n; i < g->nx; i++) s += 1; }
        int main(int argc, char **argv) { struct grid g = {0, 9}; f(&g, argc); }
    """)  # fmt: skip
    project.shell(*api.Build(()).compiler("c"), "-fno-discard-value-names", "-S", "-emit-llvm", source, "-o", "bare.ll")
    (row,) = check(project, project.folder / "bare.ll", [], [1, 2]).loops
    assert (row.line, row.trip_count, row.total) == (None, "max(g->nx - n, 0)", "max(9 - argc, 0)")


def test_blocks_have_a_class_and_a_frequency(project):
    result, real = loops(project, EXAMPLES / "heat.c", blocks=True), project.profile(EXAMPLES / "heat.c", 8, 1000)
    assert [(row.function, row.block) for row in result.blocks] == [(row.function, row.block) for row in real.blocks]
    rows = {(row.function, row.block): row for row in result.blocks}
    inner, guessed = rows["advance", "for.body8"], rows["hottest", "if.then"]
    assert (inner.kind, inner.frequency, inner.count, inner.line) == (
        "computed_trip",
        "max(plate->n - 2, 0)**2",
        None,
        39,
    )
    assert guessed.kind == "static" and re.fullmatch(r"~0\.\d+ \* max\(plate->n\*\*2, 0\)", guessed.frequency)
    assert (rows["main", "entry"].kind, rows["main", "entry"].frequency) == ("counted", "1")


def test_the_command(project):
    source = project.write("[bold]odd.c", (EXAMPLES / "heat.c").read_text())
    shown = project.command("loops", source, "--blocks", "-o", "loops.json")
    assert "[bold]odd.c:38" in shown.stdout and "total max(n - 2, 0)**2*max(steps, 0)" in shown.stdout
    assert "7 symbolic" in shown.stdout and "computed_trip" in shown.stdout
    assert api.load(project.folder / "loops.json").kind == "loops"
    assert r"\max\left(\mathit{steps}, 0\right)" in project.command("loops", source, "--notation", "latex").stdout
    assert project.command("loops", "missing.c").returncode == 2


@pytest.mark.parametrize("arguments", [[], ["-n", 9, "-t", 1], ["-t", 4, "-n", -3, "-v"]])
def test_predict_gives_the_inputs_their_values(project, arguments):
    source = project.write("options.c", """
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        struct { int steps; } config = {10};
        volatile double s;
        int main(int argc, char **argv) {
          int n = 20, rows, lines, option, verbose = 0;
          while ((option = getopt(argc, argv, "n:t:v")) != -1)
            if (option == 'n') n = atoi(optarg);
            else if (option == 't') config.steps = atoi(optarg);
            else verbose = 1;
          if (scanf("%d", &rows) != 1) return 1;
          for (int t = 0; t < config.steps; t++)
            for (int i = 0; i < rows; i++)
              for (int j = i; j < n; j++) s += 1;
          if (verbose && scanf("%d", &lines) == 1)
            for (int i = 0; i < lines; i++) s += 1;
        }
    """)  # fmt: skip
    result = project.compare(source, *arguments, stdin=project.write("input", "6 2"))
    values = {each.name: each.value for each in result.inputs}
    assert (values["rows"], values["lines"]) == (6, 2 if "-v" in arguments else 0)
    assert hold_against_run(result, result, values) == 4
    assert loop_at(result, 15).trip_count == "max(n - i, 0)"
    assert next(iter(result.graphs.values())).title in {row.id for row in result.loops}


def test_a_trimmed_string_has_a_length_in_the_sources_terms(project):
    source = """
        program p
          character(40) :: word, line
          call get_command_argument(1, word)
          line = trim(word)
          print *, line
        end
    """
    path = project.write("trimmed.f90", source)
    result = loops(project, path)
    assert loop_at(result, 4).trip_count == "40 - min(len(trim(...)), 40)"
    assert loop_at(run_with_formulas(project, path, "seven77"), 4).formula_iterations == 33


def test_an_input_from_a_cpp_library_has_the_functions_own_name(project):
    source = """
        #include <cstdio>
        #include <string>
        int main(int argc, char **argv) {
          std::string word(argv[1]);
          for (size_t i = 0, end = word.find("x", 0, 1); i < end; i++) std::puts("a");
        }
    """
    assert [each.source for each in loops(project, project.write("found.cpp", source)).inputs] == [
        "find at found.cpp:5"
    ]
