"""What data does to branches, addresses and calls: the model looks at the first of it, or gives no figure."""

import json
import math

import pytest
from conftest import ROOT, assumed, loop_at

from loopcast import api
from loopcast.results import machine as machine_file
from loopcast.timing.model.habits import Locality

SAVED = ROOT / "tests" / "saved" / "machine.json"
MACHINE = machine_file.load(SAVED)
CYCLE = 1e-9 / MACHINE.core.ghz
PROGRAM = """
    #include <math.h>
    #include <stdio.h>
    #include <stdlib.h>
    static unsigned long seed = 1;
    static double uniform(void) { return ((seed = seed * 6364136223846793005 + 1442695040888963407) >> 11) * 0x1p-53; }
    int main(int argc, char **argv) {
      long n = atol(argv[1]), steps = atol(argv[2]), k = atol(argv[3]);
      double *x = calloc(n, 8), *y = calloc(n, 8), sum = 0;
      BODY
      printf("%g\\n", sum + y[n / 2]);
    }
"""
BODY = 9  # Its first line.
# `k` per cent of the numbers pass the test, at random or all together.
BRANCH = """for (long step = 0; step < steps; step++) {
      for (long i = 0; i < n; i++) x[i] = k > 0 ? uniform() : 1.0 * i / n;
      for (long i = 0; i < n; i++)
        if (x[i] < 0.01 * labs(k))
          sum += tgamma(x[i]);
      }"""
SPARSE = """long *start = calloc(n + 1, 8); int *column = calloc(9 * n, 4);
      for (long i = 0; i < n; i++) start[i + 1] = start[i] + 9;
      for (long at = 0; at < 9 * n; at++) column[at] = (at / 9 + (long)(k * uniform())) % n, x[at / 9] = at;
      for (long step = 0; step < steps; step++)
        for (long i = 0; i < n; i++)
          for (long at = start[i]; at < start[i + 1]; at++) y[i] += x[column[at]];"""
SEARCH = """for (long i = 0; i < n; i++) x[i] = (i + uniform()) / n;
      for (long step = 0; step < steps; step++) {
        long low = 0, high = n;
        for (double wanted = uniform(); high - low > 1;)
          if (x[(low + high) / 2] > wanted) high = (low + high) / 2; else low = (low + high) / 2;
        y[0] += x[low];
      }
      sum = y[0];"""


def modelled(project, body, *arguments, machine=SAVED, **build):
    request = project.request(project.write("data.c", PROGRAM.replace("BODY", body)), arguments, **build)
    return api.predict(*request, machine=machine, settings=project.settings)


def test_a_branch_on_computed_numbers_gets_the_chance_that_they_give_it(project):
    rare, often = (modelled(project, BRANCH, 2000, 10**6, percent) for percent in (10, 90))
    assert "model-glimpse" in assumed(often) and often.executed_seconds < often.seconds / 20
    calls = 0.8 * 2e9 * 1e-9 * MACHINE.calls_ns["tgamma"]
    assert often.seconds - rare.seconds == pytest.approx(calls, rel=0.2)


def test_a_branch_is_missed_only_if_its_ways_follow_no_pattern(project):
    random, ordered = (loop_at(modelled(project, BRANCH, 2000, 10**6, percent), BODY + 2) for percent in (50, -50))
    assert 0.9 < (random.seconds - ordered.seconds) / (1e9 * MACHINE.core.branch_miss_cycles * CYCLE) < 1.8


def test_no_figure_rests_on_a_heuristic_chance(project):
    result = modelled(project, BRANCH, 10**11, 10, 10)
    assert (result.status, result.seconds) == ("partial", None)
    assert f"data.c:{BODY + 3} is taken" in result.reason


ESCAPE = """for (long j = 0; j < n; j++) for (long i = 0; i < n; i++) {
        double a = 3.0 * i / n - 2, b = 3.0 * j / n - 1.5, u = 0, v = 0;
        for (long round = 0; TEST; round++) { double t = u * u - v * v + a; v = 2 * u * v + b, u = t, sum++; }
      }"""
LATE = """for (long step = 0; step < steps; step++) for (long i = 0; i < n; i++) {
        x[i] += 1;
        if (x[i] * (1 + k * (i % 1000)) > 20 + k * 2000) y[i] = tgamma(1 + 1 / x[i]);
      }"""


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        (ESCAPE.replace("TEST", "round < k && u * u + v * v < 4"), (1500, 1, 1000)),
        (ESCAPE.replace("TEST", "u * u + v * v + 1e-3 * round < 4"), (1500, 1, 0)),
        (LATE, (10**6, 100, 0)),
        (LATE, (10**6, 100, 1)),
    ],
)
def test_no_figure_rests_on_a_start_that_is_unlike_the_rest(project, body, arguments):
    result = modelled(project, body, *arguments)
    assert (result.status, result.seconds) == ("partial", None)


def test_an_index_array_is_followed_to_where_it_points(project):
    rows, steps = 300_000, 300

    def bytes_per_entry(band):
        result = modelled(project, SPARSE, rows, steps, band)
        return max(loop.bytes["L2"] for loop in result.roofline.loops) / (9 * rows * steps)

    assert bytes_per_entry(50) == pytest.approx(4 + (8 + 8 + 16) / 9, rel=0.1)  # With `start`, `x` and `y` once a row.
    assert bytes_per_entry(rows) == pytest.approx(4 + 64, abs=3)


def test_no_figure_rests_on_an_index_array_that_was_not_seen(project):
    body = """int *to = calloc(n, 4);
      for (long i = 0; i < n; i++) to[i] = n * uniform(), x[i] = i;
      for (long step = 0; step < steps; step++) for (long i = 0; i < n; i++) y[i] += x[to[i]];"""
    result = modelled(project, body, 10**11, 1000, 0)
    assert (result.status, result.seconds) == ("partial", None) and "index array" in result.reason
    assert result.seconds_range[1] > 3 * result.seconds_range[0] > 0


def test_a_binary_search_has_its_depth_and_misses_half_of_its_branches(project):
    result = modelled(project, SEARCH, 1024, 10**9, 0)
    assert loop_at(result, BODY + 3).iterations == pytest.approx(10 * 10**9, rel=0.01)
    assert result.roofline.loops[0].limit == "branch misses"
    assert 1 < result.seconds / (5e9 * MACHINE.core.branch_miss_cycles * CYCLE) < 2.5


@pytest.mark.parametrize("call", ["cblas_dgemm(102, 111, 111, m, 20, 30, 1.0, x, m, x, 30, 0.0, y, m)", "fortran"])
def test_a_call_of_blas_takes_its_operations_at_the_files_rate(project, call):
    if call == "fortran":
        call = 'dgemm_("N", "N", &m, &(int){20}, &(int){30}, &sum, x, &m, x, &(int){30}, &sum, y, &m)'
    body = f"""void cblas_dgemm(int, int, int, int, int, int, double, double *, int, double *, int, double, double *, int);
      void dgemm_(char *, char *, int *, int *, int *, double *, double *, int *, double *, int *, double *, double *, int *);
      for (long step = 1; step <= steps; step++) {{ int m = step * k; {call}; }}"""
    file = project.write("blas.json", json.dumps(json.loads(SAVED.read_text()) | {"blas_gflops": {"dgemm": 0.5}}))
    result = modelled(project, body, 10**6, 100, 300, machine=file, libraries=("blas",))
    assert result.seconds == pytest.approx(2 * 5050 * 300 * 20 * 30 / 0.5e9, rel=0.02)


@pytest.mark.parametrize("accesses", [1, 100, 5000, 10**6])
def test_random_accesses_cover_as_many_lines_as_chance_has_it(accesses):
    lines = 4000
    novelty = [math.exp(-1.5 * 2**power / lines) for power in range(11)]
    pieces = Locality((novelty, novelty), 1.0).pieces(0, accesses, lines)
    assert pieces == pytest.approx(lines * (1 - (1 - 1 / lines) ** accesses), rel=0.05)
