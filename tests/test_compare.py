"""check's verdict, diff and merge."""

import json

import msgspec
import pytest
from conftest import EXAMPLES, ROOT, loop_at

from loopcast import api
from loopcast.errors import InputError
from loopcast.results import saving, schema
from loopcast.workflows.verdict import judge

HEAT, STEPS, CELLS = EXAMPLES / "heat.c", 64, 38
RARE = """
    #include <math.h>
    #include <stdio.h>
    double x[1000];
    int main(void) {
      int hits = 0;
      for (int step = 0; step < 1000; step++)
        for (int i = 0; i < 1000; i++) {
          x[i] = sin(x[i] + step * i);
          if (x[i] > 0.999)
            hits++;
        }
      printf("%d", hits);
    }
"""


def test_check_gives_the_error_of_each_class_and_the_worst_line(project):
    done = project.command("check", project.write("rare.c", RARE), "--time", "none", "-o", "check.json")
    result = api.load(project.folder / "check.json")
    classes = {each.kind: each for each in result.comparison.class_errors}
    assert sum(each.measured for each in classes.values()) == sum(row.measured_count for row in result.blocks)
    assert [kind for kind, each in classes.items() if each.off] == ["static"]
    assert done.returncode == 0 and "rare.c:10" in done.stdout.partition("Worst blocks")[2]


def test_check_gates_on_the_time(project):
    runs = {
        limit: project.command("check", HEAT, "--tolerance", limit, "--", 50, 50) for limit in ("0", "100000%", "15")
    }
    assert [done.returncode for done in runs.values()] == [1, 0, 2]
    assert "--tolerance is 0%" in runs["0"].stderr and "Real run" in runs["0"].stdout
    assert project.command("check", HEAT, "--tolerance", "5%", "--time", "none", "--", 50, 50).returncode == 2


@pytest.mark.parametrize("fault", [{"wrong_exact_counts": 1}, {"wrong_formulas": 1}, {"time_error": None}])
def test_what_fails_a_check(fault):
    result = api.load(ROOT / "tests/saved/heat.json")
    result.comparison = schema.Comparison(measured_seconds=1, **{"time_error": 0.05, "wrong_exact_counts": 0} | fault)
    assert len(judge(result, 0.1).comparison.failures) == 1


def test_a_prediction_differs_from_its_profile_only_in_estimates(project):
    found = api.diff(project.predict(HEAT, 30, 7), project.profile(HEAT, 30, 7)).difference
    assert found.same_build and not found.loops
    assert {each.function for each in found.blocks} == {"hottest"}  # Its running maximum is an estimate.


def test_diff_of_two_sizes_saves_and_shows(project):
    for steps in (7, 21):
        project.command("profile", HEAT, "-o", f"{steps}.json", "--", 30, steps)
    done = project.command("diff", "7.json", "21.json", "--blocks", "-o", "diff.json")
    assert "+200.0%" in done.stdout and done.stdout == project.command("show", "diff.json", "--blocks").stdout
    changes = {each.line: each for each in api.load(project.folder / "diff.json").difference.loops}
    assert changes[CELLS].iterations == (7 * 28**2, 21 * 28**2)
    assert project.command("diff", "diff.json", "7.json").returncode == 2


def test_diff_follows_loops_through_an_edit(project):
    edited = project.write(
        "heat.c", "/* One more line. */\n" + HEAT.read_text().replace("int step = 1;", "int step = 0;")
    )
    found = api.diff(project.profile(HEAT, 30, 7), project.profile(edited, 30, 7)).difference
    assert not found.same_build
    assert {each.line: each.iterations for each in found.loops}[STEPS + 1] == (7, 8)
    assert all(None not in each.iterations for each in found.loops)


def test_merge_adds_up_and_averages(project):
    runs = [project.profile(HEAT, *arguments) for arguments in ((30, 7), (30, 7), (12, 100))]
    before = [saving.to_json(each) for each in runs]
    total, mean = api.merge(runs), api.merge(runs, "mean")
    for name in ("blocks", "edges", "calls"):
        assert sum(row.count for row in getattr(total, name)) == sum(
            row.count for run in runs for row in getattr(run, name)
        )
    cells = loop_at(total, CELLS)
    assert (cells.iterations, cells.exact) == (14 * 28**2 + 100 * 10**2, True)
    assert (cells.trips.minimum, cells.trips.maximum, cells.trips.unrecorded_entries) == (10, 28, 0)
    assert (loop_at(mean, STEPS).iterations, loop_at(mean, STEPS).exact) == (38, False)
    assert all(row.exact for row in api.merge(runs[:2], "mean").loops)
    assert api.merge([api.merge(runs[:2]), runs[2]]).loops == total.loops
    assert [saving.to_json(each) for each in runs] == before
    assert msgspec.json.decode(saving.to_json(mean), type=schema.Result) == mean


def test_merge_of_a_prediction_and_a_profile(project):
    project.command("predict", HEAT, "-o", "a.json", "--", 30, 7)
    project.command("profile", HEAT, "-o", "b.json", "--", 30, 9)
    merged = json.loads(project.command("merge", "a.json", "b.json", "--mean", "-o", "c.json", "--json").stdout)
    assert (merged["kind"], merged["seconds"], merged["edges"]) == ("prediction", None, [])
    assert loop_at(api.load(project.folder / "c.json"), STEPS).iterations == 8
    assert not any(row["trips"] for row in merged["loops"])
    twice = api.merge([project.folder / "a.json"] * 2)
    assert twice.seconds == pytest.approx(2 * api.load(project.folder / "a.json").seconds)


def test_merge_refuses_two_builds(project):
    with pytest.raises(InputError, match="another build"):
        api.merge([project.profile(HEAT, 30, 7), project.profile(EXAMPLES / "poisson.c", 10)])
