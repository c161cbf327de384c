"""Combining a folder's settings file with the flags, which take precedence."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tracefix.config.file_settings import FileSettings
from tracefix.config.located_value import LocatedValue
from tracefix.config.options import CheckOptions, as_strings
from tracefix.config.rule_config import RuleConfig
from tracefix.rules.policy import Policy
from tracefix.rules.registry import BUILT_IN, names_with, plugin_versions, rule_classes
from tracefix.simulators.releases import RELEASES, reading
from tracefix.simulators.target import Target
from tracefix.trace.files import PathLike
from tracefix.trace.folder import Folder
from tracefix.trace.reader import read_kernel_start

_MAX_HEADERS_TRIED = 16
FILE_NAMES = ("tracefix.yaml", "tracefix.yml")


class Settings(NamedTuple):
    """The settings that apply to one trace folder."""

    rule_config: RuleConfig
    strict: bool = False
    # Pairs of a pattern for kernel names and the kind that it stands for.
    kinds: tuple[tuple[str, str], ...] = ()
    # The settings file that was used.
    file: str | None = None
    notices: tuple[str, ...] = ()
    # The flags, with their values, that a later command needs to get the same rules.
    repeated_flags: tuple[str, ...] = ()
    # Whether the release follows from the tracer that wrote the folder.
    is_sim_implied: bool = False

    def for_tracer_of(self, folder: Folder) -> "Settings":
        """Return the settings for the one release that reads a folder, unless one was chosen."""
        target = self.rule_config.target
        if target.sim or not _has_clusters(folder):
            return self
        target = replace(target, sim=reading("cluster-lines")[-1])
        rule_config = self.rule_config._replace(target=target)
        return self._replace(rule_config=rule_config, is_sim_implied=True)


# For the commands whose work is the same whatever the settings and plug-ins say.
BUILT_IN_ONLY = Settings(RuleConfig(selected=frozenset(rule.name for rule in BUILT_IN)))
# For counting instructions: only the rules whose errors make the counts partial.
COUNTING = Settings(RuleConfig(selected=frozenset(names_with(Policy.INVALIDATES_COUNTS))))


class SettingsFinder:
    """Finds each folder's settings, and reads each settings file only once."""

    def __init__(self, options: CheckOptions) -> None:
        self._options = options
        self._by_file: dict[Path | None, Settings] = {}

    def for_folder(self, folder: Folder) -> Settings:
        """Return the settings for a trace folder, with the release that its tracer implies."""
        return self.for_path(folder.path).for_tracer_of(folder)

    def for_path(self, folder: Path) -> Settings:
        """Return the settings from the file that was named, or else from the nearest one."""
        named = self._options.get("config")
        file = Path(named) if named is not None else _nearest_file(folder)
        if file not in self._by_file:
            self._by_file[file] = _Resolver(file, self._options).settings()
        return self._by_file[file]


def _has_clusters(folder: Folder) -> bool:
    """Return whether the first kernel with a readable header is from the 2.0 tracer."""
    if folder.named_file and folder.is_single_kernel:
        kernels: Iterable[str] = [folder.named_file]
    else:
        kernels = _listed_then_all(folder)
    for name in islice(kernels, _MAX_HEADERS_TRIED):
        if start := read_kernel_start(folder.path_of(name)):
            return start.header.tracer.has_clusters
    return False


def _listed_then_all(folder: Folder) -> Iterator[str]:
    """Yield the listed kernels that exist, and only then sort all of the folder's kernels."""
    for listing in folder.lists:
        yield from (entry.name for entry in listing.kernels if folder.has(entry.name))
    yield from folder.kernel_files


def _nearest_file(folder: Path) -> Path | None:
    start = Path(os.path.abspath(folder))
    candidates = (parent / name for parent in (start, *start.parents) for name in FILE_NAMES)
    return next((path for path in candidates if os.path.exists(path)), None)


class _Resolver:
    """Combines one settings file, if there is one, with the flags."""

    def __init__(self, file: Path | None, options: CheckOptions) -> None:
        self._file, self._options = file, options
        # Trace folders are downloaded from strangers, so a file that was only found gets less say.
        self._is_trusted = options.get("config") is not None
        self._notices: list[str] = []
        self._stored = FileSettings()
        if file is not None:
            from tracefix.config.yaml_file import read_settings  # PyYAML is slow to load.

            self._stored = read_settings(file)

    def settings(self) -> Settings:
        if not self._is_trusted:
            self._restore_protected_rules()
        rule_config, strict = self._rule_config(), self._options.get("strict")
        return Settings(
            rule_config,
            strict=self._stored.strict if strict is None else strict,
            kinds=tuple(self._stored.kinds),
            file=str(self._file) if self._file else None,
            notices=tuple(self._notices),
            repeated_flags=tuple(self._repeated_flags()),
        )

    def _restore_protected_rules(self) -> None:
        stored, protected = self._stored, names_with(Policy.PROTECTED)
        lowered = [rule for rule, level in stored.severity if level != "error"]
        weakened = {rule.text.lower() for rule in [*stored.ignore, *lowered]}
        stored.ignore = [rule for rule in stored.ignore if rule.text.lower() not in protected]
        stored.severity = [
            (rule, level) for rule, level in stored.severity if rule.text.lower() not in protected
        ]
        if restored := [name for name in protected if name in weakened]:
            self._notices.append(
                f"{self._file} was found automatically, so it cannot turn off or lower "
                f"{', '.join(restored)}. To allow that, name the file with --config"
            )

    def _rule_config(self) -> RuleConfig:
        plugins = self._plugins()
        plugin_times = plugin_versions(plugins)
        known = rule_classes(plugins, plugin_times)

        selected = _flag_rules(self._options.get("select", ()), "--select", known)
        ignored = _flag_rules(self._options.get("ignore", ()), "--ignore", known)
        if not ignored:
            ignored = self._stored_rules(self._stored.ignore, known) - selected
        if not selected:
            selected = self._stored_rules(self._stored.select, known)
            if selected and not self._is_trusted:
                selected |= set(names_with(Policy.PROTECTED))
        severities = tuple(
            (name, level)
            for rule, level in self._stored.severity
            for name in self._stored_rules([rule], known)
        )
        return RuleConfig(
            target=self._target(),
            plugins=plugins,
            selected=selected or None,
            ignored=ignored,
            severities=severities,
            plugin_times=plugin_times,
        )

    def _plugins(self) -> tuple[str, ...]:
        paths: list[PathLike] = []
        if self._is_trusted:
            paths += self._stored.plugins
        elif self._stored.plugins:
            self._notices.append(
                f"the plug-ins in {self._file} were not loaded. "
                "If you trust that file, name it with --config"
            )
        paths += as_strings(self._options.get("plugins", ()))
        return tuple(dict.fromkeys(map(os.path.abspath, paths)))

    def _stored_rules(self, values: list[LocatedValue], known: Collection[str]) -> frozenset[str]:
        if self._stored.plugins and not self._is_trusted:
            # An unknown name may be that of a rule in a plug-in that was not loaded.
            values = [value for value in values if value.text.lower() in known]
        return frozenset(value.one_of(known, "a rule") for value in values)

    def _target(self) -> Target:
        flag = self._options.get("sim")
        sim = LocatedValue(str(flag), "--sim") if flag else self._stored.sim
        gpu_files = (
            list(map(Path, as_strings(self._options.get("gpu_config", ()))))
            or self._stored.gpu_config
        )
        fork, gpu = self._stored.fork, None
        if gpu_files:
            from tracefix.simulators.gpu_config import read_gpu_config

            gpu = read_gpu_config(gpu_files, fork.options)
        return Target(sim.one_of(RELEASES, "a release") if sim else None, fork, gpu)

    def _repeated_flags(self) -> Iterator[str]:
        for path in as_strings(self._options.get("plugins", ())):
            yield from ("--plugin", path)
        # Otherwise the repair would fix, or drop kernels for, what the user chose to ignore.
        for rules in as_strings(self._options.get("ignore", ())):
            yield from ("--ignore", rules)
        if config := self._options.get("config"):
            yield from ("--config", os.fspath(config))


def _flag_rules(values: Sequence[str], flag: str, known: Collection[str]) -> frozenset[str]:
    parts = (part for value in as_strings(values) for part in LocatedValue(value, flag).split())
    return frozenset(part.one_of(known, "a rule") for part in parts)
