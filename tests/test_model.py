"""The model is checked against sums that can be done by hand, on machines that are edited to make one cost plain."""

import json
import random
from itertools import product

import pytest
from conftest import EXAMPLES, ROOT, assumed, loop_at

from loopcast import api
from loopcast.api.settings import workshop_of
from loopcast.errors import InputError
from loopcast.execute import limits
from loopcast.results import machine as machine_file
from loopcast.timing.model.boxes import Box, union
from loopcast.views.plotting import render
from loopcast.views.roofline import roofline_figure
from loopcast.workflows import calibrate

SAVED = ROOT / "tests" / "saved" / "machine.json"
MACHINE = machine_file.load(SAVED)
CYCLE = 1e-9 / MACHINE.core.ghz
HEAT = EXAMPLES / "heat.c"
KERNEL = """
    #include <math.h>
    #include <stdio.h>
    #include <stdlib.h>
    int main(int argc, char **argv) {
      long n = atol(argv[1]), steps = atol(argv[2]);
      double *a = calloc(n * n, 8), *b = calloc(n * n, 8), sum = argc;
      __asm__ volatile("" : : "r"(a), "r"(b) : "memory");
      for (long step = 0; step < steps; step++)
        for (long i = 0; i < n; i++)
          for (long j = 0; j < n; j++) BODY;
      printf("%g\\n", sum + a[n] + b[n]);
    }
"""
INNER = 10


def edited(project, change):
    fields = json.loads(SAVED.read_text())
    change(fields)
    return project.write("machine.json", json.dumps(fields))


def modelled(project, files, *arguments, machine=SAVED, assume=(), budget=30, **build):
    request = project.request(files, arguments, **build)
    return api.predict(*request, machine=machine, assume=assume, budget=budget, settings=project.settings)


def kernel(project, body, n, steps, **options):
    """The result, and its hottest loop."""
    result = modelled(project, project.write("kernel.c", KERNEL.replace("BODY", body)), n, steps, **options)
    assert result.time_method == "model"
    assert result.roofline.loops[0].id == loop_at(result, INNER).id
    return result, result.roofline.loops[0]


def test_a_sum_waits_for_each_addition_unless_it_may_be_reordered(project):
    additions = 600 * 600 * 1000
    _, strict = kernel(project, "sum += a[j]", 600, 1000)
    assert (strict.limit, strict.vector_bits) == ("dependence", 0)
    assert strict.operations == pytest.approx(additions, rel=0.01)
    assert strict.seconds == pytest.approx(additions * MACHINE.operations.add.latency * CYCLE, rel=0.15)
    _, loose = kernel(project, "sum += a[j]", 600, 1000, cflags=("-ffast-math", "-march=haswell"))
    assert loose.vector_bits == 256
    assert loose.seconds < strict.seconds / 6


def test_a_dependence_through_memory_is_found_in_an_unoptimised_build(project):
    _, loop = kernel(project, "sum /= 3", 1000, 10, optimisation="0")
    chain = MACHINE.operations.divide.latency + MACHINE.operations.store.latency
    assert loop.limit == "dependence"
    assert loop.seconds == pytest.approx(1e7 * chain * CYCLE, rel=0.1)


@pytest.mark.parametrize(("n", "level"), [(30, "L1"), (100, "L2"), (600, "L3"), (20_000, "memory")])
def test_a_stream_comes_from_the_level_that_holds_it(project, n, level):
    _, loop = kernel(project, "a[i * n + j] += b[i * n + j]", n, 10_000)
    names, moved = list(loop.bytes), 3 * 8 * n * n * 10_000
    for at, name in enumerate(names):
        assert loop.bytes[name] == pytest.approx(moved * (at <= names.index(level)), abs=0.12 * moved), name


def test_memory_bound_time_follows_the_bandwidth_in_the_file(project):
    def slower(fields):
        fields["levels"][-1] |= {"read_gb_per_s": 1, "update_gb_per_s": 1, "one_stream_gb_per_s": 1}

    result, loop = kernel(project, "a[i * n + j] += b[i * n + j]", 20_000, 1000, machine=edited(project, slower))
    assert loop.limit == "memory"
    assert result.seconds == pytest.approx(16 * 20_000**2 * 1000 / 1e9, rel=0.02)


def test_a_column_walk_meets_the_tlb_and_a_power_of_two_conflicts(project):
    loops = {n: kernel(project, "sum += a[j * n + i]", n, 100)[1] for n in (1000, 1024, 6000)}
    each = {n: loop.seconds / n**2 / 100 for n, loop in loops.items()}
    assert loops[6000].limit == "TLB"
    assert each[6000] >= 1e-9 * MACHINE.pages.tlbs[-1].miss_ns
    assert each[1024] > 2 * each[1000]


def test_a_stencil_loads_its_rows_again_once_they_outgrow_the_cache(project):
    def bytes_per_point(n):
        loop = modelled(project, HEAT, n, 100).roofline.loops[0]
        assert loop.operations == pytest.approx(7 * 100 * (n - 2) ** 2, rel=0.01)
        return loop.bytes["L3"] / (100 * n * n)

    assert bytes_per_point(3000) == pytest.approx(8 + 16, rel=0.05)
    assert bytes_per_point(100_000) == pytest.approx(3 * 8 + 16, rel=0.05)


def test_a_vector_loop_whose_arrays_overlap_is_costed_as_scalar(project):
    assert kernel(project, "a[i * n + j] += a[i * n + step] * b[j]", 500, 500)[1].vector_bits == 0


def test_first_touches_and_libm_calls_cost_what_the_file_says(project):
    _, loop = kernel(project, "a[i * n + j] = 1 + j", 30_000, 1)
    assert loop.limit == "page faults"
    assert loop.seconds == pytest.approx(8 * 30_000**2 / 4096 * 1e-9 * MACHINE.pages.fault_ns, rel=0.2)
    _, loop = kernel(project, "sum += tanh(a[j])", 1000, 100)
    assert loop.limit == "library calls"
    assert loop.seconds == pytest.approx(0.1 * MACHINE.calls_ns["tanh"], rel=0.15)


def test_native_means_the_files_processor_even_one_that_this_machine_cannot_imitate(project):
    source = project.write(
        "wide.f90",
        """
        program wide
          integer :: i, step, sizes(4096)
          real(8) :: x(512) = 1
          sizes = [(mod(i * (7 + command_argument_count()), 5), i = 1, 4096)]
          do step = 1, 1000 * sum(sizes / 2)
            do i = 1, 512
              x(i) = x(i) * 0.5d0 + 1
            end do
          end do
          print *, x(7)
        end program
        """,
    )
    # No processor has the instructions of both.
    for march, bits in (("znver4", 512), ("bdver2", 256), ("x86-64-v2", 128)):
        file = edited(project, lambda fields, march=march: fields.update(march=march, processor="Another"))
        result = modelled(project, source, machine=file, fflags=("-march=native",))
        assert loop_at(result, 6).iterations == 512_000 * sum(i * 7 % 5 // 2 for i in range(1, 4097))
        assert 128 <= result.roofline.loops[0].vector_bits <= bits
        assert (result.roofline.loops[0].vector_bits == 512) == (march == "znver4")
        assert result.toolchain.processor == "Another"


def test_a_call_of_unknown_cost_withholds_the_figure_until_the_file_gives_it(project):
    source = ROOT / "benchmarks" / "programs" / "blas.c"
    result = modelled(project, source, 100, 50, libraries=("blas",))
    assert (result.status, result.seconds, result.seconds_range[1]) == ("partial", None, None)
    assert "dgemm_" in result.reason
    file = edited(project, lambda fields: fields["calls_ns"].update(dgemm_=1e9))
    assert modelled(project, source, 100, 50, libraries=("blas",), machine=file).seconds == pytest.approx(50, rel=0.01)


def test_output_is_named_and_widens_the_range(project):
    result = modelled(project, ROOT / "benchmarks" / "programs" / "snapshots.c", 1000, 1000, 1)
    assert any(each.id == "model-call" and "fprintf" in each.text for each in result.assumptions)
    assert result.seconds > 1e6 * 1e-9 * MACHINE.calls_ns["print_number"]
    assert result.seconds_range[1] > 2.5 * result.seconds


def test_a_loop_that_the_computation_ends_gives_no_figure_until_it_is_assumed(project):
    text = KERNEL.replace("step < steps", "sum < 1e30").replace("BODY", "sum += a[j] + 1e-9")
    source = project.write("open.c", text)
    result = modelled(project, source, 1000, 0, budget=4)
    assert (result.status, result.seconds) == ("partial", None)
    assert "--assume open.c:8" in result.reason
    few, many = (
        modelled(project, source, 1000, 0, assume=[f"open.c:8={steps}"], budget=4).seconds for steps in (100, 1000)
    )
    assert many == pytest.approx(10 * few, rel=0.01)


def test_the_answer_is_shown_saved_and_plotted(project):
    done = project.command("predict", HEAT, "--machine", SAVED, "-o", "result.json", "--", 500_000, 100)
    assert "; model)" in done.stdout and "Why it is slow" in done.stdout
    result = api.load(project.folder / "result.json")
    assert result.peak_bytes > 1e12 and "model-memory" in assumed(result)
    assert loop_at(result, 64).seconds > 0.8 * result.seconds
    assert b"heat.c:38" in render(roofline_figure(result), "svg")


def test_limits_are_given_beside_sampled_times(project):
    result = project.predict(HEAT, 2000, 2000, time="sampled")
    assert result.time_method == "sampled"
    loop = result.roofline.loops[0]
    assert (loop.vector_bits, loop.seconds) == (128, pytest.approx(loop_at(result, 38).seconds))
    assert loop.operations == pytest.approx(7 * 2000 * 1998**2, rel=0.01)


def test_a_loop_round_code_that_was_not_read_is_not_blamed_for_it(project):
    names = "abcdef"
    body = "{ for (int i = 0; i < 2000; i++) x[i] = 0.5 * x[i] + 1; }"
    parts = [project.write(f"{name}.c", f"void {name}(double *x) {body}") for name in names]
    declared, called = ("".join(form.format(name) for name in names) for form in ("void {}(double *);", "{}(x);"))
    main = project.write(
        "main.c", f"{declared} double x[2000]; int main(void) {{ for (int t = 0; t < 400000; t++) {{ {called} }} }}"
    )
    result = project.predict([main, *parts], time="sampled")
    assert [loop.function in names for loop in result.roofline.loops] in ([True] * count for count in range(3, 7))


def test_a_calibration_is_saved_and_serves_a_run_that_does_not_fit(project, monkeypatch):
    project.write("notes.json", "{}")
    assert project.command("calibrate", "-o", "notes.json").returncode == 2
    assert project.command("calibrate", "--seconds", 0, "-o", "here.json", "--mpicc", "mpicc.mpich").returncode == 0
    here = project.folder / "here.json"
    machine = machine_file.load(here)
    assert len(machine.levels) >= 3 and machine.pages.contiguous_tlbs and machine.blas_gflops["dgemm"]
    with workshop_of(project.settings) as workshop:
        assert calibrate.remembered(workshop) == machine and machine.network
    result = project.predict(HEAT, 500_000, 100, time="sampled")
    assert result.time_method == "model" and "model-used" in assumed(result)
    assert result.seconds == pytest.approx(modelled(project, HEAT, 500_000, 100, machine=here).seconds)
    # The memory may also run short only once the sampler is running.
    monkeypatch.setattr(limits, "available_memory", lambda: 40 << 20)
    result = project.predict(HEAT, 4000, 1000, time="sampled")
    assert result.time_method == "model" and "model-used" in assumed(result)
    assert result.seconds == pytest.approx(modelled(project, HEAT, 4000, 1000, machine=here).seconds)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda fields: fields["core"].pop("ghz"), "`ghz` - at `core`"),
        (lambda fields: fields["core"].update(gigahertz=3), "unknown field `gigahertz`"),
        (lambda fields: fields["levels"][1].update(read_gb_per_s=0), "levels[1].read_gb_per_s"),
        (lambda fields: fields["levels"][1].update(bytes="1 MB"), "levels[1].bytes"),
        (lambda fields: fields["levels"][1].update(bytes=100), "L2 must be larger than L1"),
        (lambda fields: fields["operations"]["add"]["per_cycle"].pop("64"), "operations.add.per_cycle"),
        (lambda fields: fields["calls_ns"].pop("other"), "`other`"),
        (lambda fields: fields.update(format=2), "`format`"),
        (lambda fields: fields.update(kind="profile"), "`kind`"),
        (lambda fields: fields.update(march="x86-64 -o x"), "`march`"),
        (lambda fields: fields.update(march="pentium9"), "`march`"),
    ],
)
def test_a_wrong_field_is_named(project, change, named):
    with pytest.raises(InputError) as refusal:
        modelled(project, HEAT, 100, 10, machine=edited(project, change))
    assert named in str(refusal.value)


def test_a_stride_that_uses_few_sets_costs_what_the_file_says_for_so_few(project):
    whole = ROOT / "tests" / "saved" / "whole-machine.json"
    (conflict,) = (each for each in machine_file.load(whole).partial_conflicts if each.crowding == 16)
    _, loop = kernel(project, "a[j * n + i] += 1", 384, 1000, machine=whole)
    assert loop.limit == "conflicts"
    assert loop.seconds == pytest.approx(384**2 * 1000 * 1e-9 * conflict.write_ns, rel=0.1)


def test_the_range_of_a_column_walk_spans_both_layouts_of_its_pages(project):
    def layouts(fields):
        tlb = {"entries": 1000, "write_entries": 1000, "miss_ns": 90, "write_miss_ns": 90}
        fields["pages"] |= {"tlbs": [tlb], "contiguous_tlbs": [tlb | {"miss_ns": 10}]}

    result, _ = kernel(project, "sum += a[j * n + i]", 6001, 1000, machine=edited(project, layouts))
    low, likely, high = (1e-9 * ns * 6001**2 * 1000 for ns in (10, 30, 90))
    assert result.seconds == pytest.approx(likely, rel=0.05)
    assert result.seconds_range[0] < low and high < result.seconds_range[1]


def test_a_file_reads_the_same_however_it_was_saved(tmp_path):
    text, file = SAVED.read_text(), tmp_path / "machine.json"
    for content in (
        text.replace("\n", " \r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        machine_file.to_json(MACHINE),
    ):
        file.write_bytes(content)
        assert machine_file.load(file) == MACHINE
    file.write_text(text.replace('"machine",', '"machine"'))
    with pytest.raises(InputError, match="line 4"):
        machine_file.load(file)


@pytest.mark.parametrize("seed", range(40))
def test_boxes_cover_about_as_many_lines_as_their_addresses_do(seed):
    rng = random.Random(seed)
    sides = [rng.randint(17, 40) for _ in range(3)]
    strides = [8, 8 * sides[0], 8 * sides[0] * sides[1]]
    loops = [(strides[axis], rng.randint(8, sides[axis] - 2)) for axis in rng.sample(range(3), rng.randint(1, 3))]
    offsets = [0, *(rng.choice((-1, 1)) * rng.choice(strides) for _ in range(rng.randint(0, 3)))]
    boxes = [Box(offset, 8) for offset in offsets]
    for stride, trips in loops:
        boxes = union([box.swept(stride, trips, 64) for box in union(boxes, 64)], 64)
    addresses = {
        sum(parts) for parts in product(offsets, *(range(0, stride * trips, stride) for stride, trips in loops))
    }
    lines = sum(len({(each + shift) // 64 for each in addresses}) for shift in range(0, 64, 8)) / 8
    assert sum(box.pieces(64) for box in boxes) == pytest.approx(lines, rel=0.25)
