"""Where gpulife's commands meet typer: groups of options, and advice before typer's own complaints."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from typer.core import TyperCommand, TyperGroup

from gpulife.cli.advice import Syntax, about_command, about_options


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter that is a dataclass becomes an option for each field, so that commands can share them."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def spread(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{each.name: values.pop(each.name) for each in dataclasses.fields(group)})
        command(**values)

    by_keyword = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    spread.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    spread.__annotations__ = {each.name: each.annotation for each in parameters}
    return spread


# The contexts are click's, which typer has a private copy of from some version on.
class Program(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing and (
            advice := about_command(args, syntax_of(self, ctx), _commands(ctx))
        ):
            ctx.fail(advice)
        return super().parse_args(ctx, args)


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing and (advice := about_options(str(self.name), args, _commands(ctx))):
            ctx.fail(advice)
        return super().parse_args(ctx, args)


def syntax_of(command: Any, ctx: Any) -> Syntax:
    options = [each for each in command.get_params(ctx) if each.param_type_name == "option"]
    values = {name: "" if each.is_flag else each.metavar or "VALUE" for each in options for name in each.opts}
    return Syntax(values, takes_pattern=len(options) < len(command.get_params(ctx)))


def _commands(ctx: Any) -> dict[str, Syntax]:
    return {name: syntax_of(command, ctx) for name, command in ctx.find_root().command.commands.items()}
