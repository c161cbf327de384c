"""Reading `tracefix.yaml`. Only its tree of nodes is built, so that each value keeps its line."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import cast

import yaml

from tracefix.config.file_settings import FileSettings
from tracefix.config.located_value import LocatedValue
from tracefix.errors import TracefixError
from tracefix.findings import SEVERITIES, Severity
from tracefix.simulators.releases import RELEASES, Fork, known_binary_versions
from tracefix.trace import limits
from tracefix.trace.files import read_small

_KEYS = ("sim", "gpu-config", "select", "ignore", "severity", "strict", "plugins", "fork", "kinds")
_OPERAND_KEYS = ("max-sources", "max-destinations")
_FORK_KEYS = ("opcodes", "binary-versions", *_OPERAND_KEYS, "options")
_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False}
_TABLES = [str(version) for version in known_binary_versions(RELEASES.values())]
_MAX_PATTERNS = 10_000


def read_settings(path: Path) -> FileSettings:
    """Read a settings file, or raise with the line and the cause of its first fault."""
    try:
        return parse_settings(path, read_small(path, limits.SETTINGS_BYTES))
    except OSError as error:
        raise TracefixError(f"{path}: {error.strerror}") from error


def parse_settings(path: Path, data: bytes) -> FileSettings:
    """Parse the content of a settings file. Paths in it are relative to `path`."""
    try:
        root = yaml.compose(data, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise TracefixError(f"{path}:{line}: not valid YAML: {error.problem}") from error
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise TracefixError(
            f"{path}: not valid YAML in UTF-8: {str(error).splitlines()[0]}"
        ) from error
    return _Reader(path).settings(root)


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path

    def settings(self, root: yaml.Node | None) -> FileSettings:
        settings = FileSettings()
        for key, node in self._known_pairs(root, _KEYS):
            match key:
                case "sim":
                    settings.sim = self._value(node)
                case "gpu-config":
                    settings.gpu_config = self._paths(node)
                case "select":
                    settings.select = self._values(node)
                case "ignore":
                    settings.ignore = self._values(node)
                case "severity":
                    settings.severity = [
                        (rule, cast(Severity, self._value(level).one_of(SEVERITIES, "a severity")))
                        for rule, level in self._pairs(node)
                    ]
                case "strict":
                    settings.strict = _BOOLEANS[
                        self._value(node).one_of(_BOOLEANS, "true or false")
                    ]
                case "plugins":
                    settings.plugins = self._paths(node)
                case "fork":
                    settings.fork = self._fork(node)
                case "kinds":
                    settings.kinds = self._kinds(node)
        return settings

    def _fork(self, root: yaml.Node) -> Fork:
        nodes = dict(self._known_pairs(root, _FORK_KEYS))
        opcodes = (
            self._matching(value, r"\w+", "a base opcode, such as F2FP")
            for value in self._values(nodes.get("opcodes"))
        )
        versions = tuple(
            (
                self._number(version),
                int(self._value(table).one_of(_TABLES, "a binary version that has a table")),
            )
            for version, table in self._pairs(nodes.get("binary-versions"))
        )
        sources, destinations = (
            self._number(self._value(nodes[key])) if key in nodes else None for key in _OPERAND_KEYS
        )
        options = (
            self._matching(value, r"-?[A-Za-z][\w:.]*", "an option, such as -gpgpu_tlb_size")
            for value in self._values(nodes.get("options"))
        )
        return Fork(
            frozenset(opcode.upper() for opcode in opcodes),
            versions,
            sources,
            destinations,
            frozenset(f"-{option.removeprefix('-')}" for option in options),
        )

    def _kinds(self, root: yaml.Node) -> list[tuple[str, str]]:
        kinds = []
        for kind, patterns in self._pairs(root):
            kinds += [(value.text, kind.text) for value in self._values(patterns)]
            if len(kinds) > _MAX_PATTERNS:
                raise TracefixError(
                    f"{kind.place}: more patterns than the limit of {_MAX_PATTERNS:,}"
                )
        return kinds

    def _place(self, node: yaml.Node) -> str:
        return f"{self._path}:{node.start_mark.line + 1}"

    def _value(self, node: yaml.Node) -> LocatedValue:
        if not isinstance(node, yaml.ScalarNode):
            raise TracefixError(f"{self._place(node)}: expected one value here")
        return LocatedValue(node.value.strip(), self._place(node))

    def _values(self, node: yaml.Node | None) -> list[LocatedValue]:
        """Return the items of a list, or of one line with commas between the values."""
        if node is None or isinstance(node, yaml.SequenceNode):
            return [self._value(item) for item in (node.value if node else ())]
        return self._value(node).split()

    def _paths(self, node: yaml.Node) -> list[Path]:
        paths = (
            self._matching(value, r"[^\x00\ud800-\udfff]+", "a path")
            for value in self._values(node)
        )
        return [self._path.parent / os.path.expanduser(path) for path in paths]

    def _matching(self, value: LocatedValue, pattern: str, noun: str) -> str:
        if not re.fullmatch(pattern, value.text):
            raise TracefixError(f"{value.place}: '{value.text[:80]}' is not {noun}")
        return value.text

    def _number(self, value: LocatedValue) -> int:
        return int(self._matching(value, r"[1-9][0-9]{0,3}", "a number from 1 to 9999"))

    def _pairs(self, node: yaml.Node | None) -> Iterator[tuple[LocatedValue, yaml.Node]]:
        """Yield the keys and values of a mapping. A key without a value counts as left out."""
        if node is None or node.tag.endswith(":null"):
            return
        if not isinstance(node, yaml.MappingNode):
            raise TracefixError(
                f"{self._place(node)}: expected lines of 'key: value' here, with a space after "
                "the colon"
            )
        seen = set()
        for key_node, value in node.value:
            key = self._value(key_node)
            if (spelling := key.text.lower().replace("_", "-")) in seen:
                raise TracefixError(f"{key.place}: '{key.text[:80]}' is given twice")
            seen.add(spelling)
            if not value.tag.endswith(":null"):
                yield key, value

    def _known_pairs(
        self, node: yaml.Node | None, keys: Collection[str]
    ) -> Iterator[tuple[str, yaml.Node]]:
        for key, value in self._pairs(node):
            spelling = key.text.replace("_", "-")
            yield (
                LocatedValue(spelling if spelling.lower() in keys else key.text, key.place).one_of(
                    keys, "a setting"
                ),
                value,
            )
