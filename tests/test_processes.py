"""`profile`: nothing is lost or mixed, among threads and processes or however a run ends."""

import json
import shutil
import signal
import subprocess
import time

import pytest
from conftest import ROOT, loop_at

from loopcast import api
from loopcast.errors import InputError, ProgramFailure

# After 5 steps, it ends as argv[1] says.
ENDINGS = """
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    volatile long sink;
    static void work(long n) { for (long i = 0; i < n; i++) sink++; }
    static void on_alarm(int number) { _exit(0); }
    static int overflow(int depth) { volatile char room[999]; room[depth & 1] = 1; return overflow(depth + 1) + room[0]; }
    static void end(char how) {
      if (how == 'x') exit(0);
      if (how == '_') _exit(0);
      if (how == 'q') quick_exit(0);
      if (how == 'e') execlp("true", "true", NULL);
      if (how == '3') puts("the mesh is tangled"), exit(3);
      if (how == 'a') abort();
      if (how == 'o') overflow(0);
      if (how == 'h') signal(SIGALRM, on_alarm), raise(SIGALRM);
      if (how == 'k') raise(SIGKILL);
      if (how == 'w') printf("%200000s", ""), fclose(fopen("waiting", "w")); /* A full pipe waits for loopcast. */
      if (how == 'f' && !fork()) work(7), fork(), work(1000), wait(0), _exit(0);
      if (how == 'K' && !fork()) raise(SIGKILL);
      if (how == 'v' && !vfork()) execlp("true", "true", NULL);
      if (how == 'd' && !fork()) usleep(100000), work(7), exit(0);
      if (how == 'd') exit(0);
      if (how == 'f' || how == 'K' || how == 'v') wait(0), work(30), exit(0);
    }
    int main(int argc, char **argv) {
      for (long step = 1;; step++) {
        work(100);
        if (step == 5) end(*argv[1]);
      }
    }
"""
WORK, STEPS = 7, 29


def counts(result, line):
    return loop_at(result, line).entries, loop_at(result, line).iterations


@pytest.fixture
def endings(project):
    return project.write("endings.c", ENDINGS)


@pytest.fixture
def counting(project, endings):
    api.emit_profiler(api.Build((endings,)), project.folder / "counting", settings=project.settings)
    return project.folder / "counting"


def test_a_run_that_ends_early_keeps_its_counts(project, endings):
    for how, status, exact, reason in [
        *((how, "complete", True, "") for how in "x_qe"),
        ("3", "partial", True, "ended with status 3. It last printed: the mesh is tangled"),
        ("a", "partial", False, "ended by SIGABRT"),
        ("o", "partial", False, "ended by SIGSEGV"),
        ("h", "partial", False, "signal handlers"),
    ]:
        result = project.profile(endings, how)
        assert (result.status, {row.exact for row in (*result.loops, *result.blocks)}) == (status, {exact}), how
        assert reason in (result.reason or "")
        assert (counts(result, WORK), counts(result, STEPS)) == ((5, 500), (1, 5)), how
        assert loop_at(result, STEPS).trips.maximum == 5
    with pytest.raises(ProgramFailure, match="left no counts"):
        project.profile(endings, "k")


def test_forked_children_count_once(project, endings):
    for how, entries, iterations in [("f", 9, 500 + 7 + 2000 + 30), ("v", 6, 530), ("d", 6, 507)]:
        result = project.profile(endings, how)
        assert result.status == "complete"
        assert (counts(result, WORK), counts(result, STEPS)) == ((entries, iterations), (1, 5))
        assert sum(each.iterations * each.copies for each in loop_at(result, WORK).trips.series) == iterations
    killed = project.profile(endings, "K")
    assert killed.status == "partial" and "1 of the forked children" in killed.reason


def signal_when_waiting(project, process, number):
    deadline = time.monotonic() + 150
    while not (project.folder / "waiting").exists():
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.01)
    process.send_signal(number)
    return process.communicate(timeout=60)[0]


def hold_interrupted(result):
    assert result.status == "partial" and not any(row.exact for row in (*result.loops, *result.blocks))
    assert min(row.count for row in (*result.blocks, *result.edges, *result.calls)) >= 0
    (entered, steps), (entries, iterations) = counts(result, STEPS), counts(result, WORK)
    assert entered == 1 and steps >= 5 and abs(entries - steps) <= 1 and abs(iterations - 100 * steps) <= 100


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_loopcast_leaves_a_partial_result(project, endings, number):
    process = project.start("profile", endings, "-o", "real.json", "--", "w")
    assert "Partial" in signal_when_waiting(project, process, number) and process.returncode == 0
    hold_interrupted(api.load(project.folder / "real.json"))
    assert not [*project.temporary.iterdir()]


def test_a_signal_to_a_batch_job_leaves_a_partial_file(project, counting):
    process = subprocess.Popen([counting, "w"], cwd=project.folder)
    signal_when_waiting(project, process, signal.SIGTERM)
    assert process.returncode == -signal.SIGTERM
    hold_interrupted(api.load(project.folder))


def test_each_process_leaves_its_own_file(project, endings, counting):
    project.command("profile", endings, "--", "f", PROFILING_OUTDIR="direct")
    project.run(counting, "f", PROFILING_OUTDIR="new/folder")
    for folder in (project.folder / "direct", project.folder / "new/folder"):
        files = sorted(folder.iterdir())
        assert sorted(loop_at(api.load(file), WORK).iterations for file in files) == [530, 1000, 1007]
        shutil.copy(files[0], folder / "copy.lcprof")
        whole = json.loads(project.command("show", folder, "--json").stdout)
        assert (whole["status"], whole["arguments"], whole["ranks"]) == ("complete", ["f"], 1)
        assert [row["iterations"] for row in whole["loops"] if row["line"] == WORK] == [2537]
        assert whole["fingerprint"] == project.profile(endings, "x").fingerprint
    refused = project.run(counting, "x", PROFILING_OUTDIR="endings.c/counts")
    assert refused.returncode == 125 and "PROFILING_OUTDIR" in refused.stderr


def test_ranks_are_summed_but_runs_are_not(project, counting):
    def run(rank):
        project.run(counting, "x", PROFILING_OUTDIR="job", PMI_RANK=str(rank), PMI_SIZE="3")

    run(2), run(0)
    short = api.load(project.folder / "job")
    assert (short.status, short.reason) == ("partial", "There are no counts from rank 1.")
    run(1)
    whole = api.load(project.folder / "job")
    assert (whole.status, whole.ranks, counts(whole, WORK)) == ("complete", 3, (15, 1500))
    assert [(each.copies, each.entries) for each in loop_at(whole, WORK).trips.series] == [(3, 5)]
    run(0), run(1), run(2)
    with pytest.raises(InputError, match="holds 2 runs"):
        api.load(project.folder / "job")
    assert [counts(each, WORK) for each in api.load_runs(project.folder / "job")] == [(15, 1500)] * 2


def test_an_input_has_a_value_only_where_the_ranks_agree(project):
    source = project.write("share.c", """
        #include <stdlib.h>
        volatile int sink;
        int main() {
          int steps = atoi(getenv("STEPS")), rows = atoi(getenv("PMI_RANK"));
          for (int i = 0; i < steps; i++) for (int j = 0; j < rows; j++) sink++;
        }
    """)  # fmt: skip
    api.emit_profiler(api.Build((source,)), project.folder / "share", settings=project.settings)
    for rank in "01":
        project.run("./share", STEPS="9", PMI_RANK=rank, PMI_SIZE="2")
    assert {each.name: each.value for each in api.load(project.folder).inputs} == {"steps": 9, "rows": None}


def test_bad_files_are_named_for_what_they_are(project, counting):
    project.run(counting, "x")
    (file,) = project.folder.glob("*.lcprof")
    good = file.read_bytes()
    for content, words in [
        *((good[:length], "truncated") for length in (0, 5, 200, len(good) - 3)),
        (b"\x7fELF\xff", "not a profile"),
        (good.replace(b'"format":1', b'"format":2'), "newer loopcast"),
        (good.replace(b'"counters":[', b'"counters":[1,'), "damaged"),
        (good.replace(b'"series":[[', b'"series":[[99'), "damaged"),
        (good.replace(b'"probes":[', b'"probes":[1],"x":['), "damaged"),
        (good[:-100] + b'"}', "can read"),
    ]:
        file.write_bytes(content)
        for path in (file, project.folder):
            with pytest.raises(InputError, match=words):
                api.load(path)
    with pytest.raises(InputError, match="holds no"):
        api.load(project.temporary)


def test_a_saved_file_still_opens():
    result = api.load(ROOT / "tests/saved/triangle.lcprof")
    assert (counts(result, 5), loop_at(result, 5).pattern, result.inputs[0].value) == ((10, 45), "linear", 10)


def test_emit_replaces_only_its_own_kind(project, endings, counting):
    assert project.command("profile", endings, "--emit", counting).returncode == 0
    mine = shutil.copy("/bin/true", project.folder / "solver")
    for words in (["--emit", mine], ["--emit", endings], ["--emit", "new", "--", "x"]):
        assert project.command("profile", endings, *words).returncode == 2
    assert endings.read_text().startswith("#include") and not project.run(mine).returncode


THREADS = """
    #include <pthread.h>
    #include <unistd.h>
    volatile long sink, is_running;
    static void *work(void *size) {
      for (int step = 0; step < 20000; step++)
        for (long i = 0; i < (long)size; i++)
          if (i % 3 == 0) sink++;
      if (size == (void *)3) pthread_exit(0);
      return 0;
    }
    static void *linger(void *unused) { is_running = 1; for (;;) sink++; }
    int main(int argc, char **argv) {
      pthread_t threads[4];
      for (int round = 0; round < 10; round++) {
        for (long t = 0; t < 4; t++) pthread_create(&threads[t], 0, work, (void *)(t + 1));
        for (long t = 0; t < 4; t++) pthread_join(threads[t], 0);
      }
      if (argc > 1) for (pthread_create(threads, 0, linger, 0); !is_running;) usleep(1000);
    }
"""


def test_threads_lose_no_counts(project):
    source = project.write("threads.c", THREADS)
    result = project.profile(source)
    assert result.status == "complete" and (counts(result, 5), counts(result, 6)) == (
        (40, 800_000),
        (800_000, 2_000_000),
    )
    assert {row.count for row in result.blocks if (row.line, row.block) == (7, "if.then")} == {1_000_000}
    trips = loop_at(result, 6).trips
    assert (trips.minimum, trips.mean, trips.maximum, trips.unrecorded_entries) == (1, 2.5, 4, 0)
    assert sum(each.copies for each in trips.series) <= 4
    unfinished = project.profile(source, "linger")
    assert unfinished.status == "partial" and "other threads" in unfinished.reason


@pytest.mark.parametrize("threads", [1, 3])
def test_openmp_loses_no_counts(project, threads):
    source = project.write("team.f90", """
        program team
          integer :: step, i, j
          real :: a(300, 300) = 0
          do step = 1, 20
            !$omp parallel do private(j) schedule(dynamic)
            do i = 1, 300
              do j = 1, i
                a(j, i) = a(j, i) + step
              end do
            end do
          end do
          print *, a(1, 1)
          stop
        end
    """)  # fmt: skip
    build, invocation = api.Build((source,)), api.Invocation(threads=threads)
    result = api.profile(build, invocation, settings=project.settings)
    assert result.status == "complete" and counts(result, 7) == (6000, 20 * 300 * 301 // 2)
    trips = loop_at(result, 7).trips
    assert (trips.minimum, trips.maximum, trips.unrecorded_entries) == (1, 300, 0)
