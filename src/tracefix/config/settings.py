"""Joining a folder's settings file with the flags, which win."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tracefix.config.file_settings import FileSettings
from tracefix.config.located_value import LocatedValue
from tracefix.config.options import CheckOptions
from tracefix.config.rule_config import RuleConfig
from tracefix.errors import TracefixError
from tracefix.rules.registry import ABSENT_FILES, BUILT_IN, rule_classes
from tracefix.simulators.gpu_config import read_gpu_config
from tracefix.simulators.releases import RELEASES
from tracefix.simulators.target import Target

FILE_NAMES = ("tracefix.yaml", "tracefix.yml")


@dataclass(frozen=True)
class Settings:
    rule_config: RuleConfig
    strict: bool = False
    # Name patterns and their kinds, for `stats`.
    kinds: tuple[tuple[str, str], ...] = ()
    file: str | None = None
    notices: tuple[str, ...] = ()


# For the commands whose work is the same whatever the settings and plug-ins say.
BUILT_IN_ONLY = Settings(RuleConfig(selected=frozenset(rule.name for rule in BUILT_IN)))


class SettingsFinder:
    def __init__(self, options: CheckOptions) -> None:
        self._options = options
        self._by_file: dict[Path | None, Settings] = {}

    def for_folder(self, folder: Path) -> Settings:
        named = self._options.get("config")
        file = Path(named) if named is not None else _found_above(folder)
        if file not in self._by_file:
            self._by_file[file] = _resolve(file, named is not None, self._options)
        return self._by_file[file]


def _found_above(folder: Path) -> Path | None:
    start = Path(os.path.abspath(folder))
    candidates = (parent / name for parent in (start, *start.parents) for name in FILE_NAMES)
    return next((path for path in candidates if os.path.exists(path)), None)


def _resolve(file: Path | None, named: bool, options: CheckOptions) -> Settings:
    stored, notices = FileSettings(), []
    if file is not None:
        from tracefix.config.yaml_file import read_settings  # PyYAML takes a while to load

        stored = read_settings(file)
    if not named and (restored := _keep_absent_files_errors(stored)):
        notices.append(
            f"{file} was found and not named, so it cannot turn off or lower "
            f"{', '.join(restored)}: name it with --config for that"
        )
    # Trace folders are downloaded from strangers, so settings that were merely found load no code.
    unloaded = bool(stored.plugins) and not named
    if unloaded:
        notices.append(
            f"the plug-ins in {file} were not loaded: name that file with --config to trust it"
        )
    wanted = [*([] if unloaded else stored.plugins), *options.get("plugins", ())]
    plugins = tuple(dict.fromkeys(map(os.path.abspath, wanted)))
    try:
        times = tuple(os.stat(path).st_mtime_ns for path in plugins)
    except OSError as error:
        raise TracefixError(f"{error.filename}: {error.strerror}") from error
    known = rule_classes(plugins, times)

    def rules(words: Iterable[LocatedValue]) -> frozenset[str]:
        return frozenset(word.one_of(known, "a rule") for word in words)

    def stored_rules(words: Iterable[LocatedValue]) -> frozenset[str]:
        return rules(word for word in words if not unloaded or word.text.lower() in known)

    selected = rules(_words(options.get("select", ()), "--select"))
    ignored = (
        rules(_words(options.get("ignore", ()), "--ignore"))
        or stored_rules(stored.ignore) - selected
    )
    sim = LocatedValue(str(options["sim"]), "--sim") if options.get("sim") else stored.sim
    gpu_files = [Path(path) for path in options.get("gpu_config", ())] or stored.gpu_config
    gpu = read_gpu_config(gpu_files) if gpu_files else None
    if gpu and gpu.units is None:
        notices.append(
            f"there is no trace.config beside {gpu_files[0]}, so execution units were not checked"
        )
    severities = tuple(
        (name, level) for word, level in stored.severity for name in stored_rules([word])
    )
    if not selected:
        selected = stored_rules(stored.select)
        if selected and not named:
            selected |= {rule.name for rule in ABSENT_FILES}
    rule_config = RuleConfig(
        Target(sim.one_of(RELEASES, "a release") if sim else None, stored.fork, gpu),
        plugins,
        selected or None,
        ignored,
        severities,
        times,
    )
    strict = options.get("strict")
    return Settings(
        rule_config,
        stored.strict if strict is None else strict,
        tuple(stored.kinds),
        str(file) if file else None,
        tuple(notices),
    )


def _keep_absent_files_errors(stored: FileSettings) -> list[str]:
    """Change the settings so that absent files stay errors, and return the rules that they had
    turned off or lowered by name."""
    protected = [rule.name for rule in ABSENT_FILES]
    lowered = [word for word, level in stored.severity if level != "error"]
    named = {word.text.lower() for word in [*stored.ignore, *lowered]}
    stored.ignore = [word for word in stored.ignore if word.text.lower() not in protected]
    stored.severity = [each for each in stored.severity if each[0].text.lower() not in protected]
    return [name for name in protected if name in named]


def _words(values: Iterable[str], flag: str) -> list[LocatedValue]:
    parts = (part.strip() for value in values for part in value.split(","))
    return [LocatedValue(part, flag) for part in parts if part]
