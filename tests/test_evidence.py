"""What profiles of smaller runs settle, and what they must not."""

import json
import math
import random

import pytest
from conftest import EXAMPLES, assumed, loop_at

from loopcast import api
from loopcast.errors import InputError
from loopcast.timing import laws

POISSON, SWEEPS = EXAMPLES / "poisson.c", 30
GRADIENTS = """
    program gradients
      implicit none
      real(8), allocatable :: r(:,:), p(:,:), q(:,:)
      real(8) :: old, new, first
      integer :: n, step, i, j
      read *, n
      allocate(r(0:n+1,0:n+1), p(0:n+1,0:n+1), q(0:n+1,0:n+1))
      r = 0; q = 0
      do j = 1, n
        do i = 1, n
          r(i,j) = exp(real(i, 8) / n) * j / n
        end do
      end do
      p = r; old = sum(r*r); first = old
      do step = 1, 100000
        do j = 1, n
          do i = 1, n
            q(i,j) = 4*p(i,j) - p(i-1,j) - p(i+1,j) - p(i,j-1) - p(i,j+1)
          end do
        end do
        r = r - old / sum(p*q) * q
        new = sum(r*r)
        if (new < 1d-16 * first) exit
        p = r + new / old * p; old = new
      end do
      print *, step
    end
"""


def saved(project, source, *arguments, **build):
    path = project.folder / f"profile{len(list(project.folder.glob('profile*')))}.json"
    api.save(project.profile(source, *arguments, **build), path)
    return path


def predict(project, source, profiles, *arguments, time="none", budget=30, **build):
    request = project.request(source, arguments, **build)
    return api.predict(*request, profiles=profiles, time=time, budget=budget, settings=project.settings)


def test_jacobi_at_four_times_the_largest_size(project):
    profiles = [saved(project, POISSON, size) for size in (12, 18, 24)]
    result, real = predict(project, POISSON, profiles, 96), loop_at(project.profile(POISSON, 96), SWEEPS).iterations
    row = loop_at(result, SWEEPS)
    assert row.iterations == pytest.approx(real, rel=0.1)
    assert row.iterations_range[0] <= real <= row.iterations_range[1]
    assert not row.exact and result.status == "complete"
    assert assumed(result) >= {"profiled-iterations"} and not assumed(result) & {"cut-loop", "assumed-iterations"}
    assert loop_at(result, 9).iterations == row.iterations * 94**2


def test_a_law_gives_a_time_that_no_budget_could(project):
    profiles = [saved(project, POISSON, size) for size in (16, 24, 32)]
    result = predict(project, POISSON, profiles, 600, time="sampled", budget=20)
    row = loop_at(result, SWEEPS)
    assert result.time_method == "sampled" and result.seconds > 20
    assert result.seconds_range[1] / result.seconds > row.iterations_range[1] / row.iterations > 1


def test_conjugate_gradients_sized_on_standard_input(project):
    source = project.write("gradients.f90", GRADIENTS)
    given = {size: project.write(f"{size}.in", f"{size}\n") for size in (20, 30, 40, 160)}
    profiles = [saved(project, source, stdin=given[size]) for size in (20, 30, 40)]
    real = loop_at(project.profile(source, stdin=given[160]), 15).iterations
    assert loop_at(predict(project, source, profiles, stdin=given[160]), 15).iterations == pytest.approx(real, rel=0.1)


def test_a_profile_of_the_same_size_is_taken_as_it_is(project):
    profiles = [saved(project, POISSON, size) for size in (20, 30)]
    row = loop_at(predict(project, POISSON, profiles, 20), SWEEPS)
    assert row.iterations == loop_at(api.load(profiles[0]), SWEEPS).iterations and not row.exact


@pytest.mark.parametrize(
    ("runs", "asked", "why"),
    [([(16,)], (3000,), "two sizes"), ([(12, 1e-4), (18, 1e-4), (24, 1e-4)], (3000, 1e-12), "argv[2]")],
)
def test_what_the_profiles_do_not_show_is_no_headline(project, runs, asked, why):
    result = predict(
        project, POISSON, [saved(project, POISSON, *run) for run in runs], *asked, time="sampled", budget=2
    )
    assert (result.status, result.seconds) == ("partial", None)
    assert any(each.id == "no-growth-law" and why in each.text for each in result.assumptions)


def test_a_profile_that_reached_the_cap_gives_no_law(project):
    source = project.write(
        "capped.c", POISSON.read_text().replace("change > tolerance", "change > tolerance && sweeps < 500")
    )
    result = predict(project, source, [saved(project, source, size) for size in (10, 20, 30)], 6000, budget=0.5)
    assert any(each.id == "no-growth-law" and "cap" in each.text for each in result.assumptions)


STEPPED = """
    #include <stdio.h>
    #include <stdlib.h>
    int main(int argc, char **argv) {
      int n = atoi(argv[1]), steps = atoi(argv[2]);
      double *u = calloc(n, sizeof *u), start = 1, fading = atof(argv[3]), pace = *argv[4] == 's' ? 2 : 1;
      for (int step = 0; step < steps; step++, start *= fading) {
        for (int i = 0; i < n; i++) u[i] = start;
        while (u[n / 2] > 1e-9)
          for (int i = 0; i < n; i++) u[i] *= 1 - pace / n;
      }
      printf("%g", u[0]);
    }
"""


@pytest.mark.parametrize(
    ("fading", "steps", "method", "why"),
    [(1, 1000, "jacobi", None), (0.5, 10, "jacobi", None), (0.5, 1000, "jacobi", "level"), (1, 10, "sor", "argv[4]")],
)
def test_a_law_needs_like_steps_and_the_same_method(project, fading, steps, method, why):
    source = project.write("stepped.c", STEPPED)
    profiles = [saved(project, source, size, 10, fading, "jacobi") for size in (20, 30, 40)]
    result = predict(project, source, profiles, 40_000 if why else 400, steps, fading, method, budget=1)
    if why:
        assert any(each.id == "no-growth-law" and why in each.text for each in result.assumptions)
    else:
        true = sum(math.log(1e-9 / fading**step) / math.log(1 - 1 / 400) for step in range(steps))
        assert loop_at(result, 8).iterations == pytest.approx(true, rel=0.1)


def test_a_cap_bounds_the_range_of_a_law(project):
    source = project.write(
        "capped.c", POISSON.read_text().replace("change > tolerance", "change > tolerance && sweeps < 5000")
    )
    result = predict(project, source, [saved(project, source, size) for size in (12, 18, 24)], 120)
    row = loop_at(result, SWEEPS)
    assert row.iterations_range == (row.iterations, row.iterations) == (5000, 5000)
    assert any("cap ends it" in each.text for each in result.assumptions)


def test_branches_go_as_in_the_profile(project):
    source = project.write("rare.c", """
        #include <math.h>
        #include <stdio.h>
        #include <stdlib.h>
        int main(int argc, char **argv) {
          long n = atol(argv[1]); double sum = 0,
            x;
          for (long i = 0; i < n; i++)
            if ((x = sin(i)) > 0.99)
              for (int k = 0; k < 3; k++) sum += cos(k * x);
          printf("%f", sum);
        }
    """)  # fmt: skip
    result = predict(project, source, [saved(project, source, 20_000)], 10**11, budget=2)
    assert loop_at(result, 9).entries == pytest.approx(1e11 * (0.5 - math.asin(0.99) / math.pi), rel=0.02)
    assert "profiled-branches" in assumed(result) and not loop_at(result, 9).exact


def test_a_profile_of_another_build_is_refused(project):
    source = project.write("poisson.c", POISSON.read_text())
    profile = saved(project, source, 12)
    moved = project.write("elsewhere/poisson.c", "/* Moved. */\n" + POISSON.read_text())
    assert loop_at(predict(project, moved, [profile], 12, optimisation="3"), SWEEPS + 1).iterations > 100
    source.write_text(POISSON.read_text().replace("1e-8", "1e-9"))
    with pytest.raises(InputError, match="another build"):
        predict(project, source, [profile], 12)


def test_only_a_whole_profile_is_taken(project):
    project.command("predict", POISSON, "--time", "none", "-o", "guess.json", "--", 12)
    partial = saved(project, POISSON, 12)
    partial.write_text(json.dumps(json.loads(partial.read_text()) | {"status": "partial"}))
    project.command("merge", saved(project, POISSON, 12), saved(project, POISSON, 20), "-o", "both.json")
    refused = {"guess.json": "prediction", partial: "its end", "none.json": "none.json", "both.json": "several runs"}
    for name, why in refused.items():
        done = project.command("predict", POISSON, "--profile", name, "--", 12)
        assert done.returncode == 2 and why in done.stderr


@pytest.mark.parametrize("seed", range(40))
def test_a_known_law_is_found_again(seed):
    draw = random.Random(seed)
    power, factor, bend = draw.choice([1, 2]), draw.uniform(5, 50), draw.uniform(-0.08, 0.3)
    sizes = [*sorted(draw.sample(range(20, 100, 10), 4))]
    sizes.append(4 * sizes[-1])
    *counts, true = (round(factor * size**power * (1 + bend * math.log(size))) for size in sizes)
    found = laws.fit({"n": sizes, "other": [draw.randrange(2, 99) for _ in sizes]}, counts)
    assert found.middle == pytest.approx(true, rel=0.05) and found.low <= true <= found.high


def test_counts_that_follow_no_law_get_none():
    assert laws.fit({"n": [10, 20, 30, 40, 160]}, [50, 900, 120, 700]) is None


def test_profiles_of_real_ranks_settle_a_simulated_run(project):
    source = project.write("rod.c", """
        #include <math.h>
        #include <mpi.h>
        #include <stdlib.h>
        int main(int argc, char **argv) {
          int rank, size;
          MPI_Init(&argc, &argv);
          MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
          int n = atoi(argv[1]), own = atoi(argv[2]) / size;
          double *u = calloc(own, sizeof *u), change;
          do {
            change = 0;
            for (int i = 0; i < own; i++) {
              double step = (1 - u[i]) / n;
              u[i] += step, change = fmax(change, step * n);
            }
            MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
          } while (change > 1e-3);
          MPI_Finalize();
        }
    """)  # fmt: skip
    for size in (12, 18, 24):
        done = project.command("profile", source, "--mpicc", "mpicc.mpich", "-o", f"{size}.json", "--", size, 8)
        assert done.returncode == 0, done.stderr
    given = [word for size in (12, 18, 24) for word in ("--profile", f"{size}.json")]
    done = project.command("predict", source, *given, "--np", 4, "-o", "four.json", "--", 96, 40_000_000)
    assert done.returncode == 0, done.stderr
    result, steps = api.load(project.folder / "four.json"), math.log(1e-3) / math.log(1 - 1 / 96)
    (reduction,) = (row for row in result.messages if row.call == "MPI_Allreduce")
    assert reduction.calls == pytest.approx(4 * steps, rel=0.05) and not reduction.exact
    assert result.seconds and "profiled-iterations" in assumed(result)
    source.write_text(source.read_text().replace("1e-3", "1e-4"))
    assert "another build" in project.command("predict", source, *given, "--np", 4, "--", 96, 8).stderr


def test_a_law_that_fits_and_then_collapses_is_not_passed_over():
    """Real counts of Jacobi sweeps that end when no point changes by 1e-6. At large sizes they stop growing."""
    sizes, counts = [16, 24, 32, 48], [412, 881, 1486, 3046]
    near = laws.fit({"n": [*sizes, 192]}, counts)
    assert near.middle == pytest.approx(29601, rel=0.03) and near.low <= 29601 <= near.high
    assert [laws.fit({"n": [*sizes, far]}, counts) for far in (1000, 2000, 10_000)] == [None] * 3
