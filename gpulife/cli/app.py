"""The `gpulife` program: its commands, and how a failure becomes a sentence and an exit status."""

import functools
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from gpulife.cli.doctor import doctor
from gpulife.cli.info import info
from gpulife.cli.output import BAD_INPUT, FAILED, INTERRUPTED, SAY_NOTICES, describe_error, say
from gpulife.cli.parsing import Command, Program, with_groups_spread
from gpulife.cli.patterns import patterns
from gpulife.cli.run import run
from gpulife.cli.soups import soups
from gpulife.cli.view import view
from gpulife.errors import GpulifeError, InputError, TooLargeError, notices
from gpulife.version import __version__

# Plain help is quicker than rich's, and rich would read a [bracket] in a user's text as markup.
app = typer.Typer(
    no_args_is_help=True,
    cls=Program,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"gpulife {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Conway's Life and its two-state relatives, on an NVIDIA card or the CPU's vector units.

    \b
    Examples:
      gpulife view
      gpulife run --size 4096 --seed 1 -g 1000
      gpulife run --help
    """


def _explaining_failures(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def guarded(**options: Any) -> None:
        notices.addHandler(SAY_NOTICES)
        try:
            command(**options)
            sys.stdout.flush()
        except KeyboardInterrupt:
            say("Interrupted.")
            raise typer.Exit(INTERRUPTED) from None
        except BrokenPipeError:
            raise  # typer ends quietly
        except (GpulifeError, MemoryError, OSError) as error:
            say(describe_error(error))
            raise typer.Exit(BAD_INPUT if isinstance(error, InputError | TooLargeError) else FAILED) from None
        finally:
            notices.removeHandler(SAY_NOTICES)

    return guarded


for _command in (run, view, soups, info, patterns, doctor):
    app.command(cls=Command)(with_groups_spread(_explaining_failures(_command)))
