"""Installed copies work away from the checkout."""

import json
import re
import shutil
import site
import sys
import tomllib

import pytest
from conftest import EXAMPLES, ROOT


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def install(project, route):
    checkout = project.folder / "checkout"
    for name in ("src", "scripts"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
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
    return project.folder / "installed"


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_is_whole_and_works(project, route):
    installed = install(project, route)
    assert files_in(installed / "loopcast") == files_in(ROOT / "src/loopcast")
    # Without `site`, the dependencies are found but the editable checkout is not.
    path = ":".join([str(installed), *site.getsitepackages()])
    settings = ["env", f"PYTHONPATH={path}", f"LOOPCAST_CACHE_DIR={project.cache}"]
    loopcast = [*settings, sys.executable, "-S", installed / "bin/loopcast"]

    result = json.loads(project.shell(*loopcast, "predict", EXAMPLES / "heat.c", "--json", "--", 500, 100_000))
    assert result["time_method"] == "sampled"
    assert max(row["iterations"] for row in result["loops"]) == 498**2 * 100_000

    (linked := project.folder / "linked as pipx does").symlink_to(installed / "bin/loopcast-c++")
    wrappers = {installed / "bin/loopcast-cc": "clang", linked: "clang", installed / "bin/loopcast-fc": "flang"}
    for wrapper, compiler in wrappers.items():
        assert f"{compiler} version" in project.shell(*settings, wrapper, "--version")


def test_entry_points_have_names_that_uv_takes():
    names = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert all(re.fullmatch(r"[\w.-]+", name) for name in names)
