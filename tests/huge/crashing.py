"""Run a command again and again, each time killed one write, sync or rename later, and then finished.

Usage: crashing.py EVERY_NTH ARGUMENTS... Each folder that it makes has the results of one such pair of runs.
"""

import contextlib
import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

from gpulife.cli.app import app
from gpulife.formats.hdf5 import _ErrorKeepingFile


def run(arguments):
    with contextlib.suppress(SystemExit):
        app(arguments)


def die_at(moment):
    calls = itertools.count()

    def fatal(function):
        def call(*arguments):
            if next(calls) == moment:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments)

        return call

    _ErrorKeepingFile.write, os.fsync, os.replace = map(
        fatal, (_ErrorKeepingFile.write, os.fsync, os.replace)
    )


def main():
    arguments = sys.argv[2:]
    for moment in itertools.count(-int(sys.argv[1]), int(sys.argv[1])):
        Path(f"at{moment}").mkdir()
        with contextlib.chdir(f"at{moment}"):
            if moment >= 0:  # the first is unbroken, and does the importing
                if not (child := os.fork()):
                    die_at(moment)
                    run(arguments)
                    os._exit(0)
                if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
                    return
                print(f"Killed with {sorted(map(str, Path().iterdir()))}", file=sys.stderr)
                with contextlib.suppress(FileNotFoundError):
                    shutil.copy("c.h5", "left.h5")
            run(arguments)


main()
