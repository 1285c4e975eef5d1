"""Compares predictions with real runs, and prints Markdown tables.

Each line of a LIST is a name and then what follows `loopcast predict`, quoted and globbed as in a shell; `#` starts
a comment. Without a LIST, the project's own programs are measured. The programs really run, in the current folder.
In each list, the first, third and every other program is for tuning, and the rest is held out.
"""

import argparse
import glob
import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tables

from loopcast import api, cli
from loopcast.api.options import grouped
from loopcast.errors import LoopcastError

OWN_LIST = Path(__file__).parent / "programs" / "list"
KEPT_FIELDS = ("seconds", "seconds_range", "time_method", "executed_seconds", "minicore_seconds")


def programs(path: Path) -> Iterator[tuple[str, list[str]]]:
    for line in path.read_text().splitlines():
        if words := shlex.split(line, comments=True):
            yield words[0], [each for word in words[1:] for each in sorted(glob.glob(word)) or [word]]


def predict(words: list[str]) -> dict[str, Any]:
    done = subprocess.run(
        [sys.executable, "-m", "loopcast", "predict", "--json", *words], capture_output=True, text=True
    )
    if not done.stdout:
        raise RuntimeError(done.stderr.strip()[-600:])
    return dict(json.loads(done.stdout))


def request(words: list[str]) -> tuple[api.Build, api.Invocation]:
    options = grouped(api.predict, cli.loopcast.commands["predict"].make_context("predict", list(words)).params)
    return options["build"], options["invocation"]


def compare_counts(words: list[str]) -> dict[str, int]:
    predicted, real = predict(words), api.profile(*request(words))
    blocks = [(mine, true.count or 0) for mine, true in zip(predicted["blocks"], real.blocks, strict=True)]
    loops = [
        (mine["exact"], (mine["entries"], mine["iterations"]) == (true.entries, true.iterations))
        for mine, true in zip(predicted["loops"], real.loops, strict=True)
    ]
    return {
        "blocks": sum(true for _, true in blocks),
        "blocks_off": sum(abs(mine["count"] - true) for mine, true in blocks),
        "loops": len(loops),
        "exact_loops": sum(exact for exact, _ in loops),
        "wrong": sum(mine["exact"] and mine["count"] != true for mine, true in blocks) + loops.count((True, False)),
    }


def measure(record: dict[str, Any], words: list[str], runs: int, counts: bool) -> None:
    if counts:
        record["counts"] = compare_counts(words)
    for _ in range(runs):
        predicted = predict(words)
        record["predictions"].append({field: predicted[field] for field in KEPT_FIELDS})
        record["natives"].append(api.native_seconds(*request(words)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lists", nargs="*", type=Path, default=[OWN_LIST], metavar="LIST")
    parser.add_argument("--runs", type=int, default=4, help="predictions, each followed by a native run")
    parser.add_argument("--counts", action="store_true", help="also hold every count against a profile")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="measure only these")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="add to the measurements in this folder")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="plot predicted against measured (needs matplotlib)")
    options = parser.parse_args()
    records = []
    with tempfile.TemporaryDirectory() as passing:
        folder = options.keep or Path(passing)
        folder.mkdir(exist_ok=True)
        for index, (name, words) in (pair for path in options.lists for pair in enumerate(programs(path))):
            file = folder / f"{name}.json"
            record = json.loads(file.read_text()) if file.exists() else {"predictions": [], "natives": []}
            if name in (options.only or [name]) and (options.runs or options.counts):
                print(f"Measuring {name}", file=sys.stderr, flush=True)
                try:
                    measure(record, words, options.runs, options.counts)
                except (RuntimeError, LoopcastError) as error:
                    print(f"{name} failed: {error}\n", flush=True)
                file.write_text(json.dumps(record))
            records.append(tables.Record(name, bool(index % 2), **record))
    print(tables.accuracy(records), tables.counts(records), sep="\n\n")
    if options.plot:
        tables.plot(records, options.plot)


if __name__ == "__main__":
    main()
