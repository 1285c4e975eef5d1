"""`predict` runs the user's program, and must leave their files and their machine as they were."""

import hashlib
import json
import os
import signal
import time
from pathlib import Path

import pytest
from conftest import assumed, loop_at

HEAD = """#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utime.h>
static void put(FILE *f) { assert(f); fputs("new", f); fclose(f); }
static int holds(const char *path, const char *text) {
  char found[64] = ""; FILE *f = fopen(path, "r");
  return f && (fgets(found, sizeof found, f), !strcmp(found, text));
}
"""
SPIN = "int main(void) { volatile double x[9]; for (unsigned i = 1; i; i = i * 3 + 2) x[i % 9] += 1; }"


def snapshot(folder):
    def describe(path):
        status = path.lstat()
        content = hashlib.sha256(path.read_bytes()).digest() if path.is_file() else None
        return status.st_mode, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, content

    return {path: describe(path) for path in (folder, *folder.rglob("*"))}


@pytest.fixture
def lived_in(project):
    project.write("old.txt", "old")
    project.write("results/kept.txt", "kept")
    (project.folder / "link").symlink_to("old.txt")
    (project.folder / "dangling").symlink_to(project.folder / "not-yet")
    (project.folder / "large.bin").write_bytes(b"L" * (3 << 20))
    return project


def predict_harmlessly(project, *words, **environment):
    before = snapshot(project.folder)
    done = project.command("predict", *words, **environment)
    assert snapshot(project.folder) == before
    assert not list(project.temporary.iterdir())
    return done


# Each also asserts that the program sees its own change, as it would in a real run.
CHANGES = {
    "overwrite": 'put(fopen("old.txt", "w")); assert(holds("old.txt", "new") && holds("link", "new"));',
    "append": 'put(fopen("old.txt", "a")); assert(holds("./results/../old.txt", "oldnew"));',
    "create": 'put(fopen("results/a.txt", "wx")); assert(holds("results/a.txt", "new") && !fopen("results/a.txt", "wx"));',
    "links": 'put(fopen("link", "r+")); put(fopen("dangling", "w")); assert(holds("old.txt", "new") && holds("not-yet", "new"));'
    'assert(!symlink("results", "r") && !link("r/kept.txt", "hard")); put(fopen("hard", "w")); assert(holds("results/kept.txt", "new"));',
    "other openers": 'write(creat("old.txt", 0600), "a", 1); char name[] = "tXXXXXX"; write(mkstemp(name), "b", 1); put(tmpfile());'
    'write(openat(open("results", O_RDONLY), "kept.txt", O_WRONLY | O_TRUNC), "c", 1); freopen("log", "w", stdout);'
    'assert(holds("old.txt", "a") && holds(name, "b") && holds("results/kept.txt", "c") && !access("log", W_OK));',
    "raw system call": 'write(syscall(SYS_openat, AT_FDCWD, "old.txt", O_WRONLY), "x", 1); assert(holds("old.txt", "xld"));',
    "delete and rename": 'assert(rmdir("results") && !rename("results/kept.txt", "old.txt") && !rmdir("results") && !remove("link"));'
    'assert(holds("old.txt", "kept") && access("results", F_OK) && access("link", F_OK));',
    "truncate": 'struct stat s; assert(!truncate("old.txt", 1) && !stat("old.txt", &s) && s.st_size == 1);',
    "folders": 'char here[4096]; assert(!mkdir("a", 0777) && !mkdir("a/b", 0777) && !chdir("a/b")); put(fopen("c", "w"));'
    'assert(strstr(getcwd(here, sizeof here), "project/a/b") && holds("../../a/b/c", "new") && holds("../../old.txt", "old"));',
    "metadata": 'chmod("old.txt", 0); utime("old.txt", 0); fchmod(open("old.txt", O_RDONLY), 0); setxattr("old.txt", "user.a", "b", 1, 0);',
    "shared mapping": 'char *p = mmap(0, 3, PROT_READ | PROT_WRITE, MAP_SHARED, open("old.txt", O_RDWR), 0); *p = 88;'
    'assert(holds("old.txt", "Xld")); p = mmap(0, 3, PROT_READ | PROT_WRITE, MAP_SHARED, open("large.bin", O_RDWR), 0); *p = 0;',
    "large file": 'FILE *f = fopen("large.bin", "r+"), *g = fopen("large.bin", "r"); assert(fgetc(f) == 76); fseek(f, 0, SEEK_SET);'
    "put(f); assert(fgetc(g) == 110);",
    "its own input": 'put(fopen("/dev/stdin", "w")); put(fopen("/dev/stdout", "w")); put(fopen("/dev/null", "w"));',
    "rename a folder": 'assert(!rename("results", "results.old") && !mkdir("results", 0777) && access("results/kept.txt", F_OK));'
    'put(fopen("results.old/kept.txt", "a")); assert(holds("results.old/kept.txt", "keptnew"));',
    "list a folder": 'struct dirent **all; put(fopen("results/new.txt", "w")); assert(scandir("results", &all, 0, 0) == 4);'
    'assert(holds("results/kept.txt", "kept") && !remove("results/kept.txt") && scandir("results", &all, 0, 0) == 3);',
    "signals blocked": 'sigset_t all; sigfillset(&all); sigprocmask(SIG_BLOCK, &all, 0); signal(SIGSYS, SIG_DFL); put(fopen("old.txt", "w"));'
    "sigprocmask(0, 0, &all); assert(sigismember(&all, SIGINT));",
    "other programs": 'system("touch made"); pclose(popen("touch made", "r")); execl("/bin/touch", "touch", "made", NULL);',
}  # fmt: skip


@pytest.mark.parametrize("name", CHANGES)
def test_c_changes_nothing(lived_in, name):
    source = lived_in.write("change.c", f"{HEAD}int main(void) {{ {CHANGES[name]} }}")
    done = predict_harmlessly(lived_in, source, "--stdin", "old.txt")
    assert done.returncode == 0, done.stderr


def test_cxx_changes_nothing(lived_in):
    source = lived_in.write("change.cpp", """
        #include <filesystem>
        #include <fstream>
        namespace fs = std::filesystem;
        int main() {
          std::ofstream("old.txt") << 42;
          fs::create_directories("out/run");
          fs::copy_file("old.txt", "out/run/copy");
          fs::remove_all("results");
          int read = 0;
          std::ifstream("out/run/copy") >> read;
          return read != 42 || fs::exists("results/kept.txt");
        }
    """)  # fmt: skip
    done = predict_harmlessly(lived_in, source)
    assert done.returncode == 0, done.stderr


def test_fortran_changes_nothing(lived_in):
    source = lived_in.write("change.f90", """
        integer :: n
        open (10, file='old.txt', status='replace'); write (10, *) 42; close (10)
        open (11, file='old.txt'); read (11, *) n; close (11, status='delete')
        open (12, status='scratch'); write (12, *) n
        open (13, file='large.bin'); write (13, *) n; close (13)
        write (14, *) n
        call execute_command_line('touch made')
        if (n /= 42) error stop
        end
    """)  # fmt: skip
    done = predict_harmlessly(lived_in, source)
    assert done.returncode == 0, done.stderr


def test_a_shared_library_changes_nothing_even_as_it_loads(lived_in):
    lived_in.write("early.c", HEAD + '__attribute__((constructor)) void save(void) { put(fopen("old.txt", "w")); }')
    lived_in.shell("cc", "-shared", "-fPIC", "early.c", "-o", "libearly.so")
    source = lived_in.write("main.c", "void save(void); int main(void) { save(); }")
    assert predict_harmlessly(lived_in, source, "-L.", "-learly").returncode == 0


def test_a_command_that_was_not_run_is_listed(project):
    source = project.write("shell.c", HEAD + 'int main(void) { system("mkdir -p out"); put(fopen("out/a", "w")); }')
    assert "command-not-run" in assumed(project.predict(source, time="sampled"))


def test_a_large_input_is_not_copied(lived_in):
    body = 'rename("large.bin", "restart"); int fd = open("restart", O_RDWR); char c; pread(fd, &c, 1, 1 << 20); usleep(100000);\nfor (; c; c--) puts("");'
    source = lived_in.write("read.c", f"{HEAD}int main(void) {{ {body} }}")
    done = predict_harmlessly(lived_in, source, "--json", LOOPCAST_SCRATCH_BYTES="65536")
    assert [(row["iterations"], row["exact"]) for row in json.loads(done.stdout)["loops"]] == [(ord("L"), True)]


def test_scratch_space_is_capped(project):
    body = "FILE *f = tmpfile(); static char block[1 << 16]; while (fwrite(block, sizeof block, 1, f)) usleep(100);"
    source = project.write("flood.c", f"{HEAD}int main(void) {{ {body} }}")
    done = predict_harmlessly(project, source, LOOPCAST_SCRATCH_BYTES="1000000")
    assert done.returncode == 1 and "scratch" in done.stderr


def test_the_programs_output_is_hidden(project):
    source = project.write("loud.c", HEAD + 'int main(void) { puts("RESULT"); fputs("RESULT", stderr); }')
    done = project.command("predict", source, "--json")
    assert json.loads(done.stdout)["kind"] == "prediction" and "RESULT" not in done.stdout + done.stderr


def test_profile_runs_the_program_as_it_is(project):
    source = project.write("save.c", f'{HEAD}int main(void) {{\nfor (int i = 0; i < 3; i++) put(fopen("out", "a")); }}')
    assert loop_at(project.profile(source), HEAD.count("\n") + 2).iterations == 3
    assert (project.folder / "out").read_text() == "newnewnew"


def programs_running_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink() == folder and (process / "cmdline").read_bytes().startswith(b"./a.out"):
                found.append(process.name)
        except OSError:
            continue
    return found


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interruption_leaves_nothing_behind(project, stop):
    source = project.write("spin.c", SPIN)
    process = project.start("predict", source)
    wait_until(lambda: programs_running_in(project.folder))
    os.kill(process.pid, stop)
    _, errors = process.communicate()
    assert process.returncode != 0 and "Traceback" not in errors
    wait_until(lambda: not programs_running_in(project.folder))
    assert stop == signal.SIGKILL or not list(project.temporary.iterdir())


def test_the_budget_leaves_nothing_behind(project):
    done = predict_harmlessly(project, project.write("spin.c", SPIN), "--budget", 1)
    assert "budget" in done.stdout + done.stderr
    assert not programs_running_in(project.folder)


def test_check_changes_the_files_as_one_run_would(project):
    body = 'FILE *f = fopen("log", "a+"); int n = 1;\nwhile (fgetc(f) != EOF) n++;\nput(f);'
    project.write("log", "old")
    done = project.command("check", project.write("resume.c", f"{HEAD}int main(void) {{ {body} }}"))
    assert done.returncode == 0 and (project.folder / "log").read_text() == "oldnew"
