"""Each kind of bad input gets a message that names the cause, and a status that is not 0."""

import gzip

import pytest
from conftest import EXAMPLES, ROOT

from loopcast import api

WORK = "static double x[100]; for (int s = 0; s < n; s++) for (int i = 1; i < 100; i++) x[i] += x[i - 1] + 1;"


def main(body):
    return f"#include <stdio.h>\n#include <stdlib.h>\nint main(int argc, char **argv) {{ int n = 9; {body} }}\n"


CASES = {
    "compile error": ("a.c", main("return missing;"), 2, "undeclared identifier 'missing'"),
    "Fortran compile error": ("a.f90", "implicit none\nx = 1\nend\n", 2, "No explicit type declared for 'x'"),
    "no main": ("a.c", "int helper(void) { return 1; }", 2, "no main"),
    "unresolved symbol": ("a.c", "void solve(void);\n" + main("solve();"), 2, "uses solve, which no file defines"),
    "unknown suffix": ("a.py", "print(1)", 2, "not a C, C++ or Fortran source"),
    "invalid IR": ("a.ll", "define i32 @main() {\n  ret i32 %nothing\n}\n", 2, "a.ll is not valid LLVM IR"),
    "IR for another machine": ("a.ll", 'target triple = "riscv64-linux-gnu"\n', 2, "riscv64"),
    "empty bitcode": ("a.bc", "", 2, "a.bc is not valid LLVM IR"),
    "fork": ("a.c", "int fork(void);\n" + main("fork();"), 2, "calls fork. predict cannot follow"),
    "crash": ("a.c", main('puts("starting"); fflush(0); n = atoi(argv[argc]);' + WORK), 1, "Segmentation fault"),
    "crash in the arithmetic": ("a.c", main(WORK + "double *volatile p = 0; *p = x[9];"), 1, "crashed"),
    "rejected arguments": ("a.c", main('if (argc < 2) return puts("usage: a N"), 3;' + WORK), 1, "usage: a N"),
    "rejected with status 0": ("a.c", main('if (argc < 2) return puts("usage: a N"), 0;' + WORK), 1, "usage: a N"),
    "rejected after set-up": ("a.c", main('double y[999]; for (int i = 0; i < 999; i++) y[i] = i / 3.0; if (!fopen("in", "r")) return puts("no input"), 0; n = 99;' + WORK), 1, "no input"),
    "given no steps": ("a.c", main('n = atoi("many");' + WORK), 1, "without reaching its main loops"),
    "Fortran stop": ("a.f90", "real :: x(99)\nif (iargc() < 1) stop 'no size'\ndo i = 2, 99\nx(i) = x(i - 1) + 1\nend do\nend\n", 1, "no size"),
    "failure after the work": ("a.c", main(WORK + 'puts("lost"); return 4;'), 1, "status 4"),
    "waits on input": ("a.c", main('puts("size?"); scanf("%d", &n);' + WORK), 1, "--stdin"),
    "waits on input in C++": ("a.cpp", "#include <iostream>\n" + main("std::cin >> n;" + WORK), 1, "--stdin"),
    "waits on input in Fortran": ("a.f90", "read (*, *) n\ndo i = 1, n\nprint *, i\nend do\nend\n", 1, "--stdin"),
    "asks for ever": ("a.c", main('while (scanf("%d", &n) != 1) continue;' + WORK), 1, "--stdin"),
    "never ends": ("a.c", main("while (argc) {" + WORK + "}"), 1, "never ends"),
    "ends only by an unlikely abort": ("a.c", main("for (;;) {" + WORK + "if (x[5] < 0) abort(); }"), 1, "budget"),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_is_explained(project, name):
    file, text, status, message = CASES[name]
    done = project.command("predict", project.write(file, text).name, "--budget", 2)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.c"], "absent.c: no such file"),
        ([EXAMPLES / "heat.c", 100, 0.5], "100: no such file. The program's own arguments go after --"),
        ([EXAMPLES / "heat.c", "-march=native"], "'-march=native'. Put a compiler's flags in --cflags"),
        ([EXAMPLES / "heat.c", "-np", 4], "Write --np"),
        ([EXAMPLES / "heat.c", "-o", "-"], "give --json"),
        ([EXAMPLES / "heat.c", "--cache-dir", EXAMPLES / "heat.c"], "LOOPCAST_CACHE_DIR"),
        ([EXAMPLES / "heat.c", "--stdin", "absent"], "--stdin absent"),
        ([EXAMPLES / "heat.c", "--cwd", "absent"], "--cwd absent"),
        ([EXAMPLES / "heat.c", "-O7"], "-O7"),
        ([EXAMPLES / "heat.c", "-lnothing", "--", 9, 9], "nothing"),
        ([EXAMPLES / "heat.c", "--np", 4], "makes no MPI call"),
        ([EXAMPLES / "heat.c", "--assume", "heat.c:1=5"], "no loop begins there"),
        ([EXAMPLES / "heat.c", "--assume", "heat.c:37=5", "--", 9, 9], "does not depend on the computation"),
        ([EXAMPLES / "heat.c", "-o", "absent/result.json"], "cannot write"),
        ([EXAMPLES / "heat.c", EXAMPLES / "orbits.cpp"], "defines main"),
        ([EXAMPLES / "waves/basin.f90", "--fc", "absent"], "apt install flang-22"),
    ],
)
def test_bad_usage(project, words, message):
    done = project.command("predict", *words)
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.c", main(WORK)),
        ("compile_commands.json", '[{"file": "a.c"}]'),
        ("settings.json", '{"format": 1, "steps": 100}'),
        ("machine.json", (ROOT / "tests/saved/machine.json").read_text()),
    ],
    ids=lambda each: each[:21],
)
def test_a_result_replaces_no_other_kind_of_file(project, name, text):
    file = project.write(name, text)
    done = project.command("show", ROOT / "tests/saved/heat.json", "-o", name)
    assert done.returncode == 2 and "is not a result" in done.stderr and file.read_text() == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["heat.json", "heat.sweep.json", "heat.counts.json"])
def test_a_saved_result_opens_after_an_editor_has_saved_it(tmp_path, name, encoding):
    saved = ROOT / "tests/saved" / name
    (tmp_path / name).write_text(saved.read_text(), encoding, newline="\r\n")
    assert api.load(tmp_path / name) == api.load(saved)


def test_damaged_bitcode(project):
    project.shell(
        *project.request(EXAMPLES)[0].compiler("c"),
        "-g",
        "-c",
        "-emit-llvm",
        EXAMPLES / "heat.c",
        "-o",
        "a.bc",
    )
    whole = (project.folder / "a.bc").read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:4], whole[:900] + bytes(900) + whole[1800:]):
        (project.folder / "a.bc").write_bytes(damaged)
        done = project.command("predict", "a.bc")
        assert done.returncode == 2 and "a.bc is not valid LLVM IR" in done.stderr


def test_bitcode_from_a_newer_llvm(project):
    # An identification block as LLVM writes it, from a producer with a new epoch.
    def number(value, width):
        chunk, rest = value & (1 << width - 1) - 1, value >> width - 1
        return fixed(chunk | bool(rest) << width - 1, width) + (number(rest, width) if rest else "")

    def fixed(value, width):
        return f"{value:0{width}b}"[::-1]

    def record(code, values):
        return fixed(3, 5) + "".join(number(each, 6) for each in (code, len(values), *values))

    def block(identity, body):
        body += fixed(0, 5) + "0" * (-(len(body) + 5) % 32)
        return (fixed(1, 2) + number(identity, 8) + number(5, 4)).ljust(32, "0") + fixed(len(body) // 32, 32) + body

    bits = block(13, record(1, b"LLVM31.0.0") + record(2, [0])) + block(8, record(1, [99]) * 9)
    (project.folder / "new.bc").write_bytes(b"BC\xc0\xde" + int(bits[::-1], 2).to_bytes(len(bits) // 8, "little"))
    done = project.command("predict", "new.bc")
    assert done.returncode == 2 and "written by LLVM 31" in done.stderr


def test_a_module_file_of_another_compiler(project):
    project.folder.joinpath("physics.mod").write_bytes(
        gzip.compress(b"GFORTRAN module version '15' created from a.f90")
    )
    done = project.command("predict", project.write("a.f90", "use physics\nend\n"))
    assert done.returncode == 2
    assert "physics.mod was written by another compiler" in done.stderr and "Add the source" in done.stderr


def test_ir_past_the_limit_is_refused(project):
    body = "  fence seq_cst\n" * 2_000_001
    done = project.command("predict", project.write("huge.ll", f"define i32 @main() {{\n{body}  ret i32 0\n}}\n"))
    assert done.returncode == 2 and "up to 2,000,000 instructions" in done.stderr
