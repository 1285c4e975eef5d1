"""Sweeps: their points, templates, resuming, and running on a cluster."""

import csv
import json
import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import ROOT, loop_at
from distributed import LocalCluster

from loopcast import api
from loopcast.errors import InputError
from loopcast.execute.cores import own_cores
from loopcast.workflows.calibrate import typical_machine
from loopcast.workflows.sweep import kept
from loopcast.workflows.sweep.grid import make_grid
from loopcast.workflows.sweep.points_file import read_points

# The loop on line 14 runs SCALE * n * (m + extra) times, where the file, standard input and $EXTRA each add to m.
PROGRAM = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    #include "scale.h"
    double sum;
    int main(int argc, char **argv) {
      long n = atol(argv[1]), m = 1, piped = 0, extra = getenv("EXTRA") ? atol(getenv("EXTRA")) : 0;
      if (n < 0) return puts("n is negative"), 3;
      FILE *file = fopen("input.txt", "r");
      if (file && fscanf(file, "m = %ld", &m) != 1) return puts("bad input"), 4;
      if (argc > 2 && argv[2][0] == 'p' && scanf("m = %ld", &piped) != 1) return 5;
      if (argc > 2 && argv[2][0] == 's') usleep(300000);
      long trips = SCALE * n * (m + piped + extra);
      for (long i = 0; i < trips; i++) sum += 1.0 / (i + 1);
      printf("%g\\n", sum);
    }
"""


@pytest.fixture
def source(project):
    project.write("scale.h", "#ifndef SCALE\n#define SCALE 1\n#endif\n")
    return project.write("sums.c", PROGRAM)


def sweep(project, source, *arguments, stdin=None, defines=(), progress=lambda doing: None, time="none", **options):
    request = project.request(source, arguments or ["{n}"], stdin, defines=defines)
    return api.sweep(*request, time=time, settings=replace(project.settings, progress=progress), **options)


def trips(found):
    return [point.result and loop_at(point.result, 14).iterations for point in found.points]


def reused(found):
    return [point.reused for point in found.points]


def test_a_grid_fills_arguments_macros_and_templates_and_builds_once_for_each_macro(project, source):
    template = project.write("input.txt", "m = {m}\n{kept}\n")
    before, said = template.stat(), []
    found = sweep(
        project, source, defines=("SCALE={k}",), vary={"k": [2, 3], "n": [10, 100], "m": [5, 7]},
        templates=[template], progress=said.append,
    )  # fmt: skip
    assert [point.values for point in found.points][:2] == [{"k": 2, "n": 10, "m": 5}, {"k": 2, "n": 10, "m": 7}]
    assert trips(found) == [k * n * m for k in (2, 3) for n in (10, 100) for m in (5, 7)]
    building = {line.split()[1] for line in said if "Compiling" in line or "Building" in line}
    assert building == {"1", "5"}
    assert template.read_text() == "m = {m}\n{kept}\n" and template.stat().st_mtime_ns == before.st_mtime_ns
    assert found.notes == ["{kept} in a template has no values, and was left as it is."]

    linked = project.write("elsewhere/real input", "m = {m}\n")
    template.unlink(), template.symlink_to(linked)
    found = sweep(project, source, 10, "piped", stdin=template, vary={"m": [2, 3]}, templates=[template])
    assert trips(found) == [40, 60]
    with pytest.raises(InputError, match="never opened this file"):
        linked.write_text("m = 1")
        sweep(project, source, 10, vary={"m": [2, 3]}, templates=[project.write("other.txt", "{m}")])


def test_a_point_is_reused_only_while_all_that_it_rests_on_is_unchanged(project, source, monkeypatch):
    def interrupt(doing):
        if doing.startswith("Point 2"):
            raise KeyboardInterrupt

    def again(expected, is_reused=False, **options):
        found = sweep(project, source, vary={"n": [10]}, **options)
        assert (trips(found), reused(found)) == ([expected], [is_reused])

    with pytest.raises(KeyboardInterrupt):
        sweep(project, source, vary={"n": [10, 20]}, progress=interrupt)
    monkeypatch.setenv("SSH_CONNECTION", "another login")
    found = sweep(project, source, vary={"n": [10, 20]})
    assert (trips(found), reused(found)) == ([10, 20], [True, False])
    again(10, fresh=True)
    again(10, budget=29)
    for m in (2, 3):  # A file that was missing appears, and then changes.
        project.write("input.txt", f"m = {m}")
        again(10 * m)
    again(30, is_reused=True)
    monkeypatch.setenv("EXTRA", "1")
    again(40)
    for text in ("", "main"):
        again(40, controls=api.Controls(functions=project.write("whole.txt", text)))
    project.write("scale.h", "#define SCALE 2\n")
    again(80)
    monkeypatch.setattr(kept, "remembered", lambda workshop: typical_machine())  # As after `calibrate`.
    again(80)
    again(80, is_reused=True)


def test_the_command_keeps_the_other_points_of_one_that_fails_and_saves_them(project, source):
    project.write("points.csv", "n,note\n3000000,=1+1\n-1,bad\n9000000,$x^$\n")
    words = "sweep sums.c --points points.csv -o sweep.json --csv sweep.csv --plot sweep.svg -- {n} {note}".split()
    done = project.command(*words)
    assert done.returncode == 0 and "Of 3 points, 1 failed." in done.stdout and "n is negative" in done.stdout
    assert project.command("show", "sweep.json").stdout == done.stdout
    found = api.load(project.folder / "sweep.json")
    assert trips(found) == [3_000_000, None, 9_000_000] and found.status == "partial"
    assert found.points[2].speedup == found.points[0].seconds / found.points[2].seconds
    with (project.folder / "sweep.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["n"], row["note"], row["status"]) for row in rows] == [
        ("3000000", "'=1+1", "complete"), ("-1", "bad", "failed"), ("9000000", "$x^$", "complete"),
    ]  # fmt: skip
    assert float(rows[2]["seconds"]) == found.points[2].seconds
    assert "Time (s)" in (project.folder / "sweep.svg").read_text()

    done = project.command("sweep", "sums.c", "--vary", "n=-1,-2", "--time", "none", "--", "{n}")
    assert done.returncode == 1 and "Every point failed. At n=-1" in done.stderr
    done = project.command("sweep", "sums.c", "--points", "points.csv", "--csv", "points.csv", "--", "{n}", "{note}")
    assert done.returncode == 2 and "--csv points.csv exists" in done.stderr


def running(marker):
    """The predicted programs that have this argument."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            words = (process / "cmdline").read_bytes().split(b"\0")
            if words[0] == b"./a.out" and marker.encode() in words:
                found.add(words[1])
    return found


def test_an_interrupted_command_says_how_to_resume_and_does(project, source):
    marker = f"sleep-interrupted-{os.getpid()}"
    words = ["sweep", "sums.c", "--vary", "n=1,2,3", "--json", "--", "{n}", marker]
    process = project.start(*words)
    while process.poll() is None and b"2" not in running(marker):
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    assert "run this again to resume" in process.communicate()[1] and not running(marker)
    points = json.loads(project.command(*words).stdout)["points"]
    assert [point["status"] for point in points] == ["complete"] * 3
    assert points[0]["reused"] and not points[2]["reused"]


def test_workers_that_share_a_host_take_turns(project, source, monkeypatch):
    marker, seen, ended = f"sleep-dask-{os.getpid()}", [], threading.Event()

    def watch():
        while not ended.wait(0.03):
            seen.append(running(marker))

    project.write("input.txt", "m = {m}")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=2, local_directory=project.temporary, **loopback) as cluster:
        monkeypatch.chdir(project.folder)  # The workers are elsewhere.
        threading.Thread(target=watch, daemon=True).start()
        try:
            found = sweep(
                project, Path("sums.c"), "{n}", marker, vary={"n": [1, 2, -1, 3], "m": [5]}, time="sampled",
                templates=[Path("input.txt")], scheduler=cluster.scheduler_address,
            )  # fmt: skip
        finally:
            ended.set()
    assert trips(found) == [5, 10, None, 15] and "n is negative" in found.points[2].reason
    assert max(map(len, seen)) == 1 and set().union(*seen) >= {b"1", b"2", b"3"}


def test_cores_are_free_again_after_a_failure():
    def refuse(doing):
        raise TimeoutError(doing)

    with own_cores(lambda doing: None), pytest.raises(TimeoutError, match="another sweep"), own_cores(refuse):
        pass
    with own_cores(lambda doing: None):
        pass


@pytest.mark.parametrize(
    "content",
    [
        b"n,tol\n10,1e-3\n20,0.5\n",
        b"\xef\xbb\xbfn,tol\r\n10,1e-3\r\n20,0.5",
        b'\n n , tol ,\r10, "1e-3" ,\r\r20,0.5,\r,,\r10,1e-3\r',
        b"sep=;\nn;;tol;Remarks, if any\n1.00E+01;;1e-3;caf\xe9\n20;;0.5\n",
        "Runs; with n, as planned\n\nN,Tol\n\uff11\uff10,1e-3\n20,0.5\n".encode(),
        "n\ttol\n10\t1e-3\n20\t0.5\n".encode("utf-16"),
    ],
)
def test_points_are_read_as_spreadsheets_save_them(tmp_path, content):
    (tmp_path / "points.csv").write_bytes(content)
    rows, _ = read_points(tmp_path / "points.csv", {"n", "tol"})
    assert make_grid(rows, []).points == [{"n": 10, "tol": "1e-3"}, {"n": 20, "tol": 0.5}]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["1"], {}, "nothing to vary"),
        (["{N}"], {"vary": {"n": [1]}}, "Add --vary N="),
        (["{{n}}"], {"vary": {"n": [1]}}, "n is varied but used nowhere"),
        (["{n}"], {"vary": {"n": [1, " "]}}, "is empty"),
        (["{n}"], {"vary": {"n": "12"}}, "must be a list"),
        (["{n}"], {"vary": {"n x": [1]}}, "cannot be a name"),
        (["1"], {"ranks": [0]}, "whole numbers from 1"),
        (["1"], {"ranks": [1], "vary": {"np": [2]}}, "given values twice"),
        (["{n}{m}"], {"vary": {"n": range(200), "m": range(200)}}, "40,000 points"),
        (["{n}{m}"], {"points": "n,m\n1\n"}, "points.csv:2: give one value for each of n, m"),
        (["{n}"], {"points": "1,2\n3,4\n"}, "no column is used"),
        (["{n}"], {"points": "n;m\n1,5;2\n"}, "decimal comma"),
        (["{n}"], {"points": 'title\nn,m\n"12,000",2\n'}, "points.csv:3: 12,000 has a mark between its thousands"),
        (["{n}"], {"points": "n;m\n1.000;2\n"}, "If it is a fraction, write 1.0000"),
        (["{n}"], {"points": "n\n#REF!\n"}, "a spreadsheet's error"),
        (["{n}"], {"points": "n\n"}, "a line of values"),
        (["{n}"], {"vary": {"n": [1]}, "templates": ["absent.nml"]}, "cannot be read"),
        (["{n}"], {"vary": {"n": [1]}, "templates": ["sums.c"]}, "is a source"),
        (["{n}"], {"vary": {"n": [1]}, "scheduler": "nonsense://"}, "no Dask scheduler answers"),
    ],
)
def test_bad_requests_name_their_cause(project, source, monkeypatch, arguments, options, message):
    monkeypatch.chdir(project.folder)
    if "points" in options:
        options = {"points": project.write("points.csv", options["points"])}
    with pytest.raises(InputError, match=message):
        sweep(project, source, *arguments, **options)


def test_a_saved_sweep_still_opens_unless_it_is_damaged(tmp_path):
    damaged = json.loads((ROOT / "tests/saved/heat.sweep.json").read_text())
    del damaged["points"][0]
    (tmp_path / "damaged.json").write_text(json.dumps(damaged))
    with pytest.raises(InputError, match="series do not match"):
        api.load(tmp_path / "damaged.json")
    found = api.load(ROOT / "tests/saved/heat.sweep.json")
    assert [point.values["n"] for point in found.points] == [100, 200]
    assert [loop_at(point.result, 38).iterations for point in found.points] == [98**2 * 50, 198**2 * 50]


def test_threads_are_an_axis_and_a_fortran_namelist_a_template(project):
    source = project.write(
        "team.f90",
        """
        program team
          use omp_lib
          integer :: cells, i, unit
          real(8) :: total = 0
          namelist /settings/ cells
          open (newunit=unit, file='team.nml', status='old')
          read (unit, nml=settings)
          do i = 1, cells * omp_get_max_threads()
            total = total + sqrt(real(i, 8))
          end do
          print *, total
        end
        """,
    )
    template = project.write("team.nml", "&settings\r\n cells = {threads}00\r\n/\r\n")
    for is_reused in (False, True):
        found = sweep(project, source, "unread", threads=[1, 3], templates=[template])
        assert [loop_at(point.result, 8).iterations for point in found.points] == [100, 900]
        assert found.axis == "threads" and reused(found) == [is_reused] * 2
