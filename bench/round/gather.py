"""Fetch the viewer's wheels and the OpenGL loaders, for an offline GPU machine with x86-64 Linux."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.round.offline import FOLDER

# A machine set up for CUDA and scientific Python has the other dependencies. vispy needs the last two.
WHEELS = ("array-api-compat", "glfw", "platformdirs", "slimgui", "vispy", "freetype-py", "hsluv")
# These are libglvnd's loaders and then the X11 libraries that they and NVIDIA's driver link to.
LOADERS = (
    *("libegl1", "libgl1", "libglvnd0", "libglx0"),
    *("libx11-6", "libxext6", "libxcb1", "libxau6", "libxdmcp6", "libbsd0", "libmd0"),
)
# pip matches each tag exactly. The loaders need glibc 2.34 anyway.
_PLATFORMS = ("manylinux1", "manylinux2014", *(f"manylinux_2_{minor}" for minor in range(5, 35)))


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.round.gather", description=__doc__)
    parser.add_argument("--python-version", default="3.12", help="that machine's (default: %(default)s)")
    parser.add_argument(
        "--also", nargs="+", default=[], metavar="PACKAGE", help="more wheels, without their dependencies"
    )
    return parser


def _fetch_wheels(names: list[str], python_version: str, folder: Path) -> None:
    target = [f"--python-version={python_version}", *(f"--platform={tag}_x86_64" for tag in _PLATFORMS)]
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*pip, *target, "--implementation=cp", f"--dest={folder}", *names], check=True)


def _fetch_loaders(folder: Path) -> None:
    """Use private package lists, so that this needs no root and works on any processor."""
    (folder / "lists" / "partial").mkdir(parents=True)
    settings = ["APT::Architecture=amd64", "APT::Architectures=amd64", f"Dir::State::Lists={folder}/lists"]
    apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in (*settings, f"Dir::Cache={folder}"))]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "download", *LOADERS], cwd=folder, check=True)


def main() -> None:
    options = parser().parse_args()
    if not shutil.which("apt-get"):
        sys.exit("The OpenGL loaders are fetched with apt-get. Run this on Debian or Ubuntu.")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            _fetch_wheels([*WHEELS, *options.also], options.python_version, Path(scratch))
            _fetch_loaders(Path(scratch))
        except subprocess.CalledProcessError:
            sys.exit(f"A download failed, so {FOLDER} is unchanged.")
        FOLDER.mkdir(exist_ok=True)
        for pattern in ("*.whl", "*.deb"):
            for old in FOLDER.glob(pattern):  # pip refuses two versions of one package
                old.unlink()
            for new in Path(scratch).glob(pattern):
                # apt puts a % in some names, which not every way of copying them accepts.
                shutil.move(new, FOLDER / re.sub(r"_.*\.deb$", ".deb", new.name))
    sizes = [path.stat().st_size for path in FOLDER.iterdir()]
    print(
        f"{FOLDER} holds {len(sizes)} files, {sum(sizes) / 2**20:.1f} MiB. Take it along with the checkout."
    )


if __name__ == "__main__":
    main()
