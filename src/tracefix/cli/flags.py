"""The flags that several commands share, as decorators."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from tracefix.cli.lazy_help import LazyHelpOption, default_memory, release_names

Function = TypeVar("Function", bound=Callable[..., Any])

# The commands check paths themselves, so that the API gives the same errors.
PATH = click.Path(readable=False)


def combine(*decorators: Callable[[Function], Function]) -> Callable[[Function], Function]:
    """Return one decorator that adds all of these flags, in this order."""

    def apply(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def formats(*names: str) -> Callable[[Function], Function]:
    """Return the `--format` flag, which accepts "text" and these names."""
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(["text", *names], case_sensitive=False),
        default="text",
        show_default=True,
        help="The format in which to print the result.",
    )


def output(required: bool) -> Callable[[Function], Function]:
    """Return the `--output` flag. A command that can also work in place does not require it."""
    return click.option(
        "-o",
        "--output",
        type=PATH,
        metavar="DIR",
        required=required,
        help="Write into this folder, and leave PATH unchanged.",
    )


backup = click.option(
    "--backup/--no-backup",
    default=True,
    help="Keep the original files in .tracefix/ for `tracefix undo`. This is the default.",
)


def complete_rule(_context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
    """Return the built-in rules whose names start with `prefix`, for shell completion."""
    from tracefix.rules.registry import BUILT_IN

    return sorted(rule.name for rule in BUILT_IN if rule.name.startswith(prefix))


def complete_release(
    _context: click.Context, _parameter: click.Parameter, prefix: str
) -> list[str]:
    """Return the releases whose names start with `prefix`, for shell completion."""
    return [name for name in release_names() if name.startswith(prefix)]


path = click.argument("path", type=PATH, required=False)
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="The number of processes to use. The default is one for each available core.",
)
jobs_and_scheduler = combine(
    jobs,
    click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on the Dask cluster whose scheduler has this address, such as tcp://node1:8786.",
    ),
)
config = click.option(
    "--config",
    type=PATH,
    metavar="FILE",
    help="Read settings from this file instead of the nearest tracefix.yaml.",
)
plugins = click.option(
    "--plugin",
    "plugins",
    type=PATH,
    metavar="FILE.py",
    multiple=True,
    help="Load more rules from this Python file. Can be repeated.",
)
# The flags that describe the simulator that will run the traces.
simulator = combine(
    click.option(
        "--sim",
        cls=LazyHelpOption,
        metavar="{releases}",
        shell_complete=complete_release,
        help="The Accel-Sim release that you use, from {oldest_release} (the oldest) to "
        "{newest_release}. What that release cannot run is then an error, not a warning. "
        "docs/simulators.md says how to tell which release you have.",
    ),
    click.option(
        "--gpu-config",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="Check that the kernels fit the GPU that this gpgpusim.config describes. "
        "Repeat the flag to name a trace.config that is in another folder.",
    ),
    config,
)
rule_selection = combine(
    click.option(
        "--select",
        metavar="RULE,…",
        multiple=True,
        shell_complete=complete_rule,
        help="Apply only these rules. `tracefix rules` lists them.",
    ),
    click.option(
        "--ignore",
        metavar="RULE,…",
        multiple=True,
        shell_complete=complete_rule,
        help="Do not apply these rules.",
    ),
)
# The flags of `check`, which `repair` has too.
checking = combine(
    simulator,
    rule_selection,
    plugins,
    click.option(
        "--strict/--no-strict", default=None, help="Exit with status 1 for warnings as well."
    ),
    jobs_and_scheduler,
)
# The flags of the commands that group raw traces.
grouping = combine(
    click.option(
        "--salvage",
        is_flag=True,
        help="Make truncated or partly traced kernels simulate, by adding EXIT instructions and "
        "shrinking the grid. Their results will be partial.",
    ),
    click.option(
        "--memory",
        cls=LazyHelpOption,
        default=default_memory,
        metavar="SIZE",
        help="The memory that all jobs together may use to group raw traces. "
        "The default is {default_memory}.",
    ),
    click.option(
        "--tmp",
        type=PATH,
        metavar="DIR",
        help="The folder for temporary files, for a kernel that does not fit in --memory. "
        "The default is beside the output.",
    ),
    click.option(
        "--no-space-check",
        "check_space",
        flag_value=False,
        default=True,
        help="Start even if the disk seems too small, as on a file system that compresses.",
    ),
)
