"""How the cost of `predict --time none` grows with the size of a program.

    python benchmarks/scaling.py [KERNELS...]

Generates a simulation of that many kernels, compiles it to IR, and predicts from the IR with an empty cache.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from loopcast.toolchain.build import Build

SIZES = (325, 650, 1300)
KERNELS_PER_FILE = 25
FIELDS = 24
HEADER = f"""
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
typedef struct {{ int nx, ny, steps, verbose; double dt, energy; int *zone; double *field[{FIELDS}]; }} Mesh;
extern struct Counters {{ long calls, clipped; double largest; }} counters;
void *allocate(size_t count, size_t size);
static inline double limited(double x, double most) {{ return x > most ? most : x; }}
"""


def kernel(number: int, chance: random.Random) -> str:
    """A stencil with a branch on its data and an error exit. Some use scratch memory, zones or another kernel."""
    out, left, right = chance.sample(range(FIELDS), 3)
    scratch = chance.random() < 0.2
    extra = chance.choice([
        "",
        f"if (m->verbose) printf(\"kernel {number}: %g\\n\", sum);",
        "for (int z = 0; z < 4; z++) for (int i = m->zone[z]; i < m->zone[z + 1]; i++) out[i] *= 0.5;",
        f"if (m->steps > 1) kernel{number - 1}(m);" if number % KERNELS_PER_FILE else "",
    ])  # fmt: skip
    return f"""
static double table{number}[64];
void kernel{number}(Mesh *m) {{
  double *out = m->field[{out}], *a = m->field[{left}], sum = 0;
  double *b = {"allocate(m->nx * m->ny, sizeof *b)" if scratch else f"m->field[{right}]"};
  counters.calls++;
  for (int j = 1; j < m->ny - 1; j++)
    for (int i = 1; i < m->nx - 1; i++) {{
      int at = j * m->nx + i;
      double flux = a[at - 1] + a[at + 1] - {chance.random():.3f} * b[at - m->nx] + table{number}[i & 63];
      if (flux < 0) {{ flux = 0; counters.clipped++; }}
      out[at] += m->dt * limited(sqrt(flux), counters.largest);
      sum += out[at];
    }}
  if (isnan(sum)) {{ fprintf(stderr, "kernel {number} diverged\\n"); exit(1); }}
  m->energy += table{number}[0] = sum;
  {extra}
  {"free(b);" if scratch else ""}
}}
"""


def sources(kernels: int) -> list[str]:
    chance = random.Random(kernels)
    files: list[str] = []
    for first in range(0, kernels, KERNELS_PER_FILE):
        numbers = range(first, min(first + KERNELS_PER_FILE, kernels))
        calls = "".join(f"kernel{number}(m); " for number in numbers)
        files.append(
            "".join(kernel(each, chance) for each in numbers) + f"void phase{len(files)}(Mesh *m) {{ {calls}}}"
        )
    main = f"""
struct Counters counters;
{"".join(f"void phase{number}(Mesh *); " for number in range(len(files)))}
void *allocate(size_t count, size_t size) {{ void *p = calloc(count, size); if (!p) abort(); return p; }}
int main(int argc, char **argv) {{
  Mesh *m = allocate(1, sizeof *m);
  m->nx = m->ny = atoi(argv[1]); m->steps = atoi(argv[2]); m->verbose = argc > 3; m->dt = 0.01;
  m->zone = allocate(5, sizeof *m->zone);
  for (int z = 0; z < 5; z++) m->zone[z] = z * m->nx;
  for (int k = 0; k < {FIELDS}; k++) m->field[k] = allocate(m->nx * m->ny, sizeof(double));
  for (int t = 0; t < m->steps; t++) {{ {"".join(f"phase{number}(m); " for number in range(len(files)))}}}
  printf("%g\\n", m->energy);
}}
"""
    return [HEADER + text for text in (*files, main)]


def compile_to_ir(kernels: int, folder: Path) -> list[Path]:
    flags = ["-O2", "-g", "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names", "-emit-llvm", "-S"]
    units = []
    for number, text in enumerate(sources(kernels)):
        source = folder / f"part{number}.c"
        source.write_text(text)
        units.append(source.with_suffix(".ll"))
        subprocess.run([*Build((source,)).compiler("c"), *flags, source, "-o", units[-1]], check=True)
    return units


def measure(kernels: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        units = compile_to_ir(kernels, Path(name))
        lines = sum(unit.read_text().count("\n") for unit in units)
        command = [sys.executable, "-m", "loopcast", "predict", "--time", "none", *map(str, units), "--", "100", "10"]
        start = time.monotonic()
        process = subprocess.Popen(
            command, env={**os.environ, "LOOPCAST_CACHE_DIR": f"{name}/cache"}, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
    if status:
        sys.exit(f"predict failed on {kernels} kernels.")
    cpu = usage.ru_utime + usage.ru_stime
    return f"| {kernels:,} | {lines:,} | {seconds:.1f} | {cpu:.1f} | {usage.ru_maxrss / 1024:,.0f} |"


def main() -> None:
    print("| Kernels | Lines of IR | Seconds | CPU seconds | Peak RSS (MB) |\n|--:|--:|--:|--:|--:|")
    for kernels in map(int, sys.argv[1:] or SIZES):
        print(measure(kernels), flush=True)


if __name__ == "__main__":
    main()
