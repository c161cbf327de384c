"""The public names, flags and JSON fields that later releases must keep.

`python -m tests.project.test_public_api` prints the current ones.
"""

import dataclasses
import inspect
import json
import re
import tempfile
from pathlib import Path

from click.testing import CliRunner

from tests.support.traces import POST_EXIT_WARP, ROOT, folder, kernel, one_warp
from tracefix import api
from tracefix.cli.main import main
from tracefix.config.options import CheckOptions, RunOptions

# Of these classes only some members are for plug-ins.
PUBLIC_MEMBERS = {"Kernel": ["instructions", "shapes", "warps"]}


def _arguments(name, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind == each.VAR_KEYWORD:
            options = CheckOptions if "CheckOptions" in str(each.annotation) else RunOptions
            yield from (f"{name}({key}=)" for key in sorted(options.__optional_keys__))
        elif each.name != "self":
            default = "" if each.default is each.empty else f"={each.default!r}"
            place = "" if each.kind == each.KEYWORD_ONLY else f" at {position}"
            yield f"{name}({each.name}{default}){place}"


def _python():
    for name in api.__all__:
        item = getattr(api, name)
        yield name
        if inspect.isfunction(item):
            yield from _arguments(name, item)
        elif inspect.isclass(item):
            fields = (
                [each.name for each in dataclasses.fields(item)]
                if dataclasses.is_dataclass(item)
                else []
            )
            members = [
                member
                for base in item.__mro__
                if base.__module__.startswith("tracefix")
                for member in vars(base)
                if member[0] != "_"
            ]
            for member in PUBLIC_MEMBERS.get(name) or dict.fromkeys([*fields, *members]):
                yield f"{name}.{member}"
                if inspect.isroutine(value := getattr(item, member, None)):
                    yield from _arguments(f"{name}.{member}", value)


def _command_line():
    for name, command in main.commands.items():
        for parameter in command.params:
            for flag in [*parameter.opts, *parameter.secondary_opts]:
                yield f"tracefix {name} {flag}"
                yield from (
                    f"tracefix {name} {flag} {choice}"
                    for choice in getattr(parameter.type, "choices", ())
                )
    yield from (f"rule {rule.name}" for rule in api.rules())


def _keys(value, prefix):
    if isinstance(value, list):
        yield from _keys(value[0], f"{prefix}[]") if value else ()
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{prefix}.{key}"
            yield from _keys(item, f"{prefix}.{key}")


def _json(scratch):
    traces = folder(scratch, *[one_warp(POST_EXIT_WARP), kernel(name="fill")] * 2)
    (scratch / "log").write_text("Assertion `active.any() == false' failed.")
    for command in (
        ["check", traces],
        ["stats", traces],
        ["diagnose", scratch / "log", traces],
        ["rules"],
        ["repair", traces],
        ["clean", traces, "--dry-run"],
        ["undo", traces, "--list"],
        ["undo", traces],
    ):
        output = CliRunner().invoke(main, [*map(str, command), "--format", "json"]).stdout
        yield from _keys(json.loads(output), f"json {command[0]}")


def public_surface(scratch):
    return list(dict.fromkeys([*_python(), *_command_line(), *_json(scratch)]))


def test_everything_that_was_released_is_still_there(tmp_path):
    pinned = (ROOT / "tests/public_api.txt").read_text().splitlines()
    surface = public_surface(tmp_path)
    # A required argument may get a default.
    as_required = {re.sub(r"=[^)]+\)", ")", line) for line in surface}
    assert set(pinned) - set(surface) - as_required == set(), (
        "programs rely on these: they must stay"
    )
    assert set(surface) - set(pinned) == set(), "new public names: add them to public_api.txt"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        print(*public_surface(Path(place)), sep="\n")
