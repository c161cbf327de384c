"""The flags that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(readable=False)
CONTAINERS = click.Choice(["text", "xz", "tracez"], case_sensitive=False)


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def formats(*names: str) -> Callable[[Command], Command]:
    choice = click.Choice(["text", *names], case_sensitive=False)
    return click.option(
        "--format", "output_format", type=choice, default="text", help="How to print the result."
    )


def output(required: bool) -> Callable[[Command], Command]:
    return click.option(
        "-o",
        "--output",
        type=PATH,
        metavar="DIR",
        required=required,
        help="Write into this folder, and leave PATH as it is.",
    )


def complete_rule(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    from tracefix.rules.registry import BUILT_IN

    return sorted(rule.name for rule in BUILT_IN if rule.name.startswith(start))


def complete_release(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    from tracefix.simulators.releases import RELEASES

    return [name for name in RELEASES if name.startswith(start)]


path = click.argument("path", type=PATH, required=False)
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Processes to use. [default: every core allowed]",
)
running = together(
    jobs, click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
)
config = click.option(
    "--config", type=PATH, metavar="FILE", help="Settings, in place of the nearest tracefix.yaml."
)
plugins = click.option(
    "--plugin",
    "plugins",
    type=PATH,
    metavar="FILE.py",
    multiple=True,
    help="Load the rules in this file.",
)
target = together(
    click.option(
        "--sim",
        metavar="1.2|1.3|dev25|2.0",
        shell_complete=complete_release,
        help="The release that will run the traces.",
    ),
    click.option(
        "--gpu-config",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="Its gpgpusim.config; again for a trace.config that is not beside it.",
    ),
    config,
)
checking = together(
    target,
    click.option(
        "--select",
        metavar="RULE,…",
        multiple=True,
        shell_complete=complete_rule,
        help="Apply only these rules.",
    ),
    click.option(
        "--ignore",
        metavar="RULE,…",
        multiple=True,
        shell_complete=complete_rule,
        help="Leave out these rules.",
    ),
    plugins,
    click.option("--strict/--no-strict", default=None, help="Fail on warnings too."),
    running,
)
grouping = together(
    click.option(
        "--salvage",
        is_flag=True,
        help="Make cut or windowed kernels simulate, by adding EXITs and shrinking the grid.",
    ),
    click.option(
        "--memory",
        default="512M",
        show_default=True,
        metavar="SIZE",
        help="For grouping, across all jobs.",
    ),
    click.option(
        "--tmp",
        type=PATH,
        metavar="DIR",
        help="Where to spill beyond --memory. [default: beside the output]",
    ),
    click.option(
        "--no-space-check",
        "check_space",
        flag_value=False,
        default=True,
        help="Start even if the disk seems too small, as one that compresses may.",
    ),
)
