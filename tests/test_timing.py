"""Time. The programs here wait on the clock for known times, so the right answer does not depend on the machine."""

import pytest
from conftest import EXAMPLES, ROOT, assumed, loop_at

from loopcast.analysis.slice import Depth
from loopcast.timing import sampling, trend
from loopcast.timing.marks import Mark
from loopcast.timing.sampling import Kind
from loopcast.transform.observe import Form
from loopcast.workflows import variants

JACOBI = """
#include <math.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  int n = atoi(argv[1]), cap = atoi(argv[2]), step = 0;
  double *u = calloc(n * n, sizeof *u), change = 1;
  for (int i = 0; i < n; i++) u[i] = 1;
  while (change > 1e-9 && step++ < cap) {
    change = 0;
    for (int i = n; i < n * n - n; i++) {
      double new = 0.25 * (u[i - 1] + u[i + 1] + u[i - n] + u[i + n]);
      change = fmax(change, fabs(new - u[i]));
      u[i] = new;
    }
  }
  return 0;
}
"""


@pytest.mark.parametrize("level", ["0", "2"])
def test_time_is_the_sum_of_what_was_skipped_and_what_ran(project, level):
    source = project.write("naps.c", """
        #include <unistd.h>
        int main(void) {
          usleep(200000);
          for (int step = 0; step < 5000; step++) usleep(20000);
          for (int step = 0; step < 1000; step++) usleep(50000);
        }
    """)  # fmt: skip
    result = project.predict(source, time="sampled", optimisation=level)
    # A sleep is never short, so only the lower bounds are tight.
    assert result.time_method == "sampled" and 150.2 <= result.seconds < 300
    assert loop_at(result, 4).seconds >= 100 and loop_at(result, 5).seconds >= 50
    assert result.seconds_range[0] < result.seconds < result.seconds_range[1]


@pytest.mark.parametrize(
    ("files", "arguments", "level", "line", "iterations"),
    [
        ([EXAMPLES / "heat.c"], (1000, 10**7), "2", 38, 998**2 * 10**7),
        ([EXAMPLES / "heat.c"], (1000, 10**5), "0", 38, 998**2 * 10**5),
        ([EXAMPLES / "orbits.cpp"], (100_000, 50), "2", 36, 10**10 * 50),
    ],
)
def test_long_runs_are_answered_within_the_budget(project, files, arguments, level, line, iterations):
    result = project.predict(files, *arguments, time="sampled", optimisation=level)
    row = loop_at(result, line, files[0].name)
    assert (result.status, result.time_method, row.iterations, row.exact) == (
        "complete",
        "sampled",
        iterations,
        True,
    )
    assert 0.9 * result.seconds < row.seconds <= result.seconds


def test_indices_that_real_iterations_need_are_computed_in_full(project):
    source = project.write("gather.c", """
        #include <stdlib.h>
        int main(void) {
          int n = 20000000;
          double *values = calloc(n, 8), **where = malloc(n * sizeof *where);
          for (int i = 0; i < n; i++) where[i] = values + (i * 3L) % n;
          for (int step = 0; step < 100000; step++)
            for (int i = 0; i < n; i++) *where[i] += step;
          return values[5] < 0;
        }
    """)  # fmt: skip
    assert project.predict(source, time="sampled").time_method == "sampled"


def test_wrong_numbers_do_not_trip_error_exits(project):
    source = project.write("sum.c", """
        #include <stdlib.h>
        static double x[1000];
        int main(void) {
          for (long step = 1; step <= 1000000000; step++) {
            for (int i = 0; i < 1000; i++) x[i] += 1;
            if (x[7] != step) abort();
          }
        }
    """)  # fmt: skip
    result = project.predict(source, time="sampled")
    assert result.time_method == "sampled" and "error-exit" in assumed(result)


def test_inner_loops_that_depend_on_data_are_sampled_and_marked(project):
    source = project.write("escape.c", """
        #include <stdio.h>
        int main(void) {
          long inside = 0;
          for (int row = 0; row < 1000000; row++)
            for (int column = 0; column < 10000; column++) {
              double x = 0, y = 0, a = column * 3e-4 - 2, b = row * 1e-6;
              int k = 0;
              for (; k < 50 && x * x + y * y < 4; k++) { double t = x * x - y * y + a; y = 2 * x * y + b; x = t; }
              inside += k == 50;
            }
          printf("%ld", inside);
        }
    """)  # fmt: skip
    result = project.predict(source, time="sampled")
    assert result.time_method == "sampled"
    assert loop_at(result, 5).exact and not loop_at(result, 8).exact


@pytest.mark.parametrize("time", ["sampled", "none"])
def test_a_convergence_loop_that_fits_the_budget_is_exact(project, time):
    result = project.compare(project.write("jacobi.c", JACOBI), 20, 10**6, time=time)
    assert all(row.exact for row in result.loops) and 100 < loop_at(result, 7).iterations < 10**6
    assert result.time_method == ("measured" if time == "sampled" else None)


def test_a_convergence_loop_that_does_not_fit_gets_bounds_and_no_headline(project):
    result = project.predict(project.write("jacobi.c", JACOBI), 1000, 10**6, time="sampled", budget=2)
    assert (result.status, result.seconds) == ("partial", None)
    assert 0.2 < result.seconds_range[0] < result.seconds_range[1]
    assert "--assume jacobi.c:7:3=N" in result.reason and not loop_at(result, 7).exact


def test_assume_settles_it_under_the_cap(project):
    source = project.write("jacobi.c", JACOBI)
    for given, iterations in (("500000", 500_000), ("100000..300000", 200_000), ("5000000", 10**6)):
        result = project.predict(source, 1000, 10**6, time="sampled", assume=[f"jacobi.c:7={given}"])
        row = loop_at(result, 7)
        assert (result.status, row.iterations, row.exact) == ("complete", iterations, False)
        assert "assumed-iterations" in assumed(result)
        assert (result.seconds_range[1] > 1.5 * result.seconds) >= (".." in given)


def test_a_residual_that_changes_only_in_the_last_step_lets_the_cap_come_first(project):
    source = project.write("last.c", """
        static double u[1000], residual[2] = {1};
        void norm(void) { for (int i = 0; i < 1000; i++) residual[i & 1] += u[i]; }
        int main(void) {
          for (int step = 1; step <= 900000000; step++) {
            for (int i = 1; i < 1000; i++) u[i] = u[i - 1] / 2 + 1;
            if (step == 900000000) norm();
            if (residual[0] < 1e-9) break;
          }
          for (int k = 0; k < 1000000; k++) norm();
        }
    """)  # fmt: skip
    result = project.predict(source, time="sampled")
    assert result.seconds and "cap-comes-first" in assumed(result)
    assert (loop_at(result, 4).iterations, loop_at(result, 4).exact) == (900_000_000, False)


def test_a_loop_that_watches_the_clock_takes_as_long_as_its_limit(project):
    source = project.write("clock.c", """
        #include <time.h>
        static double u[1000];
        int main(void) {
          while (clock() < CLOCKS_PER_SEC / 2)
            for (int i = 1; i < 1000; i++) u[i] = u[i - 1] / 2 + 1;
          return u[9] < 0;
        }
    """)  # fmt: skip
    result = project.predict(source, time="sampled")
    assert result.seconds >= 0.5 and not loop_at(result, 4).exact


def test_the_estimate_follows_a_trend_and_counts_warming_once():
    marks = [Mark(work, work, True, [work]) for work in (0, 10, 20, 1020, 1030, 2030)]
    stretches = [
        (5.0, Kind.WARMING),
        (1.0, Kind.TIMED),
        (0.5, Kind.SKIPPED),
        (3.0, Kind.TIMED),
        (0.5, Kind.SKIPPED),
    ]
    records = [
        each for at, (seconds, kind) in enumerate(stretches) for each in (0, at, at + 1, int(seconds * 1e9), kind)
    ]
    found = sampling.estimate(12.0, records, [marks])
    assert found.seconds == pytest.approx(2 + 5 + 1 + 1000 * 0.2 + 3 + 1000 * 0.3)
    assert found.finished == [True]


def test_one_flat_loop_of_any_length(project):
    source = project.write("flat.c", """
        #include <stdio.h>
        #include <stdlib.h>
        int main(int argc, char **argv) {
          double sum = 0;
          for (long i = 0, n = atol(argv[1]), step = atol(argv[2]); i < n; i += step) sum += 1 / (1.0 + i);
          printf("%g", sum);
        }
    """)  # fmt: skip
    result = project.predict(source, 10**15, 2, time="sampled")
    assert result.time_method == "sampled" and result.seconds > 1e4


def test_snapshots_do_not_put_a_stop_file_in_doubt(project):
    source = project.write("stop.c", """
        #include <stdio.h>
        static double u[100000];
        int main(void) {
          for (int step = 0; step < 20000 && !fopen("STOP", "r"); step++) {
            for (int i = 1; i < 100000; i++) u[i] = u[i - 1] / 2 + 1;
            if (step % 1000 == 0) { FILE *f = fopen("snapshot", "w"); fprintf(f, "%g", u[9]); fclose(f); }
          }
        }
    """)  # fmt: skip
    row = loop_at(project.predict(source, budget=2), 4)
    assert (row.iterations, row.exact) == (20000, True)


def test_what_only_some_steps_do_gets_a_speed_of_its_own(project):
    source = project.write("rare.c", """
        #include <unistd.h>
        int main(void) {
          for (int step = 1; step <= 100000; step++) {
            usleep(100);
            if (step % 1000 == 0) usleep(200000);
          }
        }
    """)  # fmt: skip
    # The long sleeps look no longer than the short ones, and bursts at even spaces would meet few of them.
    assert 29 < project.predict(source, time="sampled").seconds < 200


def test_a_triangular_nest_of_any_size_is_sampled_within_a_short_budget(project):
    source = project.write("triangle.c", """
        #include <stdio.h>
        #include <stdlib.h>
        static double row[1024];
        int main(int argc, char **argv) {
          for (long n = atol(argv[1]), k = 0; k < n; k++)
            for (long j = k; j < n; j++)
              for (long i = j; i < n; i++) row[i & 1023] = 0.5 * row[i & 1023] + k;
          printf("%g", row[3]);
        }
    """)  # fmt: skip
    result = project.predict(source, 100_000, time="sampled", budget=10)
    assert result.time_method == "sampled" and result.seconds > 1e3


def test_real_iterations_replace_the_heuristics(project):
    source = project.write("signs.c", """
        #include <stdio.h>
        static double x[1000], y[9];
        int main(void) {
          for (int step = 0; step < 3000000; step++)
            for (int i = 0; i < 1000; i++) {
              x[i] = 0.001 * x[i] + i;
              if (x[i] > 875.5)
                for (int k = 0; k < 9; k++) y[k] += 1;
            }
          printf("%g", y[3]);
        }
    """)  # fmt: skip
    row = loop_at(project.predict(source, time="sampled"), 8)
    assert not row.exact and row.entries == pytest.approx(125 * 3_000_000, rel=0.002)


DECAY = """
#include <stdlib.h>
static double u[100000];
int main(int argc, char **argv) {
  double factor = atof(argv[1]), tolerance = atof(argv[2]);
  for (int i = 0; i < 100000; i++) u[i] = 1;
  for (long step = 0, cap = atol(argv[3]); step < cap; step++) {
    double norm = 0;
    for (int i = 0; i < 100000; i++) u[i] *= factor, norm += u[i] * u[i];
    if (norm < tolerance) break;
  }
}
"""


@pytest.mark.parametrize(("factor", "tolerance"), [(1, 0), (1 - 1e-12, 1)])
def test_the_cap_comes_first_by_a_zero_tolerance_or_a_slow_trend(project, factor, tolerance):
    result = project.predict(project.write("decay.c", DECAY), factor, tolerance, 10**9, time="sampled", budget=60)
    assert result.time_method == "sampled" and "cap-comes-first" in assumed(result)
    assert (loop_at(result, 6).iterations, loop_at(result, 6).exact) == (10**9, False)


def test_a_loop_that_is_not_on_course_is_given_up_with_its_trend(project):
    result = project.predict(project.write("decay.c", DECAY), 1 - 1e-8, 1, 10**10, time="sampled", budget=60)
    assert (result.status, result.seconds) == ("partial", None) and result.seconds_range[1]
    assert "not on course" in result.reason and "some" in result.reason


def test_a_monte_carlo_loop_of_any_length(project):
    source = project.write("walk.c", """
        #include <stdio.h>
        #include <stdlib.h>
        int main(int argc, char **argv) {
          unsigned long state = 1; double sum = 0;
          for (long n = atol(argv[1]), i = 0; i < n; i++) {
            state = state * 2806196910506780709u + 1;
            if (state >> 62 == 0)
              for (int k = 0; k < 20; k++) sum += 1 / (1 + sum);
          }
          printf("%g", sum);
        }
    """)  # fmt: skip
    result = project.predict(source, 10**13, time="sampled")
    assert result.time_method == "sampled" and loop_at(result, 5).exact and not loop_at(result, 8).exact
    assert loop_at(result, 8).entries == pytest.approx(10**13 / 4, rel=0.02)


def test_output_is_timed_and_the_disk_is_said_to_be_left_out(project):
    result = project.predict(ROOT / "benchmarks/programs/snapshots.c", 10000, 10**7, 1000, time="sampled")
    assert result.time_method == "sampled" and "output-time" in assumed(result)
    assert "from a batch system" in project.command("predict", EXAMPLES / "heat.c", "--", 1000, 10**6).stdout


@pytest.mark.parametrize(
    ("flags", "symbol", "is_there"),
    [
        ((), "_ZGV", False),
        (("-fveclib=libmvec", "-ffast-math"), "_ZGV", True),
        ((), " scale", True),
        (("-flto",), " scale", False),
    ],
)
def test_the_sampler_is_built_as_the_users_flags_say(project, flags, symbol, is_there):
    files = [
        project.write("scale.c", "double scale(double x) { return 0.5 * x; }"),
        project.write("main.c", """
            #include <math.h>
            double scale(double), x[4096];
            int main(void) {
              for (int step = 0; step < 99; step++) {
                for (int i = 0; i < 4096; i++) x[i] = sin(x[i] + 1);
                x[0] = scale(x[1]);
              }
              return x[7] > 2;
            }
        """),
    ]  # fmt: skip
    with project.program(files, cflags=flags) as program:
        loops = variants.minicore(program, Depth.ARITHMETIC).data[1].loops
        outer = [key for key, loop in loops.items() if not loop.parent]
        sampler = variants.Samplers(program, Depth.ARITHMETIC, [], [], strict=False).build(outer, [])
        for executable in (program.native(), sampler.executable):
            assert (symbol in project.shell("nm", executable)) == is_there


def test_a_value_that_is_no_norm_may_cross_zero(project):
    source = project.write("fall.c", """
        static double u[100000];
        int main(void) {
          for (long step = 0; step < 1000000000; step++) {
            double height = 0;
            for (int i = 0; i < 100000; i++) u[i] -= 1e-5, height += u[i] + 0.15;
            if (height < 0) break;
          }
        }
    """)  # fmt: skip
    result = project.predict(source, time="sampled", budget=60)
    assert result.time_method == "measured" and 15000 <= loop_at(result, 3).iterations <= 15001


@pytest.mark.parametrize(
    ("value", "goal", "end"),
    [
        (lambda step: 1 - step / 32000, 1e-9, 32000), (lambda step: 5 - step / 100, -10, 1500),
        (lambda step: 0.99**step, 1e-30, 6873), (lambda step: (1 - step / 2000) ** 2, 1e-9, 2000),
    ],
)  # fmt: skip
def test_a_trend_does_not_overshoot(value, goal, end):
    tests = [trend.Test(step, value(step), goal) for step in range(10, 400, 5)]
    assert 0.55 * end < trend.Steps(400, 0, 1, Form.STRICT, tests).expected() < 1.01 * end


def test_printing_progress_does_not_make_a_step_unskippable(project):
    source = project.write("progress.cpp", """
        #include <iostream>
        static double u[100000];
        int main() {
          for (int step = 0; step < 10000000; step++) {
            for (int i = 1; i < 100000; i++) u[i] = u[i - 1] / 2 + step;
            if (step % 1000 == 0) { std::cout << u[9] << "\\n"; std::cout.unsetf(std::ios_base::floatfield); }
          }
        }
    """)  # fmt: skip
    assert project.predict(source, time="sampled", budget=10).time_method == "sampled"
