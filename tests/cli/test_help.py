"""Each command's `--help`, and the choices and defaults that come from tables."""

import inspect
import shlex
import subprocess
import sys

import click
import pytest

from tests.support.traces import FIXTURES
from tracefix import api
from tracefix.cli.main import main
from tracefix.simulators.releases import RELEASES
from tracefix.trace.containers import CONTAINERS


@pytest.mark.parametrize("name", main.commands)
def test_each_command_has_an_example_that_parses(cli, name):
    text = cli(name, "--help", status=0).stdout
    assert "{" not in text.replace("{}", "")
    lines = text.partition("\nExample:\n")[2].splitlines()
    examples = [words for line in lines if (words := shlex.split(line, comments=True))]
    assert examples
    for program, command, *arguments in examples:
        assert (program, command) == ("tracefix", name)
        # This raises for an unknown flag, a wrong value or a missing argument.
        main.commands[name].make_context(name, arguments)


@pytest.mark.parametrize("name", main.commands)
def test_each_flag_has_help(name):
    options = [option for option in main.commands[name].params if isinstance(option, click.Option)]
    assert [option.name for option in options if not option.help] == []


def test_no_summary_is_shortened_at_80_columns(cli):
    assert "..." not in cli("--help", terminal_width=78).stdout.partition("Commands:")[2]


def test_a_new_release_appears_in_the_help(cli, monkeypatch):
    monkeypatch.setitem(RELEASES, "9.9", next(iter(RELEASES.values()))._replace(name="9.9"))
    text = cli("check", "--help").stdout
    assert f"--sim {'|'.join(RELEASES)}" in text and "--sim 9.9" in text


def test_the_choices_of_to_are_the_containers(cli, tmp_path):
    assert f"--to [{'|'.join(CONTAINERS)}]" in cli("convert", "--help").stdout
    assert "is not one of" in cli("convert", "--to", "zip", "-o", tmp_path, status=2).stderr
    cli("convert", FIXTURES / "reduce", "--to", "TEXT", "-o", tmp_path, status=0)


def test_the_default_memory_is_that_of_the_api(cli):
    default = inspect.signature(api.repair).parameters["memory"].default
    assert main.commands["repair"].make_context("repair", []).params["memory"] == default
    assert default in cli("repair", "--help").stdout


def test_version_loads_no_table():
    command = [sys.executable, "-X", "importtime", "-m", "tracefix", "--version"]
    log = subprocess.run(command, capture_output=True, text=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "tracefix.cli.main" in loaded
    assert loaded.isdisjoint({"tracefix.simulators", "tracefix.trace", "tracefix.parallel"})
