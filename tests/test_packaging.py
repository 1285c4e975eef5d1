"""Installed copies work away from the checkout."""

import json
import shutil
import site
import sys

import pytest
from conftest import EXAMPLES, ROOT


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_predicts(project, route):
    checkout = project.folder / "checkout"
    shutil.copytree(ROOT / "src", checkout / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, checkout)
    if route == "wheel":
        project.shell(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", checkout)
        (package,) = (project.folder / "dist").glob("*.whl")
    else:
        for command in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m test"):
            project.shell("git", "-C", checkout, *command.split())
        package = f"git+{checkout.as_uri()}"
    project.shell(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "installed", package)
    shutil.rmtree(checkout)
    # Without `site`, the dependencies are found but the editable checkout is not.
    path = ":".join([str(project.folder / "installed"), *site.getsitepackages()])
    output = project.shell(
        "env", f"PYTHONPATH={path}", f"LOOPCAST_CACHE_DIR={project.cache}", sys.executable, "-S",
        "installed/bin/loopcast", "predict", EXAMPLES / "heat.c", "--json", "--", 500, 100_000,
    )  # fmt: skip
    result = json.loads(output)
    assert result["time_method"] == "sampled"
    assert max(row["iterations"] for row in result["loops"]) == 498**2 * 100_000
