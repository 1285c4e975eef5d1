"""Compares predictions with real runs, and prints a Markdown table.

    python benchmarks/compare.py LIST [--runs N] [--only NAME...]

Each line of LIST is a name and then what follows `loopcast predict`, quoted and globbed as in a shell; `#`
starts a comment. `check` runs once, for the counts. With --runs, predictions then alternate with runs of the
natively built program, and the table gives medians. The noise floor is the same error, taken between the odd
and the even native runs. The programs really run, in the current folder.
"""

import argparse
import glob
import json
import shlex
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import Any

from loopcast import api, cli
from loopcast.cli.options import program_of

COLUMNS = (
    "Program", "Native (s)", "Predicted (s)", "Error", "Noise floor", "Executed (s)", "Minicore speed-up",
    "Exact loops", "Loops that differ", "Wrong exact counts",
)  # fmt: skip


def loopcast(command: str, words: list[str]) -> dict[str, Any]:
    done = subprocess.run([sys.executable, "-m", "loopcast", command, "--json", *words], capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(done.stderr.strip()[-600:])
    return dict(json.loads(done.stdout))


def row(name: str, words: list[str], runs: int) -> list[str]:
    first = loopcast("check", words)
    predictions, natives = [first], [first["comparison"]["measured_seconds"]]
    for _ in range(runs):
        predictions.append(loopcast("predict", words))
        natives.append(native_seconds(words))
    native, loops = median(natives), first["loops"]
    differing = [
        each["id"]
        for each in loops
        if (each["entries"], each["iterations"]) != (each["measured_entries"], each["measured_iterations"])
    ]
    timed = [each["seconds"] for each in predictions if each["seconds"] is not None]
    how = " (ran in full)" if first["time_method"] == "measured" else ""
    return [
        name,
        f"{native:.3g}",
        f"{median(timed):.3g}{how}" if timed else "none",
        f"{median(timed) / native - 1:+.1%}" if timed else "",
        f"{abs(median(natives[::2]) / median(natives[1::2]) - 1):.1%}" if runs else "",
        f"{median(each['executed_seconds'] for each in predictions[1:]):.2f}" if runs else "",
        f"{native / median(each['minicore_seconds'] or native for each in predictions):,.0f}",
        f"{sum(each['exact'] for each in loops)} of {len(loops)}",
        ", ".join(differing) if len(differing) < 4 else str(len(differing)),
        str(first["comparison"]["wrong_exact_counts"]),
    ]


def native_seconds(words: list[str]) -> float:

    command = cli.loopcast.commands["predict"]
    build, invocation = program_of(command.make_context("predict", list(words)).params)
    return api.native_seconds(build, invocation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("list", type=Path)
    parser.add_argument("--runs", type=int, default=0)
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}", flush=True)
    for line in options.list.read_text().splitlines():
        name, *words = shlex.split(line, comments=True) or [""]
        if name and name in (options.only or [name]):
            words = [each for word in words for each in sorted(glob.glob(word)) or [word]]
            try:
                print(f"| {' | '.join(row(name, words, options.runs))} |", flush=True)
            except RuntimeError as error:
                print(f"| {name} | failed: {' '.join(str(error).split())} |", flush=True)


if __name__ == "__main__":
    main()
