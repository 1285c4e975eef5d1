"""Times builds with loopcast's compiler wrappers against the same builds with plain clang and flang.

Each line of a LIST is a name, a folder, and a shell command that builds in it, with {cc}, {cxx} and {fc} for the
compilers; `#` starts a comment. Each build runs in a fresh copy of the folder. Prints a Markdown table.
"""

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from loopcast.toolchain.compilers import FLANG_NAMES, find_tool

WRAPPED = {"cc": "loopcast-cc", "cxx": "loopcast-c++", "fc": "loopcast-fc"}


def seconds(folder: str, command: str, compilers: dict[str, str]) -> tuple[float, float]:
    """By the clock, and of the processors."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "build"), symlinks=True)
        started = os.times()
        done = subprocess.run(command.format(**compilers), shell=True, cwd=copy, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr[-2000:]}")
        ended = os.times()
        return ended.elapsed - started.elapsed, sum(ended[2:4]) - sum(started[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="alternating builds of each kind; the median counts")
    parser.add_argument("--cc", default="clang-22")
    parser.add_argument("--cxx", default="clang++-22")
    options = parser.parse_args()
    plain = {"cc": options.cc, "cxx": options.cxx, "fc": find_tool(FLANG_NAMES, "Install flang.")}
    print("| Build | Plain | Wrapped | Ratio | Ratio of CPU time |\n|---|---|---|---|---|")
    for line in options.list.read_text().splitlines():
        if words := shlex.split(line, comments=True):
            name, folder, command = words
            pairs = [[seconds(folder, command, each) for each in (plain, WRAPPED)] for _ in range(options.repeats)]
            (before, cpu_before), (after, cpu_after) = (
                map(statistics.median, zip(*runs, strict=True)) for runs in zip(*pairs, strict=True)
            )
            ratios = f"{after / before:.2f} | {cpu_after / cpu_before:.2f}"
            print(f"| {name} | {before:.2f} s | {after:.2f} s | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
