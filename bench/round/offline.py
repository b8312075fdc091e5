"""Unpack the wheels and OpenGL loaders that were taken to an offline machine, without installing them."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from bench.round import ROOT

FOLDER = ROOT / "bench-offline"

_LIBRARIES = "usr/lib/x86_64-linux-gnu"
_USUAL_EGL_VENDORS = "/etc/glvnd/egl_vendor.d:/usr/share/glvnd/egl_vendor.d"
# A container is often given NVIDIA's EGL library without the file that leads the loader to it.
_NVIDIA_EGL_VENDOR = {"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0"}}


def with_unpacked(variables: Mapping[str, str], source: Path, target: Path) -> dict[str, str]:
    """Return the environment in which programs find what `unpack` puts in the target."""

    def before(name: str, folder: Path, default: str = "") -> dict[str, str]:
        return {name: os.pathsep.join(filter(None, [str(folder), variables.get(name, default)]))}

    found = {**variables, **before("PYTHONPATH", target / "site")}
    if any(source.glob("*.deb")):
        found |= before("LD_LIBRARY_PATH", target / _LIBRARIES)
        found |= before("__EGL_VENDOR_LIBRARY_DIRS", target / "egl_vendor.d", _USUAL_EGL_VENDORS)
        # vispy otherwise asks ctypes.util.find_library, which does not see these files on the library path.
        found["EGL_LIBRARY"] = str(target / _LIBRARIES / "libEGL.so.1")
        found["VISPY_GL_LIB"] = str(target / _LIBRARIES / "libGL.so.1")
    return found


def unpack(source: Path, target: Path) -> None:
    wheels, packages = sorted(source.glob("*.whl")), sorted(source.glob("*.deb"))
    if not wheels and not packages:
        sys.exit(f"There are no wheels or loaders in {source}. `python -m bench.round.gather` fetches them.")
    (target / "egl_vendor.d").mkdir(parents=True)
    (target / "egl_vendor.d" / "10_nvidia.json").write_text(json.dumps(_NVIDIA_EGL_VENDOR))
    if wheels:
        options = ["--no-index", "--no-deps", "--no-compile", "--no-cache-dir", "--disable-pip-version-check"]
        pip = [sys.executable, "-m", "pip", "install", *options]
        subprocess.run([*pip, "--target", target / "site", *wheels], check=True)
    for package in packages:
        subprocess.run(["dpkg-deb", "--extract", package, target], check=True)


if __name__ == "__main__":
    try:
        unpack(*map(Path, sys.argv[1:]))
    except subprocess.CalledProcessError:
        sys.exit(1)  # the program has said why, and a traceback would push that out of the summary
