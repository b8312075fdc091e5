"""The `gpulife` program: its commands, and how a failure becomes a sentence and an exit status."""

import contextlib
import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from gpulife.cli.advice import Syntax, about_command, about_option
from gpulife.cli.doctor import doctor
from gpulife.cli.identify import identify
from gpulife.cli.info import info, patterns
from gpulife.cli.output import BAD_INPUT, FAILED, INTERRUPTED, SAY_NOTICES, describe_error, say
from gpulife.cli.run import run
from gpulife.cli.search import search
from gpulife.cli.soups import soups
from gpulife.cli.view import view
from gpulife.errors import GpulifeError, InputError, TooLargeError, notices
from gpulife.system.packages import __version__


def _with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each parameter that is a dataclass into an option per field, so that commands can share them."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def flattened(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{each.name: values.pop(each.name) for each in dataclasses.fields(group)})
        command(**values)

    by_keyword = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    flattened.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    flattened.__annotations__ = {each.name: each.annotation for each in parameters}
    return flattened


# Contexts and errors are click's. Later versions of typer have a private copy of it, so they are not named.
class Program(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _advising(ctx, about_command):
            return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands and not ctx.resilient_parsing:
            ctx.fail(about_command(args[0], _commands(ctx)))
        return super().resolve_command(ctx, args)


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _advising(ctx, lambda option, commands: about_option(option, str(self.name), commands)):
            return super().parse_args(ctx, args)


@contextlib.contextmanager
def _advising(ctx: Any, advise: Callable[[str, dict[str, Syntax]], str]) -> Iterator[None]:
    """Put advice in the place of typer's complaint about an unknown option."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ == "NoSuchOption":
            ctx.fail(advise(vars(error)["option_name"], _commands(ctx)))
        raise


def syntax_of(command: Any, ctx: Any) -> Syntax:
    options = [each for each in command.get_params(ctx) if each.param_type_name == "option"]
    values = {name: "" if each.is_flag else each.metavar or "VALUE" for each in options for name in each.opts}
    return Syntax(values, takes_pattern=len(options) < len(command.get_params(ctx)))


def _commands(ctx: Any) -> dict[str, Syntax]:
    return {name: syntax_of(command, ctx) for name, command in ctx.find_root().command.commands.items()}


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
    """Conway's Life and its relatives, on an NVIDIA GPU or the CPU's vector units.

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


for _command in (run, view, soups, search, identify, info, patterns, doctor):
    app.command(cls=Command)(_with_option_groups(_explaining_failures(_command)))
