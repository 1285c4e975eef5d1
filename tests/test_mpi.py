"""MPI programs: simulated ranks are held against real ones, and against counts and times worked out by hand."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest
from conftest import EXAMPLES, assumed, loop_at

from loopcast import api
from loopcast.errors import InputError, ProgramFailure
from loopcast.execute.placement import Cluster
from loopcast.timing import sampling
from loopcast.timing.jitter import jitter
from loopcast.timing.representatives import represent
from loopcast.timing.steps import plan_steps, skipped
from loopcast.workflows.mpi import clocks, network

MPICH, OPEN_MPI = "mpicc.mpich", "mpicc.openmpi"
HALO = EXAMPLES / "halo.c"
PLATFORM = """<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="c" prefix="n" suffix="" radical="0-3" speed="1Gf" bw="1GBps" lat="50us"/>
</platform>
"""


@pytest.fixture(autouse=True)
def open_mpi_as_root(monkeypatch):
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")


def program(body, before=""):
    """`body` begins on line 2."""
    start = "int main(int argc, char **argv) { MPI_Init(&argc, &argv); int rank, ranks; "
    start += "MPI_Comm_rank(WORLD, &rank); MPI_Comm_size(WORLD, &ranks);"
    headers = "".join(f"#include <{name}.h>\n" for name in ("mpi", "stdio", "stdlib", "unistd"))
    spin = "static void spin(int n) { for (int i = 0; i < n; i++) putchar('.'); }"
    return f"{headers}#define WORLD MPI_COMM_WORLD\n{before}\n#line 1\n{spin} {start}\n{body.strip()}\nreturn MPI_Finalize(); }}\n"


def predict(project, source, ranks, *arguments, time="none", stdin=None, **options):
    request = project.request(source, arguments, stdin)
    return api.predict(*request, ranks=ranks, time=time, budget=200, settings=project.settings, **options)


def check(project, source, ranks, *arguments, mpicc=MPICH, **options):
    """Each rank's exact counts, calls and bytes equal those of a real run."""
    request = project.request(source, arguments, mpicc=mpicc)
    result = api.check(*request, ranks=ranks, time="none", budget=200, settings=project.settings, **options)
    assert not result.comparison.failures
    assert result.ranks == ranks
    return result


def is_exact(result):
    return all(row.exact for row in (*result.loops, *result.messages))


def message(result, call):
    rows = [row for row in result.messages if row.call == call]
    return sum(row.calls for row in rows), sum(row.bytes for row in rows)


def test_halo_exchange_counts_as_worked_out_by_hand_and_as_open_mpi_does(project):
    result = check(project, HALO, 6, 31, 7, mpicc=OPEN_MPI)
    assert is_exact(result)
    assert loop_at(result, 34).iterations == 31 * 31 * 7
    # Three rows of two tiles have three edges of 31 cells between them, and each is crossed both ways.
    assert message(result, "MPI_Isend") == (6 * 4 * 7, 3 * 31 * 2 * 8 * 7)
    assert message(result, "MPI_Bcast") == (6, 6 * 8)
    column = result.loops.index(loop_at(result, 34))
    cells = {rank: each.iterations[column] // 7 for each in result.mpi.counts for rank in each.ranks}
    assert cells == {0: 11 * 16, 1: 11 * 15, 2: 10 * 16, 3: 10 * 15, 4: 10 * 16, 5: 10 * 15}
    assert {each.name: each.value for each in result.inputs}.items() <= {"sizes_1": 7, "ranks": 6}.items()


@pytest.mark.parametrize(("name", "mpicc"), [("wavefront.f90", MPICH), ("transpose.cpp", OPEN_MPI)])
def test_examples_count_as_real_runs_do(project, name, mpicc):
    assert is_exact(check(project, EXAMPLES / name, 3, 20, 4, mpicc=mpicc))


EVERY_CALL = program("""
int n = rank ? 0 : 5, got = 0, mine[2] = {rank + 1, 2}, all[64], more[64], counts[9], starts[9], total = 0;
int next = (rank + 1) % ranks, last = (rank + ranks - 1) % ranks;
MPI_Request requests[2];
MPI_Bcast(&n, 1, MPI_INT, 0, WORLD); spin(n);
MPI_Reduce(mine, &got, 1, MPI_INT, MPI_SUM, ranks - 1, WORLD); spin(got);
got = rank; MPI_Allreduce(MPI_IN_PLACE, &got, 1, MPI_INT, MPI_MAX, WORLD); spin(got);
MPI_Scan(mine, &got, 1, MPI_INT, MPI_SUM, WORLD); spin(got);
for (int i = 0; i < ranks; i++) counts[i] = 1 + i % 2, starts[i] = total, total += counts[i];
MPI_Allgather(mine, 1, MPI_INT, all, 1, MPI_INT, WORLD); spin(all[last]);
MPI_Alltoall(all, 1, MPI_INT, more, 1, MPI_INT, WORLD); spin(more[next]);
MPI_Allgatherv(mine, counts[rank], MPI_INT, all, counts, starts, MPI_INT, WORLD); spin(all[total - 1]);
MPI_Scatterv(all, counts, starts, MPI_INT, more, counts[rank], MPI_INT, 0, WORLD); spin(more[0]);
MPI_Gatherv(mine, counts[rank], MPI_INT, more, counts, starts, MPI_INT, 1, WORLD); spin(rank == 1 ? more[total - 1] : 0);
MPI_Gather(mine, 2, MPI_INT, more, 2, MPI_INT, 1, WORLD);
MPI_Scatter(more, 2, MPI_INT, all, 2, MPI_INT, 1, WORLD); spin(all[0]);
MPI_Iallreduce(mine, &got, 1, MPI_INT, MPI_SUM, WORLD, requests); MPI_Wait(requests, MPI_STATUS_IGNORE); spin(got);
MPI_Send_init(&n, 1, MPI_INT, next, 0, WORLD, requests); MPI_Recv_init(&got, 1, MPI_INT, last, 0, WORLD, requests + 1);
for (int step = 0; step < 3; step++) {
  n = rank + step; MPI_Startall(2, requests); MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); spin(got);
}
MPI_Request_free(requests); MPI_Request_free(requests + 1);
struct { double x; int n; } pair = {0, rank + 3}; MPI_Datatype type, types[] = {MPI_DOUBLE, MPI_INT};
MPI_Aint places[] = {0, 8}, lower, extent; MPI_Type_create_struct(2, (int[]){1, 1}, places, types, &type);
MPI_Type_commit(&type); MPI_Type_get_extent(type, &lower, &extent); MPI_Bcast(&pair, 1, type, 1, WORLD);
spin(pair.n * extent);
got = rank + 7; MPI_Sendrecv_replace(&got, 1, MPI_INT, rank ? MPI_PROC_NULL : 1, 1, rank == 1 ? 0 : MPI_PROC_NULL, 1,
                                     WORLD, MPI_STATUS_IGNORE); spin(got);
struct { double x; int at; } best = {rank % 4, rank};
MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD); spin(best.at);
MPI_Type_size(MPI_DOUBLE_INT, &got); spin(got);
long wide = rank + 9; if (rank) MPI_Bcast(&wide, 8, MPI_BYTE, 0, WORLD); else MPI_Bcast(&wide, 1, MPI_LONG, 0, WORLD);
spin(wide);
MPI_Comm grid, row; int sizes[] = {ranks % 3 ? 1 : 3, 0}, periods[] = {0, 1}; sizes[1] = ranks / sizes[0];
MPI_Cart_create(WORLD, 2, sizes, periods, 0, &grid); MPI_Cart_sub(grid, periods, &row);
MPI_Cart_shift(row, 0, 1, &n, &got); spin(10 * n + got);
MPI_Status status; MPI_Isend(all, 1 + rank % 3, MPI_INT, next, 2, WORLD, requests);
MPI_Probe(last, 2, WORLD, &status); MPI_Get_count(&status, MPI_INT, &got); spin(got);
MPI_Recv(more, got, MPI_INT, last, 2, WORLD, &status); MPI_Wait(requests, MPI_STATUS_IGNORE);
MPI_Comm half; MPI_Comm_split(WORLD, rank % 2, -rank, &half); MPI_Comm_rank(half, &got); spin(got);
MPI_Barrier(half); MPI_Comm_free(&half);
srand(rank); MPI_Barrier(WORLD); spin(rand() % 50); MPI_Barrier(WORLD); spin(rand() % 50);
""")


@pytest.mark.parametrize("ranks", [2, 5, 9])
def test_sizes_are_carried_by_every_kind_of_call(project, ranks):
    assert is_exact(check(project, project.write("a.c", EVERY_CALL), ranks, mpicc=OPEN_MPI))


def test_a_rank_alone_is_told_what_it_was_in_the_simulation(project):
    """Told anything else, it would make too few passes through the sampled loop, and get no time."""
    source = EVERY_CALL.replace("{ for (int i = 0; i < n; i++) putchar('.'); }", "{ told = 3 * told + n; }").replace(
        "return MPI_Finalize();",
        "volatile double x = 1; for (long i = 0; i < 200000000 + told % 1000003; i++) x = x * 0.5 + 1;"
        "if (rank == 0) for (unsigned i = 0; i < told % 7; i++) MPI_Comm_rank(WORLD, &n); return MPI_Finalize();",
    )
    result = predict(project, project.write("a.c", "static unsigned told;\n" + source), 3, time="sampled")
    assert (result.status, result.time_method) == ("complete", "sampled")


FORTRAN = """
    module state
      integer :: n, unit
    end module
    program ring
      use state
      {use}
      implicit none
      {include}
      integer :: rank, ranks, error, i, got, requests(2), status(MPI_STATUS_SIZE), half
      real(8) :: u(1000)
      character(16) :: name
      call mpi_init(error)
      call mpi_comm_rank(MPI_COMM_WORLD, rank, error)
      call mpi_comm_size(MPI_COMM_WORLD, ranks, error)
      write (name, '(a, i0)') 'out', rank
      open (10, file=name)
      n = rank + 1
      call mpi_comm_split(MPI_COMM_WORLD, mod(rank, 2), rank, half, error)
      call mpi_allreduce(MPI_IN_PLACE, n, 1, MPI_INTEGER, MPI_SUM, half, error)
      call mpi_irecv(got, 1, MPI_INTEGER, mod(rank + 1, ranks), 0, MPI_COMM_WORLD, requests(1), error)
      call mpi_isend(n, 1, MPI_INTEGER, mod(rank + ranks - 1, ranks), 0, MPI_COMM_WORLD, requests(2), error)
      call mpi_waitall(2, requests, MPI_STATUSES_IGNORE, error)
      u = rank
      do i = 1, got
        write (10, *) i
      end do
      call mpi_sendrecv_replace(u, 1000, MPI_DOUBLE_PRECISION, rank, 1, rank, 1, MPI_COMM_WORLD, status, error)
      if (u(1) < 0) stop
      call mpi_finalize(error)
    end
"""


@pytest.mark.parametrize(("use", "include", "mpicc"), [("use mpi", "", OPEN_MPI), ("", "include 'mpif.h'", MPICH)])
def test_fortran_ranks_have_their_own_globals_and_units(project, use, include, mpicc):
    source = project.write("a.f90", FORTRAN.format(use=use, include=include))
    assert loop_at(predict(project, source, 3), 24).iterations == 4 + 2 + 4
    assert sorted(path.name for path in project.folder.iterdir()) == ["a.f90"]
    assert is_exact(check(project, source, 3, mpicc=mpicc))
    assert len((project.folder / "out2").read_text().splitlines()) == 4


def test_a_section_for_a_nonblocking_call_is_refused(project):
    source = project.write("a.f90", """
        use mpi_f08
        type(MPI_Request) :: request
        integer :: w(4, 4)
        call MPI_Init()
        call MPI_Irecv(w(2, :), 4, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, request)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        do i = 1, w(2, 3)
          print *, i
        end do
        call MPI_Finalize()
        end
    """)  # fmt: skip
    with pytest.raises(InputError, match=r"MPI_Irecv at .*a.f90:5 is given an array section"):
        predict(project, source, 2)


def test_a_common_block_is_sent_by_its_first_array_and_steps_that_print_are_skipped(project):
    source = project.write("a.f90", """
        include 'mpif.h'
        integer :: sizes(6), steps
        common /input/ sizes, steps
        call mpi_init(ierr)
        call mpi_comm_rank(MPI_COMM_WORLD, me, ierr)
        write (*, '(a)') 'starting'
        open (2, file='absent', status='old', iostat=ierr)
        steps = merge(20000, 1, me == 0 .and. ierr /= 0)
        if (ierr == 0) read (2, *) steps
        call mpi_bcast(sizes, 7, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr)
        do i = 1, steps
          call mpi_barrier(MPI_COMM_WORLD, ierr)
        end do
        call mpi_finalize(ierr)
        end
    """)  # fmt: skip
    result = predict(project, source, 3, time="sampled")
    assert loop_at(result, 11).iterations == 3 * 20000
    assert result.mpi.simulated_steps < 30


def test_counts_that_depend_on_the_order_of_messages_are_estimates(project):
    source = project.write("a.c", program("""
int n = rank, flag = 0; double part = 0.1 * rank, sum; MPI_Request request; MPI_Status status;
if (rank) MPI_Send(&n, 1, MPI_INT, 0, 0, WORLD);
else for (int i = 1; i < ranks; i++) MPI_Recv(&n, 1, MPI_INT, argc > 1 ? MPI_ANY_SOURCE : i, 0, WORLD, &status);
for (int i = 0; i < n; i++) putchar('.');
MPI_Ibarrier(WORLD, &request);
while (!flag) MPI_Test(&request, &flag, &status);
MPI_Allreduce(&part, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
for (int i = 0; i < 10 * sum; i++) putchar('.');
for (int i = 0; i < 1e9 * MPI_Wtick(); i++) putchar('.');
for (int i = 0; i < rank; i++) putchar('.');
MPI_Datatype gaps; MPI_Type_vector(2, 1, 2, MPI_INT, &gaps); MPI_Type_commit(&gaps); int six[6] = {rank};
if (argc > 2) MPI_Bcast(six, 2, gaps, 1, WORLD), spin(six[0]);
"""))  # fmt: skip
    named, any_source = predict(project, source, 3), predict(project, source, 3, "any")
    assert [row.line for row in named.loops if row.entries and not row.exact] == [7, 9, 10]
    assert [row.line for row in any_source.loops if row.entries and not row.exact] == [5, 7, 9, 10]
    assert {"any-source", "message-order", "reduction-order"} <= assumed(any_source)
    assert not loop_at(predict(project, source, 3, "any", "gaps"), 1).exact
    assert [row.call for row in named.messages if not row.exact] == ["MPI_Test"]


CONVERGES = program("""
double *u = malloc(1000 * sizeof *u), change = 1;
for (int i = 0; i < 1000; i++) u[i] = rank + 1;
while (change > 1e-3) {
  double own = 0;
  for (int i = 0; i < 1000; i++) own = u[i] *= 0.5;
  MPI_Allreduce(&own, &change, 1, MPI_DOUBLE, MPI_MAX, WORLD);
}
""")


def test_steps_that_the_computation_decides_are_found_by_running_all_ranks(project):
    source = project.write("a.c", CONVERGES)
    result = predict(project, source, 4, time="sampled")
    assert (loop_at(result, 4).iterations, loop_at(result, 4).exact) == (4 * 12, True)  # 4 / 2**12 < 1e-3
    assert result.seconds
    told = predict(project, source, 4, assume=["a.c:4=100"])
    assert message(told, "MPI_Allreduce") == (400, 3200)
    assert not is_exact(told)


PING_PONG = program("""
int bytes = atoi(argv[1]); char *data = malloc(bytes); MPI_Request requests[2];
MPI_Send_init(data, bytes, MPI_CHAR, !rank, 0, WORLD, requests);
for (int step = 0; step < atoi(argv[2]); step++) {
  if (rank == 0) MPI_Start(requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
  MPI_Recv(data, bytes, MPI_CHAR, !rank, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(data, bytes, MPI_CHAR, 0, 0, WORLD);
}
""")


def test_time_is_latency_plus_size_over_bandwidth_and_payloads_take_no_memory(project):
    source, network = project.write("a.c", PING_PONG), {"latency": 0.5, "bandwidth": 1e9, "ranks_per_node": 1}
    result = predict(project, source, 2, 10**9, 100_000, time="sampled", **network)
    assert result.seconds == pytest.approx(2 * 100_000 * (0.5 + 1), rel=0.001)
    assert result.mpi.communication_seconds.mean == pytest.approx(result.seconds, rel=0.001)
    assert result.mpi.simulated_steps < 30
    assert message(result, "MPI_Recv") == (200_000, 200_000 * 10**9)
    assert result.peak_bytes == pytest.approx(10**9, rel=0.01)
    assert (result.mpi.network.source, result.mpi.network.latency, result.mpi.nodes) == ("given", 0.5, 2)


def test_a_platform_finds_its_traces_in_a_folder_of_any_name(project):
    (project.folder / "R&D, café").mkdir()
    project.write("R&D, café/slow.txt", "0 1e3\n")
    hosts = "".join(f'<host id="{name}" speed="1Gf"/>' for name in "ab")
    link = '<link id="l" bandwidth="1GBps" latency="0s" bandwidth_file="slow.txt"/>'
    zone = f'<zone id="z" routing="Full">{hosts}{link}<route src="a" dst="b"><link_ctn id="l"/></route></zone>'
    platform = project.write("R&D, café/p.xml", re.sub("<cluster.*/>", zone, PLATFORM))
    result = predict(project, project.write("a.c", PING_PONG), 2, 10**6, 1, time="sampled", platform=platform)
    assert result.seconds == pytest.approx(2 * 10**6 / 1e3, rel=0.15)  # SMPI's model corrects the bandwidth a little.


def test_skipped_steps_take_as_long_as_simulated_ones(project, monkeypatch):
    options = {"time": "sampled", "latency": 1.0, "ranks_per_node": 1}
    skipping = predict(project, HALO, 12, 48, 400, **options)
    monkeypatch.setattr(clocks, "plan_steps", lambda *ignored: [])
    whole = predict(project, HALO, 12, 48, 400, **options)
    assert skipping.mpi.simulated_steps < 30 < whole.mpi.simulated_steps
    assert skipping.seconds == pytest.approx(whole.seconds, rel=0.01)
    assert [(row.calls, row.bytes) for row in skipping.messages] == [(row.calls, row.bytes) for row in whole.messages]


def test_steps_are_skipped_although_a_clock_reaches_their_cut_exit(project):
    source = project.write("a.c", program("""
static double u[1000]; double start = MPI_Wtime(), change, longest;
for (int step = 0; step < 1000000; step++) {
  for (int i = 0; i < 1000; i++) u[i] = 0.5 * u[i] + 1;
  MPI_Allreduce(u, &change, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  start = MPI_Wtime() - start; MPI_Allreduce(&start, &longest, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  if (change < 1e-9) break;
}
"""))  # fmt: skip
    result = predict(project, source, 4, time="sampled", assume=["a.c:3=5000"])
    assert result.mpi.simulated_steps < 30 < 5000 <= result.mpi.steps


IN_STEP = program("""
volatile double x = 1;
for (int step = 0; step < atoi(argv[1]); step++) {
  for (long i = 0; i < 1000000; i++) x = x * 0.5 + 1;
  MPI_Barrier(WORLD);
}
""")


def test_ranks_in_step_wait_for_whichever_is_held_up(project, monkeypatch):
    """The largest of 16 normal deviates is 1.77 on average."""
    variance = 1e-7
    monkeypatch.setattr(sampling, "jitter", lambda loops: variance)
    result = predict(project, project.write("a.c", IN_STEP), 16, 400, time="sampled", latency=0.0, ranks_per_node=1)
    deviation = (variance * result.mpi.compute_seconds.mean / 400) ** 0.5
    assert result.mpi.waiting_seconds.mean == pytest.approx(400 * 1.77 * deviation, rel=0.35)
    assert result.mpi.simulated_steps < 30


@pytest.mark.parametrize("seed", range(5))
def test_jitter_is_the_variance_in_a_second_whatever_the_stretches_and_the_trend(seed):
    rng, stretches = random.Random(seed), []
    for at in range(2000):
        work = rng.uniform(2e-3, 2e-2)
        stretches.append(((1 + at / 4000) * rng.gauss(work, (1e-6 * work) ** 0.5), work))
    assert jitter([stretches]) == pytest.approx(1.25e-6, rel=0.25)
    assert jitter([[(rng.uniform(2e-3, 2e-2), 1.0) for _ in range(50)]]) < 0.04**2 * 2e-2  # Unlike work is no noise.
    assert jitter([stretches[:3]]) == 0


def test_ranks_that_sleep_in_turn_wait_for_each_other(project):
    body = "for (int step = 0; step < 40; step++) { if (step % ranks == rank) usleep(5000); MPI_Barrier(WORLD); }"
    result = predict(project, project.write("a.c", program(body)), 4, time="sampled")
    assert result.seconds == pytest.approx(4 * result.mpi.compute_seconds.mean, rel=0.3)


def test_threads_in_calls_at_once_get_counts_and_no_time(project):
    source = project.write("a.c", program("""
#pragma omp parallel num_threads(2)
{
  double out = 0, in; int tag = omp_get_thread_num() ^ rank;
  MPI_Sendrecv(&out, 1, MPI_DOUBLE, !rank, tag, &in, 1, MPI_DOUBLE, !rank, tag, WORLD, MPI_STATUS_IGNORE);
}
""", "#include <omp.h>").replace("MPI_Init(&argc, &argv)", "MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &argc)"))  # fmt: skip
    result = predict(project, source, 2)
    assert (message(result, "MPI_Sendrecv"), "deadlock-unchecked" in assumed(result)) == ((4, 32), True)
    result = predict(project, source, 2, time="sampled")
    assert (result.seconds, "Several threads of a rank" in result.reason) == (None, True)


def test_another_machine_gives_its_cores_and_its_network(project):
    saved = json.loads((Path(__file__).parent / "saved" / "machine.json").read_text())
    figures = {"source": "measured", "latency": 0.5, "bandwidth": 1e9, "node_latency": 0.25, "node_bandwidth": 2e9}
    machine = project.write("machine.json", json.dumps(saved | {"cores": 2, "network": figures}))

    def seconds(*options):
        arguments = project.write("a.c", PING_PONG), "--np", 2, "--machine", machine, *options, "--json"
        result = json.loads(project.command("predict", *arguments, "--", 10**9, 100).stdout)
        assert (result["time_method"], result["mpi"]["network"]["source"]) == ("model", "measured")
        return result["seconds"]

    assert seconds() == pytest.approx(200 * (0.25 + 0.5), rel=0.01)
    assert seconds("--ranks-per-node", 1) == pytest.approx(200 * (0.5 + 1), rel=0.01)


def test_ranks_wait_for_the_busiest(project):
    source = project.write("a.c", program("""
volatile double x = 1;
for (int step = 0; step < 100; step++) {
  for (long i = 0; i < (rank == 2 ? 100000000 : 1000); i++) x = x * 0.5 + 1;
  MPI_Barrier(WORLD);
}
"""))  # fmt: skip
    result = predict(project, source, 4, time="sampled")
    busiest = result.mpi.compute_seconds.maximum
    assert [round(row.waiting_seconds / busiest, 1) for row in result.mpi.per_rank] == [1, 1, 0, 1]
    assert result.seconds == pytest.approx(busiest, rel=0.02)
    assert 2 in result.mpi.sampled_ranks
    assert "default-network" in assumed(result)


def test_time_is_withheld_where_received_numbers_decide_the_work(project):
    source = project.write("a.c", program("""
static double x[1000]; volatile double sum = 0;
for (int step = 0; step < 1000; step++) {
  for (int i = 0; i < 1000; i++) x[i] = rank + 0.5 * i;
  MPI_Bcast(x, 1000, MPI_DOUBLE, 1, WORLD);
  for (int i = 0; i < 1000; i++) if (x[i] > 0.7) for (int j = 0; j < 100000; j++) sum += j;
}
"""))  # fmt: skip
    result = predict(project, source, 2, time="sampled")
    assert (result.status, result.seconds) == ("partial", None)
    assert "a.c:6" in result.reason


def test_persistent_messages_thread_levels_and_waits_for_the_clock(project):
    source = project.write("a.c", program("""
int provided, n = 0, got = 0; MPI_Request requests[2]; MPI_Status statuses[2];
MPI_Query_thread(&provided); if (provided < MPI_THREAD_FUNNELED) MPI_Abort(WORLD, 1);
MPI_Send_init(&n, 1, MPI_INT, (rank + 1) % 3, 0, WORLD, requests);
MPI_Recv_init(&got, 1, MPI_UNSIGNED, (rank + 2) % 3, 0, WORLD, requests + 1);
for (int step = 0; step < 50; step++) { n = step; MPI_Startall(2, requests); MPI_Waitall(2, requests, statuses); spin(got); }
for (double start = MPI_Wtime(); MPI_Wtime() - start < 0.001;) MPI_Comm_rank(WORLD, &n);
""").replace("MPI_Init(&argc, &argv)", "MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &argc)"))  # fmt: skip
    result = predict(project, source, 3, time="sampled")
    assert (loop_at(result, 1).iterations, loop_at(result, 1).exact) == (3 * 49 * 50 // 2, True)
    assert not loop_at(result, 7).exact


def test_waiting_for_any_request_where_some_go_nowhere(project):
    source = project.write("a.c", program("""
double in, out = 0; MPI_Request requests[2]; int index;
for (int step = 0; step < 5; step++) {
  MPI_Irecv(&in, 1, MPI_DOUBLE, rank ? rank - 1 : MPI_PROC_NULL, 0, WORLD, requests);
  MPI_Isend(&out, 1, MPI_DOUBLE, rank < 3 ? rank + 1 : MPI_PROC_NULL, 0, WORLD, requests + 1);
  for (int i = 0; i < 2; i++) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE), spin(index >= 0);
}
"""))  # fmt: skip
    assert loop_at(predict(project, source, 4, time="sampled"), 1).iterations == 4 * 5 * 2


def test_a_receive_that_is_posted_a_step_ahead_is_no_deadlock(project):
    source = project.write("a.c", program("""
double in, out = 0; MPI_Request request;
MPI_Irecv(&in, 1, MPI_DOUBLE, !rank, 0, WORLD, &request);
for (int step = 0; step < 10000; step++) {
  MPI_Send(&out, 1, MPI_DOUBLE, !rank, 0, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (step < 9999) MPI_Irecv(&in, 1, MPI_DOUBLE, !rank, 0, WORLD, &request);
}
"""))  # fmt: skip
    assert message(predict(project, source, 2), "MPI_Irecv") == (20_000, 160_000)


TROUBLE = program("""
double x[2] = {0}; MPI_Win window; int n = 0;
if (*argv[1] == 'd' && rank < 2) MPI_Recv(x, 1, MPI_DOUBLE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
if (*argv[1] == 'd' && rank == 2) MPI_Barrier(WORLD);
if (*argv[1] == 'u') MPI_Win_fence(0, window);
if (*argv[1] == 'a') { if (rank == 1) puts("the grid is too small"), MPI_Abort(WORLD, 3); MPI_Barrier(WORLD); }
if (*argv[1] == 'r') MPI_Send(x, 1, MPI_DOUBLE, 99, 0, WORLD);
if (*argv[1] == 'f') { FILE *file = fopen("kept", "w"); fputs("lost", file); fclose(file); remove("a.c"); }
if (*argv[1] == 'e') spin(!getenv("PMI_RANK"));
spin(scanf("%d", &n) == 1 ? n : 1);
""")


def test_troubles_are_named_with_their_lines(project):
    source = project.write("a.c", TROUBLE)
    places = r"ranks 0-1: waiting in MPI_Recv at .*a.c:3\n +rank 2: waiting in MPI_Barrier at .*a.c:4\n +rank 3: "
    for mode, error, text in [
        ("deadlock", ProgramFailure, places),
        ("unsupported", InputError, r"MPI_Win_fence at .*a.c:5, which predict does not support"),
        ("abort", ProgramFailure, r"Rank 1 called MPI_Abort at .*a.c:6, with status 3(.|\n)*the grid is too small"),
        ("rank", ProgramFailure, r"MPI_Send at .*a.c:7 failed on rank"),
    ]:
        with pytest.raises(error, match=text):
            predict(project, source, 4, mode)


def test_ranks_change_no_files_and_only_the_first_reads_standard_input(project):
    source, kept, stdin = project.write("a.c", TROUBLE), project.write("kept", "mine"), project.write("in", "7 8 9")
    result = predict(project, source, 3, "files", stdin=stdin, time="sampled")
    assert loop_at(result, 1).iterations == 7 + 1 + 1
    assert not any(row.exact for row in predict(project, source, 3, "environment").loops)
    assert (kept.read_text(), source.exists()) == ("mine", True)


def test_bad_requests_name_the_remedy(project, monkeypatch, tmp_path):
    serial = project.write("serial.c", "int main(void) { return 0; }")
    code = "declare i32 @MPI_Barrier(i32)\ndefine i32 @main() {\n%r = call i32 @MPI_Barrier(i32 1)\nret i32 0\n}\n"
    small, other = project.write("small.xml", PLATFORM), project.write("other.xml", PLATFORM.replace("bw=", "wb="))
    for source, options, text in [
        (serial, {}, "makes no MPI call"),
        (project.write("mpich.ll", code), {}, "compiled for another MPI.*Give its sources"),
        (
            project.write("b.c", program("MPI_Aint at; MPI_Get_address(&rank, &at); MPI_Get_address(&ranks, &at);")),
            {},
            "b.c:2",
        ),
        (HALO, {"platform": small}, "has 4 hosts, too few"),
        (HALO, {"platform": other}, "SimGrid cannot use --platform"),
        (HALO, {"platform": serial}, "not a SimGrid platform"),
        (HALO, {"platform": small, "latency": 1.0}, "Leave out --latency"),
    ]:
        with pytest.raises(InputError, match=text):
            predict(project, source, 5, 10, 1, **options)
    (tmp_path / "cc").symlink_to(shutil.which("cc"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="apt install libsimgrid-dev"):
        predict(project, HALO, 2, 10, 1)


def test_commands(project):
    platform = project.write("p.xml", "\ufeff" + PLATFORM.replace("\n", "\r\n"))
    done = project.command("predict", HALO, "--np", 8, "--ranks-per-node", 2, "--platform", platform, "--", 40, 10)
    assert "8 on 4 nodes" in done.stdout and "the platform" in done.stdout and "MPI_Allreduce" in done.stdout
    options = "--np", 2, "--latency", "2us", "--bandwidth", "80Gb/s", "--time", "none", "--json"
    figures = json.loads(project.command("predict", HALO, *options, "--", 40, 10).stdout)["mpi"]["network"]
    assert (figures["latency"], figures["bandwidth"]) == (2e-6, 1e10)
    launcher = "--mpicc", MPICH, "--launcher", "mpiexec.mpich -np {np}"
    real = json.loads(project.command("profile", HALO, "--np", 2, *launcher, "--json", "--", 40, 10).stdout)
    (reduced,) = (row for row in real["messages"] if row["call"] == "MPI_Allreduce")
    assert (real["ranks"], reduced["line"], reduced["calls"], reduced["bytes"]) == (2, 74, 20, 160)
    assert reduced["seconds"] > 0
    assert "MPICH" in real["mpi"]["library"]
    done = project.command("check", HALO, "--np", 2, "--launcher", "no-such-launcher", "--", 40, 10)
    assert (done.returncode, "cannot run no-such-launcher" in done.stderr) == (2, True)
    assert "tile->columns" in project.command("loops", HALO).stdout


def test_the_network_is_measured_under_the_launcher(project):
    with project.program(project.write("a.c", "int main(void) {}")) as opened:
        measured = network.measure(opened.workshop, Cluster(2), OPEN_MPI)
        with pytest.raises(ProgramFailure, match="did not start two ranks"):
            network.measure(opened.workshop, Cluster(2, launcher="env NP={np}"), MPICH)
    assert min(measured.node_latency, measured.node_bandwidth, measured.startup_seconds) > 0
    assert measured.latency is None  # Both ranks were on this node.
    given = Cluster(4, latency=3.0).network(measured)
    assert (given.latency, given.node_latency) == (3.0, measured.node_latency)


@pytest.mark.parametrize("seed", range(20))
def test_only_closed_steps_are_skipped_and_only_after_their_like_were_measured(seed):
    rng = random.Random(seed)
    signatures = rng.choices(range(rng.randint(1, 400)), k=3000)
    balances = [rng.random() < 0.1 for _ in signatures]
    plan, measured = plan_steps(signatures, balances, 10**9), []
    for signature, is_open, word in zip(signatures, balances, plan, strict=True):
        measured += [signature] * (word % 4 == 1)
        assert word % 4 != 2 or (not is_open and measured.count(signature) >= 3)
    assert skipped(plan)


def test_few_ranks_stand_for_all():
    assert represent([[100, 0], [99, 0], [101, 0], [1, 80], [2, 81], [100, 0]], [1.0, 1.0]) in (
        [0, 0, 0, 3, 3, 0],
        [0, 0, 0, 4, 4, 0],
    )


def test_saved_predictions_still_open():
    saved = api.load(Path(__file__).parent / "saved" / "halo.json")
    assert (saved.ranks, saved.mpi.network.source, message(saved, "MPI_Allreduce")) == (4, "default", (40, 320))
