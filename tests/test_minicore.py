"""`minicore`: the reduced program as a file, why it keeps what it keeps, and the controls on what is shrunk."""

import json
import os
import re
import subprocess

import pytest
from conftest import EXAMPLES, ROOT, assumed, loop_at

from loopcast import api

SPARSE = """
    #include <stdio.h>
    #include <stdlib.h>
    static void *xmalloc(size_t size) { void *block = malloc(size); if (!block) exit(1); return block; }
    void lay_out(long n, long *starts) {
      starts[0] = 0;
      for (long i = 0; i < n; i++)
        starts[i + 1] = starts[i] + 1 + i % 5;
    }
    void multiply(long n, const long *starts, const double *a, double *y) {
      for (long i = 0; i < n; i++)
        for (long k = starts[i]; k < starts[i + 1]; k++)
          y[i] += a[k] * 0.5;
    }
    int main(int argc, char **argv) {
      if (argc < 2) return 2;
      long n = atol(argv[1]);
      long *row_start = xmalloc((n + 1) * sizeof(long));
      double *a = calloc(5 * n, sizeof *a), *y = calloc(n, sizeof *y);
      lay_out(n, row_start);
      multiply(n, row_start, a, y);
      FILE *log = fopen("precious.txt", "w");
      if (!log) return 1;
      fprintf(log, "%g", y[0]);
      fclose(log);
    }
    """


@pytest.fixture
def sparse(project):
    return project.write("sparse.c", SPARSE)


def report(project, *words, **environment):
    done = project.command("minicore", "--json", *words, **environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def run_alone(project, *command):
    environment = {**os.environ, "TMPDIR": str(project.temporary)}
    return subprocess.run(
        command, cwd=project.folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def test_the_executable_counts_as_predict_does_and_harms_nothing(project, sparse):
    precious = project.write("precious.txt", "keep")
    assert "Instructions" in project.command("minicore", sparse, "-o", "mini").stdout
    for size, name in (("1000", "mini.counts.json"), ("35", "mini.2.counts.json")):
        done = run_alone(project, "./mini", size, 'odd "word"\\')
        assert done.returncode == 0 and name in done.stderr
        shown, predicted = api.load(project.folder / name), project.predict(sparse, size)
        counts = [
            [(row.id, row.entries, row.iterations, row.exact) for row in each.loops]
            + [(row.function, row.block, row.kind, row.count, row.exact) for row in each.blocks]
            for each in (shown, predicted)
        ]
        assert (counts[0], shown.arguments) == (
            counts[1],
            [size, 'odd "word"\\'],
        )
        assert loop_at(shown, 11).iterations == 3 * int(size)
    assert "sparse.c:11" in project.command("show", "mini.counts.json").stdout
    assert "computed_trip" in project.command("show", "mini.counts.json", "--blocks").stdout
    assert precious.read_text() == "keep" and not list(project.temporary.iterdir())


def test_the_executable_says_when_it_fails(project, sparse):
    report(project, sparse, "-o", "mini")
    assert run_alone(project, "./mini").returncode == 1
    done = project.command("show", "mini.counts.json")
    assert done.returncode == 1 and "error exit" in done.stderr
    report(
        project,
        project.write(
            "asks.c", '#include <stdio.h>\nint n; double x;\nint main(void) { scanf("%d", &n); while (n--) x += 1; }'
        ),
        "-o",
        "asks",
    )
    run_alone(project, "./asks")
    assert "waits for input" in project.command("show", "asks.counts.json").stderr


@pytest.mark.parametrize("name", ["heat.counts.json", "heat.json"])
def test_saved_files_of_format_1_open(name):
    assert loop_at(api.load(ROOT / "tests/saved" / name), 38).iterations == 98 * 98 * 10


@pytest.mark.parametrize("content", ["", "{", '{"format":1,"kind":"counts","legend":"x"}', "[1]"])
def test_show_refuses_what_is_no_result(project, content):
    done = project.command("show", project.write("bad.json", content))
    assert done.returncode == 2 and "bad.json is not a result" in done.stderr


@pytest.mark.parametrize("suffix", ["ll", "bc"])
def test_reduced_ir_is_a_program_without_the_arithmetic(project, suffix):
    sizes = report(project, EXAMPLES / "heat.c", "-o", f"mini.{suffix}")
    assert sizes["before"]["arithmetic"] > 5 and sizes["after"]["arithmetic"] == 0
    assert sizes["after"]["instructions"] < sizes["before"]["instructions"]
    reduced = project.profile(project.folder / f"mini.{suffix}", 50, 7)
    assert max(row.iterations for row in reduced.loops) == 48 * 48 * 7
    report(project, EXAMPLES / "heat.c", "-o", f"mini.{suffix}")  # Its own output may be replaced.


def test_output_replaces_no_file_of_the_users(project, sparse):
    other = project.write("build.sh", "loopcast minicore sparse.c # loopcast.minicore.1")
    for path in (sparse, other):
        before, done = path.read_text(), project.command("minicore", sparse, "-o", path)
        assert done.returncode == 2 and path.read_text() == before


def test_why_leads_from_a_branch_to_the_store(project, sparse):
    result = report(project, sparse, "--why", "lay_out", "--why", "sparse.c:12", "--why", "sparse.c:7")
    assert [(step["line"], step["what"]) for step in result["kept_stores"]] == [(7, "the write to row_start")]
    by_function, payload, by_line = (why["chains"] for why in result["why"])
    assert [(step["line"], step["what"]) for step in by_function[0]] == [
        (11, "the loop's test"), (11, "the read of row_start"), (7, "the write to row_start"),
    ]  # fmt: skip
    assert payload == [] and by_line == by_function[:1]
    assert "starts[i + 1] = starts[i]" in project.command("minicore", sparse, "--why", "lay_out").stdout
    for asked in ("nothing", "sparse.c:999"):
        assert project.command("minicore", sparse, "--why", asked).returncode == 2


def test_level_0_marks_with_reasons_and_deletes_nothing(project, sparse):
    report(project, sparse, "-o", "marked.ll", SHRINK_LEVEL="0")
    text = (project.folder / "marked.ll").read_text()
    arithmetic = [line for line in text.splitlines() if "call double @llvm.fmuladd" in line]
    assert arithmetic and "!loopcast.kept" not in arithmetic[0]
    node = re.search(r"store i64 %add.*!loopcast.kept (!\d+)", text)[1]
    assert f'{node} = !{{!"for the loop\'s test at sparse.c:11"}}' in text


@pytest.mark.parametrize(
    ("level", "listed", "computes"),
    [
        ("1", "multiply", True),
        ("1", "\ufeff\r\n lay_out  mul*\r\n", True),
        ("1", "lay_out", False),
        ("2", "multiply", False),
        ("2", "main", True),
    ],
)
def test_functions_are_shrunk_or_left_whole(project, sparse, level, listed, computes):
    names = project.write("functions", listed)
    by_variables = report(project, sparse, SHRINK_LEVEL=level, IGNOREFUNC_FILE=str(names))
    assert by_variables == report(project, sparse, "--shrink-level", level, "--functions", names)
    assert bool(by_variables["after"]["arithmetic"]) == computes


def test_source_names_match_and_a_name_that_matches_nothing_is_reported(project):
    names = project.write("functions", "Advance\nabsent\n")
    result = report(project, *(EXAMPLES / "waves").glob("*.f90"), "--functions", names)
    assert result["after"]["arithmetic"]
    assert [
        (each["line"], each["text"].split()[0]) for each in result["assumptions"] if each["id"] == "unmatched-name"
    ] == [(2, "absent")]


def test_a_function_left_whole_makes_its_branches_exact(project):
    source = project.write("signs.c", """
        double x[99];
        void fill(void) { for (int s = 0; s < 50; s++) for (int i = 0; i < 99; i++) x[i] = 0.5 * x[i] + i - 40; }
        int count(void) { int n = 0; for (int i = 0; i < 99; i++) if (x[i] > 0) n++; return n; }
        int main(void) { fill(); return count() < 0; }
        """)  # fmt: skip
    request, controls = project.request(source), api.Controls(functions=project.write("functions", "count fill"))
    assert not all(block.exact for block in project.predict(source).blocks)
    for given in (controls, api.Controls(shrink_level=0)):
        whole = api.predict(*request, time="none", controls=given, settings=project.settings)
        assert [(each.count, each.exact) for each in whole.blocks] == [
            (each.count, True) for each in project.profile(source).blocks
        ]


VENDOR = """
    #include <stdlib.h>
    void solve(double *, int *), note(void);
    double x[1000];
    int main(void) {
      int n = 7;
      for (int s = 0; s < 50; s++) for (int i = 0; i < 1000; i++) x[i] = x[i] * 0.5 + i;
      note(), solve(x, &n);
      for (int i = 0; i < n; i++) x[i] = 0;
      exit(0);
    }
    """


@pytest.mark.parametrize(
    ("listed", "calls"),
    [
        ("", {"solve", "note"}),
        ("solve Ref", {"note"}),
        ("# mine\r\n\r\nsolve nomodref note\r\n MOD # both\r\nexit Ref", {"note"}),
        ("solve ModRef note REF", {"solve"}),
    ],
)
def test_library_calls_are_kept_or_let_go(project, listed, calls):
    source, names = project.write("vendor.c", VENDOR), project.write("calls", listed)
    result = report(project, source, "-o", "mini.ll", LIBCALL_FILE=str(names))
    assert set(re.findall(r"call void @(solve|note|exit)\(", (project.folder / "mini.ll").read_text())) == {
        *calls,
        "exit",
    }
    assert bool(result["after"]["arithmetic"]) == ("solve" in calls)


def test_what_a_released_call_may_write_is_an_estimate(project):
    project.write("solve.c", "void solve(double *x, int *n) { *n = 9; }\nvoid note(void) {}")
    project.shell("cc", "-c", "solve.c")
    request = project.request([project.write("vendor.c", VENDOR), project.folder / "solve.o"])
    controls = api.Controls(libcalls=project.write("calls", "solve Ref note Ref"))
    result = api.predict(*request, time="none", controls=controls, settings=project.settings)
    assert not loop_at(result, 8).exact and "released-call" in assumed(result)


@pytest.mark.parametrize("text", ["a Mod\nb Modd\n", "a Mod\r\nb\r\nc Ref\r\n", "\nb", "b Mod\nb Ref"])
def test_a_bad_line_is_named(project, sparse, text):
    (project.folder / "calls").write_text(text)
    done = project.command("minicore", sparse, "--libcalls", "calls")
    assert done.returncode == 2 and "calls:2: b " in done.stderr


def test_cxx_names_match_without_their_scopes_or_template_arguments(project):
    source = project.write("names.cpp", """
        namespace sim { struct Grid { template <class T> static void fill(T *x) { for (int i = 0; i < 9; i++) x[i] *= 2; } }; }
        double x[9];
        int main() { sim::Grid::fill(x); }
        """)  # fmt: skip
    result = report(
        project, source, "--functions", project.write("functions", "Grid::fill sim::Grid::fill(double*) fill")
    )
    assert result["after"]["arithmetic"] and not result["assumptions"]


def test_an_array_that_control_needs_and_that_cannot_fit_is_named(project, sparse):
    done = project.command("predict", sparse, "--budget", 5, "--", 10**11)
    assert done.returncode == 1 and "row_start, allocated at" in done.stderr and "sparse.c:17" in done.stderr
    assert "800,000,000,008 bytes" in done.stderr


STATIC = {
    "big.c": """
        #include <stdlib.h>
        static double a[N], b[N]; int n = 3;
        void scale(double *to, double *from) {
          for (long i = 0; i < n; i++) to[N - 1 - i] = from[i] * 2; }
        int main(int argc, char **argv) { n = atoi(argv[1]); scale(a, b); scale(b, a); }
        """,
    "big.F90": """
        common /fields/ a(N), m, b(N)
        real(8) a, b
        m = 20 * command_argument_count()
        do i = 1, m
          b(N - i) = a(i) * 2
        end do
        end
        """,
}


@pytest.mark.parametrize("name", STATIC)
def test_static_data_beyond_2_gb(project, name):
    source = project.write(name, STATIC[name])
    result = project.compare(source, 10, time="sampled", defines=("N=300000000",))
    assert (
        loop_at(result, 4).iterations == 20 and result.seconds and result.peak_bytes == pytest.approx(4.8e9, rel=1e-3)
    )
    beyond_memory = project.predict(source, 10, defines=("N=60000000000" + "_8" * name.endswith("90"),))
    assert loop_at(beyond_memory, 4).iterations == 20 and beyond_memory.peak_bytes == pytest.approx(9.6e11, rel=1e-6)


def test_a_cut_branch_with_loops_is_counted_by_its_chance(project):
    source = project.write("rare.c", """
        double x[2000], y[64];
        void reset(void) { for (int k = 0; k < 64; k++) y[k] = 0; }
        int main(void) {
          for (int s = 0; s < 900; s++) for (int i = 0; i < 2000; i++) x[i] = 0.9 * x[i] + i % 100;
          for (int i = 0; i < 2000; i++) if (x[i] == 0) reset();
        }
        """)  # fmt: skip
    result = project.compare(source)
    row = loop_at(result, 2)
    assert not row.exact and 10 <= row.entries <= 100 and row.iterations == 64 * row.entries
    assert "cut-branch-with-loops" in assumed(result)


@pytest.mark.parametrize("program", ["heat.c", "orbits.cpp", "waves/*.f90"])
def test_level_2_shrinks_the_kernel_alone_and_still_counts_right(project, program):
    files, names = sorted(EXAMPLES.glob(program)), project.write("functions", "advance *::kick")
    stdin = EXAMPLES / "waves/waves.nml" if "f90" in program else None
    request, controls = project.request(files, (30, 5), stdin), api.Controls(2, names)
    sizes = api.minicore(request[0], controls=controls, settings=project.settings)
    assert 0 < sizes.after.arithmetic < sizes.before.arithmetic
    result = api.predict(*request, time="none", controls=controls, settings=project.settings)
    usual = api.predict(*request, time="none", settings=project.settings)
    assert [row for row in result.loops if row.exact] == [row for row in usual.loops if row.exact]
