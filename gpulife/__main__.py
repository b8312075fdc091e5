"""The process: its streams and signals. It imports little, so that an early Ctrl-C is quiet too."""

import io
import os
import signal
import sys
import time

from gpulife.distributed.launch import Launch, launch
from gpulife.system.signals import warnings_to_end

_SECONDS_FOR_RANK_0 = 2
_SHARED_COMMANDS = {"run", "search", "soups", "view"}


def _leave(signal_number: int, frame: object) -> None:
    """Unwind, so that a half-written temporary file is removed."""
    raise SystemExit(128 + signal_number)


def _run() -> None:
    for number in warnings_to_end():
        signal.signal(number, _leave)
    from gpulife.cli.app import app

    app(prog_name="gpulife")


def _first_gpu(arguments: list[str]) -> int | None:
    """Look ahead at `--engine` and `--device`. Rank 0 reads the options properly once MPI has started."""
    import argparse

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--engine", type=str.lower, default="auto")
    parser.add_argument("--device", type=int, default=0)
    try:
        options, _ = parser.parse_known_args(arguments)
    except argparse.ArgumentError:
        return None
    return int(options.device) if options.engine in ("auto", "cuda") and options.device >= 0 else None


def _run_as_a_rank(started: Launch) -> None:
    # A rank that left politely now would leave the others waiting. One that is killed ends the job.
    on_ctrl_c = signal.signal(signal.SIGINT, signal.SIG_DFL)
    from gpulife.distributed.communicator import join
    from gpulife.errors import GpulifeError

    try:
        communicator = join(started, _first_gpu(sys.argv[2:]))
    except GpulifeError as error:
        if started.rank:  # the first rank to fail may end the job, so rank 0 is given time to say why
            time.sleep(_SECONDS_FOR_RANK_0)
        sys.exit(1 if started.rank else f"Error: {error}")
    if communicator.rank:
        return communicator.serve()
    try:
        signal.signal(signal.SIGINT, on_ctrl_c)
        return _run()
    finally:
        communicator.dismiss()


def main() -> None:
    try:
        for stream in ("stdout", "stderr"):
            if getattr(sys, stream) is None:  # closed by the caller
                setattr(sys, stream, open(os.devnull, "w"))  # noqa: PTH123, SIM115
        if isinstance(sys.stdout, io.TextIOWrapper):  # a name may have letters that its encoding lacks
            sys.stdout.reconfigure(errors="backslashreplace")
        if (started := launch()) and _SHARED_COMMANDS.intersection(sys.argv[1:2]):
            _run_as_a_rank(started)
        else:
            _run()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
