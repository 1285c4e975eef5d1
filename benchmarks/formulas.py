"""Measures `loopcast loops`, and prints a Markdown table.

Each line of a LIST is a name and then what follows `loopcast predict`, as for compare.py. With --run, each program
really runs in the current folder, and every total is held against its count. With --opt, LLVM's ScalarEvolution
counts the loops of the same IR.
"""

import argparse
import re
import subprocess
from collections import Counter
from pathlib import Path

from compare import programs, request

from loopcast import api
from loopcast.api.session import open_program
from loopcast.ir.printer import print_module
from loopcast.ir.syntax import plain
from loopcast.workflows.counts import Counts

KINDS = ("constant", "symbolic", "upper_bound", "unknown")
TEMPORARY = re.compile(r"(?<![\w)])%|iteration\(")


def against_run(build: api.Build, invocation: api.Invocation, settings: api.Settings) -> Counter[str]:
    predicted = api.predict(build, invocation, time="none", settings=settings)
    values = {each.name: each.value for each in predicted.inputs if each.value is not None}
    found = Counter[str]()
    for mine, true in zip(predicted.loops, api.profile(build, invocation, settings=settings).loops, strict=True):
        entries, iterations = true.entries or 0, true.iterations or 0
        found["iterations"] += iterations
        found["covered"] += iterations * (mine.total is not None)
        for formula, times in ((mine.total, 1), (mine.resolved, entries)):
            try:
                value = eval(formula or "unknown", {"__builtins__": {"min": min, "max": max}}, values) * times
            except (NameError, SyntaxError, TypeError):
                found["no value"] += formula is not None and formula is mine.total
                continue
            is_bound = formula is not mine.total and mine.trip_kind == "upper_bound"
            found["evaluated"] += 1
            if value < iterations or (value > iterations and not is_bound):
                found["wrong"] += 1
                print(f"WRONG {mine.id}: {formula} gives {value}, not {iterations}")
    return found


def against_llvm(build: api.Build, result: api.Result, opt: str, settings: api.Settings) -> Counter[str]:
    with open_program(build, None, settings) as program:
        text, survey = print_module(program.module), program.survey
    command = [opt, "-passes=print<scalar-evolution>", "-scalar-evolution-classify-expressions=0", "-disable-output"]
    said = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stderr
    counted = {
        (plain(part.split()[0]), plain(header))
        for part in said.split("Determining loop execution counts for: ")[1:]
        for header in re.findall(r"^Loop (\S+): (?:<multiple exits> )?backedge-taken count is", part, re.M)
    }
    found = Counter[str]()
    for row, copies in zip(result.loops, Counts(survey.catalogue, survey.names, {}).source_loops(), strict=True):
        is_counted = all((plain(each.function), plain(each.header)) in counted for each in copies)
        found["LLVM misses"] += not is_counted
        if is_counted and row.trip_kind in ("unknown", "upper_bound"):
            found["lost"] += 1
            print(f"LOST {row.id}: {row.trip_kind}: {row.reason}")
    return found


def line(name: str, found: Counter[str], columns: list[str]) -> str:
    share = f"{found['covered'] / found['iterations']:.2%}" if found["iterations"] else ""
    return f"| {name} | {' | '.join(str(found[each]) for each in columns)} | {share} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lists", nargs="+", type=Path, metavar="LIST")
    parser.add_argument("--run", action="store_true")
    parser.add_argument("--opt", metavar="PATH", help="LLVM's opt")
    parser.add_argument("--cache", type=Path, default=api.Settings().cache, metavar="DIR")
    options = parser.parse_args()
    settings, everything = api.Settings(cache=options.cache), Counter[str]()
    columns = ["loops", *KINDS, "temporaries", "totals"]
    columns += ["LLVM misses", "lost"] * bool(options.opt) + ["evaluated", "no value", "wrong"] * options.run
    print(f"| Program | {' | '.join(columns)} | iterations with a total |\n{'|---' * (len(columns) + 2)}|")
    for name, words in (each for path in options.lists for each in programs(path)):
        build, invocation = request(words)
        result = api.loops(build, settings=settings)
        found = Counter(str(row.trip_kind) for row in result.loops)
        found["loops"], found["totals"] = len(result.loops), sum(row.total is not None for row in result.loops)
        symbolic = [row.trip_count or "" for row in result.loops if row.trip_kind == "symbolic"]
        found["temporaries"] = sum(bool(TEMPORARY.search(each)) for each in symbolic)
        found.update(against_llvm(build, result, options.opt, settings) if options.opt else ())
        found.update(against_run(build, invocation, settings) if options.run else ())
        everything.update(found)
        print(line(name, found, columns), flush=True)
    print(line("All", everything, columns))


if __name__ == "__main__":
    main()
