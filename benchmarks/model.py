"""Holds the model and the plain baseline against real runs, and prints Markdown tables.

LISTs are as for compare.py. The programs really run, in the current folder.
"""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import msgspec
from baseline import baseline_seconds
from compare import OWN_LIST, predict, programs, request
from tables import halves, markdown

from loopcast import api
from loopcast.api.session import open_program
from loopcast.errors import LoopcastError
from loopcast.results import machine as machine_file


@dataclass
class Record:
    name: str
    is_held_out: bool
    result: api.Result
    baseline: float
    answer_seconds: float  # Of the whole command.
    native: float

    @property
    def error(self) -> float:
        return self.result.seconds / self.native - 1

    @property
    def baseline_error(self) -> float:
        return self.baseline / self.native - 1

    @property
    def holds(self) -> bool:
        low, high = self.result.seconds_range or (0, None)
        return low <= self.native <= (high or float("inf"))


def for_march(words: list[str], march: str) -> list[str]:
    return [f"--cflags=-march={march}", f"--fflags=-march={march}", *words]


def native_seconds(words: list[str], runs: int, kept: Path) -> float:
    """The file is as compare.py keeps it."""
    record = json.loads(kept.read_text()) if kept.exists() else {"predictions": [], "natives": []}
    while len(record["natives"]) < runs:
        record["natives"].append(api.native_seconds(*request(words)))
        kept.write_text(json.dumps(record))
    return median(record["natives"])


def summary(records: list[Record]) -> str:
    timed = [each for each in records if each.result.seconds]
    rows = [
        [
            title, f"{len(half)} of {len(halves(records)[title])}", f"{mean(abs(each.error) for each in half):.1%}",
            f"{median(abs(each.error) for each in half):.1%}", f"{worst.error:+.0%} ({worst.name})",
            str(sum(abs(each.error) > 0.3 for each in half)), f"{mean(abs(each.baseline_error) for each in half):.0%}",
            f"{sum(each.holds for each in half)} of {len(half)}",
        ]
        for title, half in halves(timed).items()
        if (worst := max(half, key=lambda each: abs(each.error), default=None))
    ]  # fmt: skip
    titles = "Half, With a figure, Mean error, Median error, Worst, Over 30%, Baseline's mean error, Range holds"
    waits = sorted((each.answer_seconds, each.name) for each in records)
    slow = ", ".join(f"{name} ({seconds:.2f} s)" for seconds, name in waits if seconds > 0.5) or "none"
    withheld = [f"No figure for {each.name}: {each.result.reason}" for each in records if not each.result.seconds]
    answers = f"Warm answers: median {waits[len(waits) // 2][0]:.2f} s. Over 0.5 s: {slow}."
    return "\n\n".join([markdown(titles.split(", "), rows), answers, *withheld])


def details(records: list[Record]) -> str:
    rows = [
        [
            each.name, "held out" if each.is_held_out else "tuning", f"{each.native:.3g}", f"{each.result.seconds:.3g}",
            f"{each.error:+.0%}", "{:.3g} to {:.3g}".format(*each.result.seconds_range), f"{each.baseline_error:+.0%}",
            each.result.roofline.loops[0].limit if each.result.roofline.loops else "",
        ]
        for each in records
        if each.result.seconds
    ]  # fmt: skip
    return markdown("Program, Half, Native (s), Model (s), Error, Range (s), Baseline's error, Limit".split(", "), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lists", nargs="*", type=Path, default=[OWN_LIST], metavar="LIST")
    parser.add_argument("--machine", type=Path, required=True, metavar="FILE", help="from `loopcast calibrate` here")
    parser.add_argument("--march", default="x86-64")
    parser.add_argument("--runs", type=int, default=3, help="native runs of each program")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="measure only these")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the native runs here, and use those it has")
    parser.add_argument("--prepare", action="store_true", help="only fill the cache, so that a later run is brief")
    options = parser.parse_args()
    machine, records = machine_file.load(options.machine), []
    with tempfile.TemporaryDirectory() as passing:
        folder = options.keep or Path(passing)
        folder.mkdir(exist_ok=True)
        for index, (name, words) in (pair for path in options.lists for pair in enumerate(programs(path))):
            if name not in (options.only or [name]):
                continue
            print(f"Measuring {name}", file=sys.stderr, flush=True)
            words, kept = for_march(words, options.march), folder / f"{name}.json"
            try:
                predict(["--machine", str(options.machine), *words])
                if options.prepare:
                    with open_program(request(words)[0], None, None) as program:
                        _ = kept.exists() or program.native()
                    continue
                start = time.monotonic()
                result = msgspec.convert(predict(["--machine", str(options.machine), *words]), api.Result)
                waited, baseline = time.monotonic() - start, baseline_seconds(request(words)[0], result, machine)
                records.append(
                    Record(name, bool(index % 2), result, baseline, waited, native_seconds(words, options.runs, kept))
                )
            except (RuntimeError, LoopcastError) as error:
                print(f"{name} failed: {error}\n", flush=True)
    if records:
        print(f"-march={options.march}", summary(records), details(records), sep="\n\n")


if __name__ == "__main__":
    main()
