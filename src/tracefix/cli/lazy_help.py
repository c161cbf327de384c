"""Help text and choices that come from tracefix's own tables, which load only when needed.

Loading the tables takes longer than all the rest of `tracefix --version`. So help text names them
with placeholders such as `{releases}`, which are filled in when the text is shown.
"""

import inspect
from functools import cached_property
from typing import Any

import click


def release_names() -> list[str]:
    """Return the names of the simulator's releases, the oldest first."""
    from tracefix.simulators.releases import RELEASES

    return list(RELEASES)


def container_names() -> list[str]:
    """Return the names of the file formats in which a kernel can be written."""
    from tracefix.trace.containers import CONTAINERS

    return list(CONTAINERS)


def default_memory() -> str:
    """Return the default of `--memory`."""
    from tracefix.parallel.memory import DEFAULT_MEMORY

    return DEFAULT_MEMORY


_PLACEHOLDERS = {
    "{releases}": lambda: "|".join(release_names()),
    "{oldest_release}": lambda: release_names()[0],
    "{newest_release}": lambda: release_names()[-1],
    "{newest_container}": lambda: container_names()[-1],
    "{default_memory}": default_memory,
}


def _fill_in(text: str) -> str:
    for placeholder, value_of in _PLACEHOLDERS.items():
        if placeholder in text:
            text = text.replace(placeholder, value_of())
    return text


class LazyHelpOption(click.Option):
    """An option whose help and metavar may contain placeholders."""

    @property
    def help(self) -> str | None:
        """The help text, which shell completion shows too."""
        return self._help_template and _fill_in(self._help_template)

    @help.setter
    def help(self, template: str | None) -> None:
        self._help_template = template

    def make_metavar(self, ctx: click.Context) -> str:
        """Return what `--help` shows for the option's value."""
        return _fill_in(super().make_metavar(ctx))


class CommandWithExample(click.Command):
    """A command whose `--help` ends with an example, which may contain placeholders."""

    def __init__(self, *arguments: Any, example: str, **keywords: Any) -> None:
        """`example` has shell commands and comments. The other arguments are click's."""
        super().__init__(*arguments, **keywords)
        self._example = example

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the example without wrapping it, so that it can be pasted."""
        with formatter.section("Example"):
            for line in _fill_in(inspect.cleandoc(self._example)).splitlines():
                formatter.write(f"  {line}\n")


class ContainerChoice(click.Choice[str]):
    """The type of `--to`: the name of a container, in any letter case."""

    def __init__(self) -> None:
        # The base class's constructor would need the choices at once.
        self.case_sensitive = False

    @cached_property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        """The names that are accepted."""
        return tuple(container_names())
