"""Every form in which a program can arrive, and the cache between commands."""

import itertools
import json
import shutil

import pytest
from conftest import EXAMPLES, assumed, loop_at

from loopcast import api

WAVES = sorted((EXAMPLES / "waves").glob("*.f90"))
SIZED = '#include "size.h"\nint main(void) { volatile double x = 0;\nfor (int i = 0; i < SIZE; i++) x += i; }\n'


def test_fortran_modules_in_any_order(project):
    settings = project.write("settings", "&settings cells = 20, duration = 1.0 /\n")
    for files in itertools.islice(itertools.permutations(WAVES), 1, None, 2):
        row = loop_at(project.compare(files, stdin=settings), 21, "scheme.f90")
        assert (row.iterations, row.exact) == (20 * 20 * 20, True)
    assert not list(project.folder.glob("*.mod")) + list(EXAMPLES.rglob("*.mod"))


def test_three_languages_together(project):
    files = [
        project.write("driver.f", "      call kernel(7)\n      do 10 i = 1, 3\n         call kernel(i)\n   10 continue\n      end\n"),
        project.write("kernel.c", "void scale(int);\nstatic void step(int n) { for (; n; n--) scale(2); }\nvoid kernel_(int *n) { step(*n); }"),
        project.write("scale.cpp", '#include <vector>\nextern "C" void scale(int n) { std::vector<double> v(n);\nfor (double& x : v) x += 1; }'),
    ]  # fmt: skip
    result = project.compare(files)
    assert [loop_at(result, *at).iterations for at in ((2, "driver.f"), (2, "kernel.c"), (3, "scale.cpp"))] == [
        3,
        13,
        26,
    ]


def test_static_and_inline_functions_of_one_name(project):
    project.write("shared.h", "inline void add(double* x, int n) {\nfor (int i = 0; i < n; i++) x[i] += 1; }")
    own = (
        '#include "shared.h"\nstatic double x[9]; static void own() {{\nfor (int i = 0; i < {0}; i++) add(x, {0}); }}\n'
    )
    files = [
        project.write("a.cpp", own.format(2) + "void other(); int main() { own(); other(); }"),
        project.write("b.cpp", own.format(5) + "void other() { own(); }"),
    ]
    result = project.compare(files, time="sampled")
    assert [loop_at(result, *at).iterations for at in ((3, "a.cpp"), (3, "b.cpp"), (2, "shared.h"))] == [
        2,
        5,
        29,
    ]


@pytest.mark.parametrize("level", "0123")
@pytest.mark.parametrize(("suffix", "debug"), [(".bc", "-g"), (".ll", "-g0")])
def test_ir_at_every_level(project, level, suffix, debug):
    clang = project.request(EXAMPLES)[0].compiler("c")
    ir = project.folder / f"heat{suffix}"
    project.shell(
        *clang,
        f"-O{level}",
        debug,
        "-emit-llvm",
        "-c" if suffix == ".bc" else "-S",
        EXAMPLES / "heat.c",
        "-o",
        ir,
    )
    result = project.compare(ir, 50, 30, time="sampled")
    assert ("optimised-input" in assumed(result)) == (level != "0")
    assert 30 in {row.iterations for row in result.loops if row.exact}
    assert all((row.line is None) == (debug == "-g0") for row in result.loops)


def test_files_as_people_save_them(project):
    folder = project.folder / "données de l'été"
    folder.mkdir()
    (folder / "MAIN.F90").write_bytes(b"! caf\xe9\r\nUSE sizes\r\nDO i = 1, n\r\nPRINT *, i\r\nEND DO\r\nEND\r\n")
    (folder / "sizes é.f90").write_bytes(b"\xef\xbb\xbfMODULE Sizes ! n\r\nINTEGER :: n = 6\r\nEND MODULE\r\n")
    assert loop_at(project.predict(sorted(folder.iterdir())), 3, "l'été/MAIN.F90").iterations == 6


def test_the_cache_follows_headers_and_flags(project):
    source = project.write("src/main.c", SIZED)

    def size(**build):
        return loop_at(project.predict(source, includes=(project.folder / "include",), **build), 3).iterations

    project.write("include/size.h", "#ifndef SIZE\n#define SIZE 10\n#endif")
    assert (size(), size(defines=("SIZE=11",)), size(cflags=("-DSIZE=12",))) == (10, 11, 12)
    project.write("include/size.h", "#define SIZE 13")
    assert size() == 13
    project.write("src/size.h", "#define SIZE 14")  # Found before the other.
    assert size() == 14


def test_the_cache_follows_fortran_includes_and_modules(project):
    files = [
        project.write("main.f90", "use sizes\ndo i = 1, n\nprint *, i\nend do\nend\n"),
        project.write("sizes.f90", "module sizes\ninclude 'n.inc'\nend module\n"),
    ]
    for size in (4, 5):
        project.write("n.inc", f"integer, parameter :: n = {size}\n")
        assert loop_at(project.predict(files), 2).iterations == size


def test_the_cache_follows_the_compiler(project):
    source, clang = project.write("main.c", SIZED), " ".join(project.request(EXAMPLES)[0].compiler("c"))
    project.write("size.h", "")
    for size in (4, 55):
        wrapper = project.write("clang", f'#!/bin/sh\nexec {clang} -DSIZE={size} "$@"\n')
        wrapper.chmod(0o755)
        assert loop_at(project.predict(source, cc=str(wrapper)), 3).iterations == size


def test_the_cache_is_bounded_and_safe_to_share(project):
    source, cache = project.write("main.c", SIZED), project.folder / "cache"
    project.write("size.h", "")
    settings = {"LOOPCAST_CACHE_DIR": str(cache), "LOOPCAST_CACHE_BYTES": "50000"}
    sizes = [3, 3, 4, 5]
    for size, process in zip(
        sizes,
        [project.start("predict", source, "--json", f"-DSIZE={each}", **settings) for each in sizes],
        strict=True,
    ):
        output, errors = process.communicate()
        assert json.loads(output or errors)["loops"][0]["iterations"] == size
    assert project.command("predict", source, "-DSIZE=6", **settings).returncode == 0
    assert sum(path.stat().st_size for path in cache.rglob("*") if path.is_file()) <= 50000


def test_options_reach_the_program_and_the_result_reads_back(project):
    project.write("run/size", "6")
    project.write("input", "7")
    source = project.write("main.c", """
        #include <stdio.h>
        #include <stdlib.h>
        int main(int argc, char **argv) {
          int a, b; volatile double x = 0;
          if (fscanf(fopen("size", "r"), "%d", &a) + scanf("%d", &b) != 2) return 1;
          for (int i = 0; i < a * b * atoi(getenv("FACTOR")) + atoi(argv[2]); i++) x += i;
        }
    """)  # fmt: skip
    done = project.command(
        "check",
        source,
        "--cwd",
        "run",
        "--stdin",
        "input",
        "-o",
        "result.json",
        "--",
        "--json",
        "1",
        FACTOR="10",
    )
    assert "421" in done.stdout and "all equal" in done.stdout
    result = api.load(project.folder / "result.json")
    assert (result.kind, result.comparison.wrong_exact_counts) == ("check", 0)
    assert (result.loops[0].iterations, result.loops[0].measured_iterations) == (421, 421)


def test_check_times_the_users_own_build(project):
    shutil.copy(EXAMPLES / "heat.c", project.folder)
    project.shell("cc", "-O1", "heat.c", "-o", "heat")
    comparison = json.loads(project.command("check", "heat.c", "--against", "heat", "--json", "--", 50, 50).stdout)[
        "comparison"
    ]
    assert comparison["against_ratio"] == comparison["against_seconds"] / comparison["measured_seconds"]


def test_edges_add_up_to_blocks(project):
    result = project.profile(EXAMPLES / "heat.c", 30, 1000)
    arriving = {}
    for edge in result.edges:
        arriving[edge.function, edge.target] = arriving.get((edge.function, edge.target), 0) + edge.count
    assert all(arriving.get((row.function, row.block), 0) == row.count for row in result.blocks if row.block != "entry")
    assert loop_at(result, 38).iterations == 28 * 28 * 1000


def test_the_cache_follows_optional_headers_and_flag_files(project):
    source = project.write("main.c", SIZED)
    project.write("size.h", '#if __has_include("local.h")\n#include "local.h"\n#else\n#define SIZE GIVEN\n#endif')
    for size in (3, 4):
        flags = project.write("flags", f"-DGIVEN={size} -save-temps")
        assert loop_at(project.predict(source, cflags=(f"@{flags}",)), 3).iterations == size
    project.write("local.h", "#define SIZE 5")
    assert loop_at(project.predict(source, cflags=(f"@{flags}",)), 3).iterations == 5


def test_fixed_form_continuation_a_module_folder_and_a_local_namelist(project):
    main = "      use\n     1 sizes\n      namelist /in/ m\n      read (*, nml=in)\n      do i = 1, n * m\n      print *, i\n      end do\n      end\n"
    files = [project.write("a.f", main), project.write("z.f90", "module sizes\ninteger :: n = 2\nend module\n")]
    result = project.compare(files, fflags=("-J", str(project.folder)), stdin=project.write("in", "&in m = 4 /\n"))
    assert (loop_at(result, 5).iterations, loop_at(result, 5).exact) == (8, True)
    assert not list(project.folder.glob("*.mod"))
