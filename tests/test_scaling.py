"""Speed-up, efficiency and their limit, on results whose times follow known laws."""

import random

import pytest

from loopcast import api
from loopcast.results.breakdown import RUN, Breakdown, Part
from loopcast.results.calls import CallRow
from loopcast.results.ranks import MessageRow
from loopcast.results.schema import LoopRow, Result, Toolchain
from loopcast.results.sweep import Point
from loopcast.views.sweep import findings
from loopcast.workflows.sweep.grid import make_grid
from loopcast.workflows.sweep.request import Request
from loopcast.workflows.sweep.summary import summarise


def loop(line, function, seconds, iterations=1, parent=None):
    return LoopRow(
        id=f"a.c:{line}", function=function, file="a.c", line=line, column=1, depth=2 if parent else 1, parent=parent,
        entries=1, iterations=iterations, exact=True, seconds=seconds,
    )  # fmt: skip


def result(seconds, **rows):
    toolchain = Toolchain([], [], "any")
    return Result(
        kind="prediction", files=["a.c"], arguments=[], toolchain=toolchain, executed_seconds=0, seconds=seconds, **rows
    )


def stepping(shared, serial, reduction, work=1000):
    """A time loop round a call with a shared loop in it, a serial loop and a reduction."""
    total = shared + serial + reduction
    return result(
        total,
        loops=[loop(1, "main", total), loop(2, "main", serial, parent="a.c:1"), loop(9, "solve", shared, work)],
        calls=[CallRow(caller="main", loop="a.c:1", callee="solve", count=1, exact=True)],
        messages=[
            MessageRow(
                file="a.c", line=3, function="main", loop="a.c:1", call="MPI_Allreduce", calls=1, bytes=8,
                seconds=reduction,
            )
        ],
    )  # fmt: skip


def swept(law, lists, points=(), weak=False):
    grid = make_grid(points, lists.items())
    made = [
        Point(values=values, status="complete", seconds=(found := law(**values)).seconds, result=found)
        for values in grid.points
    ]
    return summarise(Request(api.Build(()), api.Invocation(), {}, {}), grid, made, weak=weak)


def test_the_limit_is_the_part_that_loses_most_and_not_the_largest_or_the_loop_round_it():
    found = swept(lambda np: stepping(1000 / np, 2, 0.05 * (np - 2)), {"np": [128, 2, 4, 32]})
    assert [found.points[at].values["np"] for at in found.series[0].points] == [2, 4, 32, 128]
    at = {point.values["np"]: point for point in found.points}
    assert at[32].speedup == pytest.approx(502 / 34.75) and at[32].efficiency == pytest.approx(502 / 34.75 / 16)
    assert at[4].limit is None
    assert (at[32].limit.kind, at[32].limit.line, at[32].limit.seconds) == ("loop", 2, pytest.approx(2 - 2 / 16))
    assert (at[128].limit.name, at[128].limit.seconds) == ("MPI_Allreduce", pytest.approx(6.3))
    assert findings(found) == [
        "Strong scaling from np=2 is 49% efficient at np=128. It is limited by MPI_Allreduce at a.c:3, with 76% of the loss."
    ]


def test_no_part_is_called_the_limit_where_the_loss_is_spread_out():
    def law(np):
        loops = [loop(line, "main", 1 + (line == 2) / 2) for line in range(1, 5)]
        wait = MessageRow(file="a.c", line=7, function="main", call="MPI_Wait", calls=1, bytes=0, seconds=(np - 1) / 4)
        return result(4.5 + wait.seconds, loops=loops, messages=[wait])

    assert findings(swept(law, {"np": [1, 3]}))[0].endswith(
        "fastest at np=1. The loss is spread out, 14% of it in MPI calls. Its largest part is the loop at a.c:2 in main, with 29%."
    )


def test_a_loop_is_not_blamed_for_what_may_be_the_scatter_of_its_timing():
    def law(np, method):
        found = stepping(1000 / np * (1.15 if np > 1 else 1), 0, 1.2 * (np > 1))
        found.seconds_range, found.time_method = (0.85 * found.seconds, 1.15 * found.seconds), method
        return found

    found = swept(law, {"method": ["sampled", "model"], "np": [1, 10, 100]})
    limits = [point.limit and point.limit.name for point in found.points]
    assert limits == [None, None, "MPI_Allreduce", None, "solve", "solve"]


def test_a_size_that_goes_with_the_ranks_is_weak_scaling_and_a_process_grid_is_not():
    def law(np, n=1, px=1):
        return stepping(100 * n / np, 0, np - 1, 1000 * n)

    weak = swept(law, {}, [{"np": np, "n": np} for np in (1, 4, 26)])
    assert weak.scaling == "weak" and (weak.points[2].efficiency, weak.points[2].speedup) == pytest.approx((0.8, 20.8))
    assert swept(law, {}, [{"np": np * np, "px": np} for np in (1, 2)]).scaling == "strong"
    grid = swept(law, {}, [{"np": np, "n": n} for n in (1, 8) for np in (1, 2)])
    assert grid.scaling == "strong" and [each.fixed for each in grid.series] == [{"n": 1}, {"n": 8}]
    growing = [swept(lambda np: law(np, np), {"np": [1, 26]}, weak=weak) for weak in (False, True)]
    assert "--weak" in growing[0].notes[0] and growing[1].points[1].efficiency == pytest.approx(0.8)


def test_along_a_size_the_part_that_grows_most_is_named():
    found = swept(lambda n, kind: stepping(100 + n, n * n, 0), {"kind": ["a", "b"], "n": [1, 2, 5]})
    assert (found.axis, found.scaling, len(found.series)) == ("n", None, 2)
    assert found.points[2].efficiency is None and found.points[2].limit.line == 2


@pytest.mark.parametrize("seed", range(30))
def test_own_times_are_recovered_from_any_call_graph(seed):
    """Each function has one loop, which calls later functions."""
    rng = random.Random(seed)
    names = ["main", *(f"f{at}" for at in range(1, rng.randint(2, 12)))]
    calls = [
        CallRow(caller=names[source], loop=f"a.c:{source}", callee=name, count=rng.randint(1, 9), exact=True)
        for at, name in enumerate(names[1:], 1)
        for source in rng.choices(range(at), k=rng.randint(1, 3))
    ]
    own, total = {name: rng.uniform(0.1, 5) for name in names}, {}
    received = {name: sum(call.count for call in calls if call.callee == name) for name in names}
    for name in reversed(names):
        made = (call for call in calls if call.caller == name)
        total[name] = own[name] + sum(total[call.callee] * call.count / received[call.callee] for call in made)
    calls.append(CallRow(caller=names[-1], loop=None, callee=names[-1], count=5, exact=True))
    loops = [loop(at, name, total[name]) for at, name in enumerate(names)]
    graph = Breakdown(result(total["main"] + 1, loops=loops, calls=calls), "seconds")
    assert graph.own[RUN] == pytest.approx(1)
    for at, name in enumerate(names):
        assert graph.own[Part("loop", name, "a.c", at, f"a.c:{at}")] == pytest.approx(own[name])

    def owns(node):
        return node.own + sum(map(owns, node.children))

    assert owns(graph.tree(100_000)) == pytest.approx(total["main"] + 1)
