"""The `tracefix` command. Each command imports its code when it runs, to keep start-up short."""

import gc
import io
import sys
from collections.abc import Iterator, Mapping, MutableMapping
from importlib import import_module
from typing import Any, cast

import click

from tracefix import __version__
from tracefix.cli.failures import cleaning_up_on_signals, reporting_failures, standard_streams

# The module of each has a click command of the same name.
_COMMAND_NAMES = (
    "check",
    "clean",
    "convert",
    "diagnose",
    "estimate",
    "process",
    "repair",
    "rules",
    "select",
    "show",
    "smoke",
    "stats",
    "undo",
)


class _Commands(Mapping[str, click.Command]):
    """The commands by name. Each is loaded when click asks for it."""

    def __getitem__(self, name: str) -> click.Command:
        if name not in _COMMAND_NAMES:
            raise KeyError(name)
        command: click.Command = getattr(import_module(f"tracefix.cli.{name}"), name)
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_COMMAND_NAMES)

    def __len__(self) -> int:
        return len(_COMMAND_NAMES)


class _Group(click.Group):
    """A group that reports failures itself, because click would end some with status 1."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the arguments, which includes printing `--help` and `--version`."""
        with reporting_failures():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, escaping any character that stdout cannot encode."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        with reporting_failures():
            return super().invoke(ctx)


def run() -> None:
    """Run the command line, and exit with its status."""
    try:
        with standard_streams(), reporting_failures(), cleaning_up_on_signals():
            main(prog_name="tracefix")
    finally:
        gc.freeze()  # This skips the collection at exit.


@click.group(
    name="tracefix",
    cls=_Group,
    commands=cast("MutableMapping[str, click.Command]", _Commands()),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Start with `tracefix check PATH`. Each command's --help has an example.",
)
@click.version_option(__version__, prog_name="tracefix", message="%(prog)s %(version)s")
def main() -> None:
    """Check and repair Accel-Sim traces before a simulation.

    Most commands take a PATH: a trace folder, a kernel list such as kernelslist.g, one kernel file,
    or a tree of folders. The default is ./traces if that exists, or else the current folder.

    The exit status is 0 if the traces have no errors, or none remain; 1 if they have errors; and 2
    if the command could not run.
    """
