"""Runs Extra-P (pip install extrap) on programs that compare.py has measured, and prints a Markdown table.

Each line of LIST is the name that compare.py knows, the full size, and then what follows `loopcast predict`, with
{N} for the size. Extra-P is trained on five even sizes up to a quarter, and up to a half, with three runs of each.
"""

import argparse
import json
import tempfile
from pathlib import Path

import tables
from compare import programs, request
from extrap.fileio.file_reader.text_file_reader import TextFileReader
from extrap.modelers.model_generator import ModelGenerator

from loopcast import api

SIZES, RUNS = 5, 3


def extrapolate(words: list[str], largest: int, size: int) -> tuple[float, float]:
    """Extra-P's time at `size`, and the seconds that its training runs took."""
    sizes = [largest * step // SIZES for step in range(1, SIZES + 1)]
    times = [
        [api.native_seconds(*request([word.replace("{N}", str(each)) for word in words])) for _ in range(RUNS)]
        for each in sizes
    ]
    lines = ["PARAMETER n", f"POINTS {' '.join(map(str, sizes))}", "REGION run", "METRIC time"]
    with tempfile.NamedTemporaryFile("w") as file:
        print(*lines, *(f"DATA {' '.join(map(str, each))}" for each in times), sep="\n", file=file, flush=True)
        generator = ModelGenerator(TextFileReader().read_experiment(file.name), use_measure=True)
    generator.model_all()
    (model,) = generator.models.values()
    return float(model.hypothesis.function.evaluate(size)), sum(map(sum, times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("list", type=Path)
    parser.add_argument("kept", type=Path, metavar="FOLDER", help="the one given to compare.py --keep")
    options = parser.parse_args()
    rows = []
    for name, (size, *words) in programs(options.list):
        record = tables.Record(name, False, **json.loads((options.kept / f"{name}.json").read_text()))
        found = [extrapolate(words, int(size) // part, int(size)) for part in (4, 2)]
        found.append((record.median_of("seconds"), record.median_of("executed_seconds")))
        rows.append([name, *(f"{seconds / record.native - 1:+.1%} in {cost:.2g} s" for seconds, cost in found)])
    print(tables.markdown(["Program", "Extra-P, up to a quarter", "Extra-P, up to a half", "loopcast"], rows))


if __name__ == "__main__":
    main()
