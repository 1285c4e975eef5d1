"""The top-level functions, the schema, and completion."""

import json
import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from typing import Unpack, get_args, get_origin, get_type_hints

import jsonschema
import msgspec
import pytest
from conftest import EXAMPLES, ROOT, loop_at

import loopcast
from loopcast import api
from loopcast.results.machine import Machine
from loopcast.results.schema import Result
from loopcast.results.sweep import Sweep

HEAT, CELLS = str(EXAMPLES / "heat.c"), 38
SCHEMA = files("loopcast") / "formats.schema.json"


def test_keywords_take_what_people_type(project):
    source = project.write("sized.c", "int main(void) { volatile int x; for (int i = 0; i < N * M; i++) x = i; }")
    spellings = [
        {"defines": {"N": 6, "M": 7}, "optimisation": 3},
        {"defines": ["N=6", "M=7"], "cwd": project.folder},
        {"defines": "N=6", "cflags": "-D M=7 -march=native", "includes": str(project.folder)},
    ]
    for options in spellings:
        result = loopcast.predict([str(source)], time="none", cache=project.cache, **options)
        assert result.loops[0].iterations == 42


def test_each_function_gives_a_typed_result_that_fits_the_schema(project):
    given = {"arguments": [30, 7], "cache": project.cache}
    results = [function(HEAT, **given) for function in (loopcast.predict, loopcast.profile, loopcast.check)]
    assert all(loop_at(result, CELLS).iterations == 7 * 28**2 for result in results)
    results += [loopcast.loops(HEAT, cache=project.cache), loopcast.diff(*results[:2]), loopcast.merge(results)]
    assert all(isinstance(result, loopcast.Result) for result in results)
    grid = loopcast.sweep(HEAT, arguments="{n} 7", vary={"n": [12, 22]}, time="none", cache=project.cache)
    assert [loop_at(point.result, CELLS).iterations for point in grid.points] == [700, 2800]
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))
    for result in [*results, grid]:
        loopcast.save(result, path := project.folder / "saved.json")
        assert loopcast.load(str(path)) == result
        validator.validate(json.loads(path.read_text()))
    validator.validate(json.loads((ROOT / "tests/saved/heat.json").read_text()))
    assert not validator.is_valid({"format": 1, "kind": "prediction"})


@pytest.mark.parametrize("options", [{"time": "quick"}, {"budget": 0}, {"ranks": 0}, {"stdin": "none.in"}])
def test_bad_values_are_named(project, options):
    with pytest.raises(loopcast.LoopcastError, match=str(*options.values())):
        loopcast.predict(HEAT, arguments=[30, 7], cache=project.cache, **options)


def test_a_misspelt_keyword_is_named(project):
    for function in (loopcast.predict, loopcast.check, loopcast.profile, loopcast.loops, loopcast.sweep):
        with pytest.raises(TypeError, match="unexpected keyword argument 'budgte'"):
            function(HEAT, budgte=3, cache=project.cache)


def test_the_keywords_declare_all_that_the_grouped_functions_take():
    def declared(function):
        hints = get_type_hints(function)
        rest = [get_type_hints(get_args(each)[0]) for each in hints.values() if get_origin(each) is Unpack]
        return {*hints, *(name for each in rest for name in each)} - {"return", "options", "asked"}

    groups = {"build", "invocation", "controls", "settings"}
    for name in ("predict", "check", "profile", "loops", "sweep"):
        assert declared(getattr(api, name)) - groups <= declared(getattr(loopcast, name))


def test_a_serial_prediction_imports_no_simulation(project):
    code = (
        f"import sys, loopcast; loopcast.predict({HEAT!r}, arguments='30 7', time='none', cache={str(project.cache)!r})"
    )
    modules = project.shell(sys.executable, "-c", f"{code}; print(*sys.modules)").split()
    assert "loopcast.workflows.predict" in modules and "loopcast.execute.simulation" not in modules


def test_the_shipped_schema_is_that_of_the_types():
    """LOOPCAST_TEST_REGENERATE=1 writes it anew."""
    references, types = msgspec.json.schema_components([Result, Sweep, Machine])
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "anyOf": references, "$defs": types}
    text = json.dumps(schema, indent=1) + "\n"
    if os.environ.get("LOOPCAST_TEST_REGENERATE"):
        Path(SCHEMA).write_text(text)
    assert SCHEMA.read_text() == text


def test_importing_loads_nothing():
    code = "import sys, loopcast; print([name for name in sys.modules if name.startswith('loopcast.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(("typed", "offered"), [("pre", ["predict"]), ("predict a.c --time m", ["model"])])
def test_bash_completes(project, typed, offered):
    script = f"""
        PATH="{Path(sys.executable).parent}:$PATH"; eval "$(loopcast completion bash)"
        COMP_WORDS=(loopcast {typed}); COMP_CWORD={len(typed.split())}
        _loopcast_completion loopcast; echo "${{COMPREPLY[@]}}"
    """
    assert project.shell("bash", "-c", script).split() == offered
