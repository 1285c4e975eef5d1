"""The report in a real browser, the exports in the tools that read them, and results in a notebook."""

import csv
import io
import json
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from conftest import ROOT, Project, loop_at
from selenium import webdriver
from selenium.webdriver.common.by import By

from loopcast import api
from loopcast.errors import InputError
from loopcast.results import schema
from loopcast.results.breakdown import own_seconds
from loopcast.workflows.calibrate import typical_machine

NAME = "=<img src=x onerror=alert(1)> $é^$ &amp;.cpp"
COMMENT = "// </td></table><script>document.title = 'run'</script> {{ 7 * 7 }}"
PROGRAM = f"""
    #include <cstdio>
    #include <cstdlib>
    double cells[2000];  {COMMENT}
    template <class T> __attribute__((noinline)) void smooth(int n) {{
      for (int i = 1; i < n; i++)
        for (int j = 0; j < i; j++) cells[j] = 0.5 * cells[j] + cells[i] + 1;
    }}
    int main(int argc, char **argv) {{
      int n = std::atoi(argv[1]);
      for (int k = 0; k < 7; k++) cells[k] = k;
      for (int step = 0; step < 20; step++) smooth<double>(n);
      smooth<double>(n);
      std::printf("%g\\n", cells[3]);
    }}
"""
INNER = 21 * 1000 * 999 // 2


@pytest.fixture(scope="module")
def shared(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("report") / "project", cache)
    project.source = project.write(NAME, PROGRAM)
    return project


@pytest.fixture(scope="module")
def predicted(shared):
    return shared.predict(shared.source, 1000, "</title><b id=injected>", time="sampled")


@pytest.fixture(scope="module")
def swept(shared):
    request = shared.request(shared.source, ["{n}"])
    return api.sweep(*request, vary={"n": [200, 400, 600, 800, 1000]}, settings=shared.settings)


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("--headless=new", "--no-sandbox", "--window-size=1280,900", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def visit(browser, shared, tmp_path):
    def open_report(result):
        api.report(result, tmp_path / "report.html", settings=shared.settings)
        browser.get((tmp_path / "report.html").as_uri())
        assert browser.get_log("browser") == []
        assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
        assert browser.execute_script("return [...document.images].every(image => image.naturalWidth > 0)")
        assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        return browser

    return open_report


def texts(page, selector):
    return [each.text for each in page.find_elements(By.CSS_SELECTOR, selector) if each.is_displayed()]


def test_the_answer_comes_first_and_names_stay_text(visit, predicted):
    page = visit(predicted)
    assert texts(page, "section:first-child .headline span")[0] == "Run time"
    assert page.title.startswith(NAME) and "</title><b id=injected>" in texts(page, "h1")[0]
    assert not page.find_elements(By.CSS_SELECTOR, "#injected, img[src=x]")
    assert len(page.find_elements(By.TAG_NAME, "script")) == 1
    assert texts(page, "#s0-3 td")[0].endswith(COMMENT)
    beside = texts(page, "#s0-6 td")[1]
    assert f"{INNER:,} iterations in 20,979 entries" in beside and loop_at(predicted, 6).trip_count in beside


def test_the_tree_folds_sorts_and_leads_to_the_source(visit, shared):
    page = visit(shared.predict(shared.source, 1000))  # By iterations, whose order no load on the machine changes.

    def lines():
        return [int(text.rpartition(":")[2]) for text in texts(page, "#tree td.place") if text]

    assert lines()[:4] == [11, 11, 5, 6]  # The time loop, the call in it, and the callee's nest.
    page.find_element(By.ID, "open-all").click()
    titles = {each.text: each for each in page.find_elements(By.CSS_SELECTOR, "#tree th")}
    titles["Share"].click(), titles["Share"].click()
    assert lines()[-7:] == [12, 5, 6, 11, 11, 5, 6]
    titles["Iterations"].click()
    assert lines()[:4] == [11, 11, 5, 6]
    page.find_elements(By.CSS_SELECTOR, "#tree button")[1].click()
    assert lines()[0] == 11 and lines().count(6) == 1
    page.find_element(By.CSS_SELECTOR, "#source summary").click()
    assert not texts(page, "#s0-11")
    page.find_element(By.CSS_SELECTOR, "#tree td.place a").send_keys("\n")
    assert "step < 20" in texts(page, "tr:target")[0]


def test_each_kind_of_result_has_its_own_sections(visit, shared, swept):
    page = visit(swept)
    assert "From n=200 to n=1000" in texts(page, ".finding")[0] and texts(page, "#scaling img") == [""]
    request = shared.request(shared.source, [1000])
    page = visit(api.predict(*request, machine=typical_machine(), settings=shared.settings))
    assert page.find_elements(By.CSS_SELECTOR, "#inputs img") and page.find_elements(By.CSS_SELECTOR, "#roofline img")
    page = visit(shared.profile(shared.source, 1000))
    assert "Where the iterations are" in texts(page, "h2") and page.find_elements(By.CSS_SELECTOR, "#trips img")
    page = visit(api.loops(api.Build((shared.source,)), settings=shared.settings))
    assert "trips max(n - 1, 0)" in texts(page, "#s0-5 td")[1]
    assert "This file is gone" in texts(visit(api.load(ROOT / "tests/saved/heat.json")), "#source summary")[0]


def test_an_mpi_sweep_names_the_call_that_a_slow_network_makes_the_limit(visit, shared):
    source = shared.write(
        "sums.c",
        """
        #include <mpi.h>
        #include <stdio.h>
        static double add_up(double own) {
          double all;
          for (int again = 0; again < 2; again++) MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
          return all;
        }
        int main(int argc, char **argv) {
          int ranks;
          long cells;
          double sum = 0;
          MPI_Init(&argc, &argv), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
          if (fscanf(fopen("cells.txt", "r"), "%ld", &cells) != 1) return 1;
          for (int step = 0; step < 50; step++) {
            for (long i = 0; i < cells / ranks; i++) sum += 1.0 / (i + step + 1);
            sum = add_up(sum) / ranks;
          }
          printf("%g\\n", sum);
          return MPI_Finalize();
        }
        """,
    )
    shared.write("cells.txt", "{cells}")
    words = "--np 1,4 --vary cells=80000 --template cells.txt --ranks-per-node 1 --latency 50ms -o mpi.json".split()
    assert "Network: " in shared.command("sweep", source, *words).stdout
    found = api.load(shared.folder / "mpi.json")
    last = found.points[1]
    assert [loop_at(point.result, 15).iterations for point in found.points] == [50 * 80_000] * 2
    assert (last.limit.kind, last.limit.name, last.limit.line) == ("message", "MPI_Allreduce", 5)
    assert last.limit.seconds == pytest.approx(100 * 2 * 0.05, rel=0.1)  # Four ranks need two rounds.
    assert sum(own_seconds(last.result).values()) == pytest.approx(last.seconds)
    page = visit(found)
    assert "limited by MPI_Allreduce at sums.c:5" in texts(page, ".finding")[0]
    assert len(texts(page, "#scaling img")) == 2 and len(texts(page, "#ranks img")) == 1
    assert "400 calls of MPI_Allreduce" in texts(page, "#s0-5 td")[1]


def test_a_source_is_shown_only_as_it_was(shared, predicted, tmp_path, monkeypatch):
    def page():
        return api.report(predicted, settings=shared.settings).decode()

    original = shared.source.read_bytes()
    try:
        shared.source.write_bytes(b"// new\n" + original)
        assert "has changed since" in page() and "cells[j]" not in page() and f"{INNER:,}" in page()
        shared.source.unlink()
        assert "is gone" in page()
        (tmp_path / NAME).write_bytes(original)
        monkeypatch.chdir(tmp_path)
        assert "cells[j]" in page()
    finally:
        shared.source.write_bytes(original)
    received = api.load(ROOT / "tests/saved/heat.json")
    received.loops[0].file = str(shared.write("diary", "private words"))
    assert b"private words" not in api.report(received)


def test_callgrind_annotate_reads_the_export(shared, predicted):
    api.save(predicted, shared.folder / "run.json")
    assert shared.command("report", "run.json", "-o", "callgrind.out.1").returncode == 0

    def costs(pattern, *flags):
        listing = shared.shell("callgrind_annotate", "--show-percs=no", "--threshold=100", *flags, "callgrind.out.1")
        found = re.search(rf"^\s*([\d,]+)\s+([\d,]+)\s.*{pattern}", listing, re.M)
        return [int(each.replace(",", "")) for each in found.groups()]

    total = [pytest.approx(1e9 * predicted.seconds, rel=0.01), INNER + 21 * 999 + 27]
    assert costs("PROGRAM TOTALS") == total
    assert costs(":main", "--inclusive=yes")[1] == total[1]
    assert costs("smooth<double>")[1] == INNER + 21 * 999
    assert costs(r"for \(int j", "--auto=yes") == [pytest.approx(1e9 * loop_at(predicted, 6).seconds, abs=1), INNER]


def test_speedscope_and_csv_add_up(predicted):
    found = json.loads(api.report(predicted, format="speedscope"))
    frames, (time, iterations) = found["shared"]["frames"], found["profiles"]
    assert sum(time["weights"]) == time["endValue"] == pytest.approx(predicted.seconds)
    paths = {
        tuple(frames[at].get("line") for at in stack): weight
        for stack, weight in zip(iterations["samples"], iterations["weights"], strict=True)
    }
    assert paths[None, 11, None, 5, 6] == pytest.approx(INNER * 20 / 21)
    assert paths[None, None, 5, 6] == pytest.approx(INNER / 21)
    rows = {row["line"]: row for row in csv.DictReader(io.StringIO(api.report(predicted, format="csv").decode()))}
    assert (rows["6"]["id"], rows["6"]["iterations"]) == (f"'{NAME}:6:5", str(INNER))


def test_extra_p_finds_the_law_of_a_sweep(shared, swept):
    api.report(swept, shared.folder / "sweep.txt")
    script = """
from extrap.fileio.file_reader.text_file_reader import TextFileReader
from extrap.modelers.model_generator import ModelGenerator
generator = ModelGenerator(TextFileReader().read_experiment("sweep.txt"))
generator.model_all()
for (path, metric), model in generator.models.items():
    print(metric, path.name.split(":", 1)[-1], model.hypothesis.function.evaluate(4000), model.measurements[0].mean)
"""
    printed = shared.shell("env", f"PYTHONPATH={Path(sys.prefix, 'extrap')}", sys.executable, "-c", script)
    found = {tuple(words[:2]): [*map(float, words[-2:])] for words in map(str.split, printed.splitlines())}
    assert found["iterations", "6:5"] == [pytest.approx(21 * 4000 * 3999 / 2, rel=0.01), 21 * 200 * 199 / 2]
    assert found["time", "run"][1] == swept.points[0].seconds


def test_a_report_replaces_only_its_own_kind(shared, predicted, swept, tmp_path):
    for result, names in (
        (predicted, "a.html a.csv a.callgrind a.speedscope.json"),
        (swept, "b.csv b.txt b.png b.svg"),
    ):
        for name in names.split():
            for _ in range(2):
                api.report(result, tmp_path / name, settings=shared.settings)
            (tmp_path / name).write_text("<html>mine")
            with pytest.raises(InputError, match="exists and is not"):
                api.report(result, tmp_path / name)
    for result, name, message in (
        (predicted, "c.txt", "is for sweeps"), (swept, "c.callgrind", "is for one run"), (swept, "c.json", "--format"),
        (api.diff(predicted, predicted), "c.html", "A diff has no report"),
    ):  # fmt: skip
        with pytest.raises(InputError, match=message):
            api.report(result, tmp_path / name)


def test_results_show_themselves_in_a_notebook_and_stay_plain_data(browser, predicted, swept, tmp_path):
    shown = [each._repr_html_() for each in (predicted, swept, swept.points[0].result, api.diff(predicted, predicted))]
    (tmp_path / "notebook.html").write_text("<meta charset=utf-8><table id=other><tr><td>x</table>" + "".join(shown))
    browser.get((tmp_path / "notebook.html").as_uri())
    assert len(texts(browser, ".headline")) == 2 and f"{INNER:,}" in texts(browser, ".data td")
    assert not browser.find_elements(By.CSS_SELECTOR, "script, #injected, img[src=x]")
    assert browser.find_element(By.ID, "other").value_of_css_property("font-size") == "16px"
    for result in (predicted, swept):
        api.save(result, tmp_path / "saved.json")
        assert api.load(tmp_path / "saved.json") == result == pickle.loads(pickle.dumps(result))
    api.save(predicted, tmp_path / "saved.json")
    plain = msgspec.json.decode((tmp_path / "saved.json").read_bytes(), type=schema.Result)
    assert plain == predicted and predicted != swept.points[0].result


def test_only_drawing_loads_the_heavy_libraries():
    script = "import sys, loopcast.api, loopcast.cli; print({'matplotlib', 'jinja2', 'distributed'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
