"""What is shipped, and what it asks for."""

import ast
import re
import shlex
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from gpulife.system import packages
from tests import PROJECT, ROOT


def build(kind, source, folder):
    pytest.importorskip("hatchling")
    command = [sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", folder / kind]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    (built,) = (folder / kind).iterdir()
    return built


def test_the_wheel_has_every_file_of_the_package_and_no_other(tmp_path):
    with tarfile.open(build("sdist", ROOT, tmp_path)) as archive:
        archive.extractall(
            tmp_path / "source", **({"filter": "data"} if hasattr(tarfile, "data_filter") else {})
        )
    (source,) = (tmp_path / "source").iterdir()
    with zipfile.ZipFile(wheel := build("wheel", source, tmp_path)) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = [
        each for each in (ROOT / "gpulife").rglob("*") if each.is_file() and "__pycache__" not in each.parts
    ]
    assert shipped == {each.relative_to(ROOT).as_posix() for each in files}
    assert {Path(name).suffix for name in shipped} == {
        ".py",
        ".cu",
        ".cuh",
        ".frag",
        ".vert",
        ".js",
        ".css",
        ".typed",
    }
    assert wheel.name.endswith("-py3-none-any.whl")


def test_the_dependencies_are_what_the_code_imports():
    imported = set()
    for path in (ROOT / "gpulife").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                modules = [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
                imported |= {module.split(".")[0] for module in modules}
    optional = {
        "anywidget",
        "traitlets",
        "av",
        "cuda",
        "cupy",
        "mpi4py",
        "IPython",
    }  # the last only inside a notebook
    needed = imported - sys.stdlib_module_names - optional - {"gpulife"}
    declared = {re.match(r"[-\w]+", each)[0].replace("-", "_") for each in PROJECT["dependencies"]}
    assert {{"PIL": "pillow"}.get(name, name) for name in needed} == declared


@pytest.mark.skipif(sys.platform == "win32", reason="its shell quotes differently")
def test_the_command_for_an_extra_suits_a_clone_and_an_installed_copy(tmp_path, monkeypatch):
    folder = tmp_path / "it's $HOME"
    monkeypatch.setattr(packages, "__file__", str(folder / "gpulife" / "system" / "packages.py"))
    pip = [sys.executable, "-m", "pip", "install"]
    assert shlex.split(packages.install_command("mpi")) == [*pip, "gpulife[mpi]"]
    folder.mkdir()
    (folder / "pyproject.toml").touch()
    assert shlex.split(packages.install_command("mpi")) == [*pip, "-e", f"{folder}[mpi]"]


def test_each_group_that_repeats_possessively_is_atomic():
    """Before Python 3.11.5, any other keeps part of a failed try, and a reader then gives wrong cells."""
    lines = (line for path in ROOT.glob("gpulife/**/*.py") for line in path.read_text("utf-8").splitlines())
    assert [line for line in lines if re.search(r"\)[*+?]\+", line) and "(?>" not in line] == []
