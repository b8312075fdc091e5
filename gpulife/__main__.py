"""The process: its streams and signals. It imports little, so that an early Ctrl-C is quiet too."""

import os
import signal
import sys


def _leave(signal_number: int, frame: object) -> None:
    """Unwind, so that a half-written temporary file is removed."""
    raise SystemExit(128 + signal_number)


def main() -> None:
    try:
        for stream in ("stdout", "stderr"):
            if getattr(sys, stream) is None:  # closed by the caller
                setattr(sys, stream, open(os.devnull, "w"))  # noqa: PTH123, SIM115
        for name in ("SIGTERM", "SIGHUP"):
            if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
                signal.signal(getattr(signal, name), _leave)
        from gpulife.cli.app import app

        app(prog_name="gpulife")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
