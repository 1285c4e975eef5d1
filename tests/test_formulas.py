"""Formulas, evaluated, against what real runs count."""

import os
import random
import re

import pytest
from conftest import loop_at
from counted_loops import generate

from loopcast import api

FIRST, LAST = map(int, os.environ.get("LOOPCAST_TEST_FORMULA_SEEDS", "0:8").split(":"))


def loops(project, files, *, blocks=False, **build):
    return api.loops(project.request(files, **build)[0], blocks=blocks, settings=project.settings)


def evaluate(formula, values):
    return eval(formula, {"__builtins__": {"min": min, "max": max}}, values)


def hold_against_run(result, real, values):
    """Totals, and trip counts that are the same at every entry. Returns how many totals there were."""
    for row, true in zip(result.loops, real.loops, strict=True):
        if row.total is not None:
            assert evaluate(row.total, values) == true.iterations, (row, values, true.iterations)
        trips = row.resolved or (row.trip_count if row.trip_kind == "constant" else None)
        if trips and true.entries and not re.search(r"[\[(]?int|\[", trips) and set(re.findall(r"[a-z_]\w*", trips)) <= {*values, "min", "max", "bit_length"}:  # fmt: skip
            stated = evaluate(trips, values) * true.entries
            assert stated >= true.iterations if row.trip_kind == "upper_bound" else stated == true.iterations, (row, values)
    return sum(row.total is not None for row in result.loops)


def from_arguments(result, arguments):
    found = {each.name: re.search(r"argv\[(\d)\]", each.source) for each in result.inputs}
    return {name: arguments[int(index[1]) - 1] for name, index in found.items() if index} | {"argc": len(arguments) + 1}


def check(project, path, *runs, **build):
    result = loops(project, path, **build)
    for arguments in runs:
        hold_against_run(result, project.profile(path, *arguments, **build), from_arguments(result, arguments))
    return result


@pytest.mark.parametrize("seed", range(FIRST, LAST))
def test_generated_loops(project, seed):
    chance = random.Random(seed)
    runs = [[chance.randint(-4, 13) for _ in range(3)] for _ in range(8)]
    result = check(project, project.write("generated.c", generate(seed)), [0, 0, 0], *runs)
    assert all(row.reason for row in result.loops if row.trip_kind in ("unknown", "upper_bound"))
