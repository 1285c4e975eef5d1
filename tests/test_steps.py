"""Loops of steps as real programs write them. Sleeps stand in for long steps, so the right time is known."""

import math

import numpy
import pytest
from conftest import assumed, loop_at

from loopcast import api
from loopcast.timing import trend
from loopcast.transform.observe import Form

SOLVER = """
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static double r[1000], lines[9][40];
static void scale(double by) {
  if (by == 1) for (int i = 0; i < 1000; i++) r[i] += 1;
  else for (int i = 0; i < 1000; i++) r[i] *= by;
}
int main(int argc, char **argv) {
  double tolerance = atof(argv[1]), norm = 32;
  for (int i = 0; i < 1000; i++) r[i] = 1;
  usleep(atoi(argv[2]));
  for (int k = 0, cap = atoi(argv[3]); k < cap && norm > tolerance; k++) {
    scale(0.99 - 1e-9 * norm), usleep(20000);
    norm = 0;
    for (int i = 0; i < 1000; i++) norm += r[i] * r[i];
    if (norm > 1e6 && r[0] < 0) { fprintf(stderr, "breakdown"); break; }
    norm = sqrt(norm);
  }
  for (int line = 0, count = norm < 1 ? 2 : 3; line < count; line++)
    for (int column = 0; column < 40; column++) putchar('-');
}
"""


@pytest.mark.parametrize(("tolerance", "set_up"), [(0, 0), (1e-16, 0), (0, 1.2)])
def test_a_solver_that_will_reach_its_cap_is_sampled_though_it_fits_the_budget(project, tolerance, set_up):
    arguments = tolerance, int(1e6 * set_up), 500
    result = project.predict(project.write("solver.c", SOLVER), *arguments, time="sampled", budget=100)
    assert result.time_method == "sampled" and "cap-comes-first" in assumed(result)
    assert 10 + set_up <= result.seconds < 40
    assert (loop_at(result, 14).iterations, loop_at(result, 14).exact) == (500, False)


def test_the_same_solver_runs_for_real_where_it_converges_first(project):
    result = project.predict(project.write("solver.c", SOLVER), 15, 0, 500, time="sampled", budget=100)
    assert (result.time_method, loop_at(result, 14).iterations, loop_at(result, 14).exact) == ("measured", 75, True)


def test_a_change_that_rounding_makes_zero_ends_its_loop_before_the_cap(project):
    source = project.write("relax.c", """
        #include <math.h>
        #include <unistd.h>
        static double u[1000];
        int main(void) {
          double change = 1;
          for (int step = 0; step < 300 && change > 0; step++) {
            change = 0, usleep(20000);
            for (int i = 0; i < 1000; i++) {
              double next = (u[i] + 1) / 2;
              change += fabs(next - u[i]), u[i] = next;
            }
          }
        }
    """)  # fmt: skip
    result = project.predict(source, time="sampled", budget=100)
    assert result.time_method == "measured" and loop_at(result, 6).iterations < 60


def test_an_adaptive_time_step_under_a_cap_of_few_steps(project):
    source = project.write("flow.f90", """
        module state
          integer :: step = 0, last = 90
          real(8) :: time = 0, finish = 10, speed(1000) = 1
        end module
        program flow
          use state
          interface
            subroutine usleep(microseconds) bind(c)
              integer, value :: microseconds
            end subroutine
          end interface
          do
            step = step + 1
            do i = 1, 1000
              speed(i) = speed(i) + 1d-3
            end do
            call usleep(100000)
            time = time + 5d-3 / speed(7)
            if (time > finish .or. step >= last) exit
          end do
        end program
    """)  # fmt: skip
    result = project.predict(source, time="sampled", budget=8)
    assert result.time_method == "sampled" and "cap-comes-first" in assumed(result) and 9 <= result.seconds < 30


def test_a_value_that_may_run_away_is_followed_while_the_run_fits_the_budget(project):
    source = project.write("ignite.c", """
        #include <math.h>
        #include <unistd.h>
        static double u[1000];
        int main(void) {
          for (int step = 0; step < 6000; step++) {
            for (int i = 0; i < 1000; i++) u[i] += 0.01 * (0.4 * exp(u[i]) - u[i]);
            usleep(2000);
            if (u[7] > 200) break;
          }
        }
    """)  # fmt: skip
    value, steps = 0.0, 0
    while value <= 200:
        value, steps = value + 0.01 * (0.4 * math.exp(value) - value), steps + 1
    result = project.predict(source, time="sampled", budget=200)
    assert (result.time_method, loop_at(result, 6).entries) == ("measured", steps)


def test_a_loop_in_the_catch_that_ends_the_steps_has_no_total_of_zero(project):
    source = project.write("done.cpp", """
        #include <cstdio>
        static double u[1000];
        static void step() { for (auto &each : u) each += 1; if (u[3] > 70) throw 1; }
        static void run() { for (;;) step(); }
        int main() {
          try { run(); } catch (int) { for (int k = 0; k < 5; k++) printf("%g", u[k]); }
        }
    """)  # fmt: skip
    result = api.check(*project.request(source, ()), settings=project.settings)
    assert loop_at(result, 6, "done.cpp").measured_iterations == 5 and not result.comparison.failures


DYNAMICS = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
enum { ATOMS = 4000, CELLS = 100 };
static double x[ATOMS], f[ATOMS];
static int held[CELLS], atoms[CELLS][ATOMS], *order;
static void sort(void) {
  memset(held, 0, sizeof held);
  for (int i = 0; i < ATOMS; i++) { int cell = abs((int)x[i]) % CELLS; atoms[cell][held[cell]++] = i; }
}
static void pairs(void) {
  if (!order) { order = malloc(CELLS * sizeof *order); for (int c = 0; c < CELLS; c++) order[c] = c; }
  double *halo = malloc(sizeof f);
  for (int c = 0; c < CELLS; c++)
    for (int a = 0; a < held[order[c]]; a++) {
      int i = atoms[order[c]][a];
      halo[i] = 0;
      for (int b = 0; b < held[order[c]]; b++) halo[i] += 1e-6 / (2 + x[i] - x[atoms[order[c]][b]]);
    }
  memcpy(f, halo, sizeof f), free(halo);
}
static void unused(void) { for (int c = 0; c < held[0]; c++) for (int a = 0; a < held[c]; a++) f[a] += x[c]; }
static void advance(int steps, void (*force)(void)) {
  for (int step = 0; step < steps; step++) {
    for (int i = 0; i < ATOMS; i++) x[i] += f[i];
    sort(), force();
  }
}
int main(int argc, char **argv) {
  void (*force)(void) = argc > 2 ? unused : pairs;
  for (int i = 0; i < ATOMS; i++) x[i] = i * (1.0 * CELLS / ATOMS);
  sort(), force();
  int fault = held[3] > 1000;
  if (fault) exit(fault);
  for (int report = 0; report < 9; report++) advance(atoi(argv[1]), force), printf("%g", x[9]);
  force();
}
"""


def test_particles_in_cells_are_sampled_by_whole_steps_between_few_reports(project):
    result = project.predict(project.write("dynamics.c", DYNAMICS), 20000, time="sampled", budget=10)
    assert result.time_method == "sampled" and result.seconds > 3
    assert (loop_at(result, 24).iterations, loop_at(result, 24).exact) == (180_000, True)
    assert not loop_at(result, 18).exact


def test_steps_that_build_what_later_ones_search_are_not_skipped(project):
    source = project.write("list.c", """
        #include <stdlib.h>
        static double u[1000];
        static struct node { struct node *next; double value; } *first;
        int main(void) {
          for (int i = 0; i < 1000; i++) for (int k = 0; k < 1000; k++) u[k] += 1;
          for (int step = 0; step < 300000; step++) {
            struct node *node = malloc(sizeof *node);
            node->value = u[step % 1000], node->next = first, first = node;
            while (node && node->value > 0) u[0] += node->value * 1e-9, node = node->next;
          }
        }
    """)  # fmt: skip
    result = project.predict(source, time="sampled", budget=3)
    assert result.seconds is None or result.seconds_range[1] > 10  # 4.5e10 links are followed.


def test_set_up_that_the_data_decides_runs_for_real_with_all_before_it(project):
    source = project.write("settle.c", """
        static double u[1000];
        int main(void) {
          for (int k = 0; k < 200000; k++) for (int i = 0; i < 1000; i++) u[i] = u[i] / 2 + 1;
          while (u[0] < 100) for (int i = 0; i < 1000; i++) u[i] *= 1.001;
          for (int step = 0; step < 50000000; step++) for (int i = 0; i < 1000; i++) u[i] = u[i] / 2 + step;
          return u[5] < 0;
        }
    """)  # fmt: skip
    assert project.predict(source, time="sampled").time_method == "sampled"


CHECKED = """
#include <iostream>
#include <stdexcept>
#include <vector>
static int positive(int n) { if (n < 1) throw std::range_error("size"); return n; }
static double sweep(std::vector<double> &u) {
  double sum = 0;
  for (auto &each : u) { each += 1; if (each < 0) throw std::runtime_error("negative"); sum += each * each; }
  return sum;
}
int main(int argc, char **argv) {
  int n = 1000;
  try { n = positive(atoi(argv[1])); } catch (const std::range_error &) {}
  std::vector<double> u(n);
  for (long step = 0, steps = atol(argv[2]); step < steps; step++) sweep(u);
  return positive(n) < 0;
}
"""


def test_a_catch_elsewhere_leaves_a_kernels_throw_an_error_exit(project):
    source = project.write("checked.cpp", CHECKED)
    for size, cells in ((0, 1000), (70, 70)):
        row = loop_at(project.compare(source, size, 9), 7, "checked.cpp")
        assert (row.iterations, row.exact) == (9 * cells, True)
    assert project.predict(source, 0, 10**9, time="sampled").time_method == "sampled"


def test_a_step_that_may_unwind_is_not_counted_as_breaking_down(project):
    source = project.write("gate.cpp", """
        #include <iostream>
        static double u[1000];
        static void sweep(int n) { if (n > 5) throw n; for (auto &each : u) each += 1; }
        int main(int argc, char **argv) try {
          for (int step = 0; step < 100; step++) {
            if (u[3] < -1) {
              for (auto &each : u) each = -each;
              if (u[4] < 0) { std::cerr << "breakdown"; return 0; }
            }
            sweep(argc);
          }
        } catch (int) {}
    """)  # fmt: skip
    result = project.predict(source, assume=["gate.cpp:5=1000"])
    assert (loop_at(result, 5, "gate.cpp").iterations, loop_at(result, 7, "gate.cpp").entries) == (100, 0)


def residuals(right_side, tolerance):
    """Of conjugate gradients on Poisson's equation."""
    r, p, norms = right_side, right_side, [numpy.linalg.norm(right_side)]
    while norms[-1] > tolerance * norms[0]:
        q = numpy.pad(p, 1)
        product = 4 * p - q[:-2, 1:-1] - q[2:, 1:-1] - q[1:-1, :-2] - q[1:-1, 2:]
        r = r - norms[-1] ** 2 / (p * product).sum() * product
        norms.append(numpy.linalg.norm(r))
        p = r + (norms[-1] / norms[-2]) ** 2 * p
    return norms


@pytest.mark.parametrize("tolerance", [1e-6, 1e-12])
@pytest.mark.parametrize("source", ["even", "random", "point", "edge"])
def test_no_trend_of_conjugate_gradients_puts_a_cap_before_their_convergence(source, tolerance):
    right_side = numpy.random.default_rng(1).normal(size=(150, 150)) * (source == "random") + (source == "even")
    right_side[50, 70] += source == "point"
    right_side[0] += source == "edge"
    norms, tests, step = residuals(right_side, tolerance), [], 1
    while step < len(norms):
        tests.append(trend.Test(step, norms[step - 1], tolerance * norms[0]))
        steps = trend.Steps(step, 0, 1, Form.NORM, tests)
        for cap in (times * len(norms) for times in (1.01, 1.3, 1.6, 2, 5)):
            assert not steps.reaches_cap(cap), step
        step += step // 20 + 1
