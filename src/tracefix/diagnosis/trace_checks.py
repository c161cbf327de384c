"""Checking the traces of many runs, each for its own simulator, with one read of each file."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple

from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import FileFinding
from tracefix.checker.files import FileCheck, FileResult, check_file_with_each, check_files
from tracefix.checker.folders import conclude_folder, kernels_to_read
from tracefix.checker.origins import Origins
from tracefix.config.options import CheckOptions, run_options
from tracefix.config.rule_config import RuleConfig
from tracefix.config.settings import Settings, SettingsFinder
from tracefix.parallel.runner import Runner, batches, estimated_bytes
from tracefix.parallel.task import Task
from tracefix.simulators.instruction_counts import ExpectedCount, expected_count
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import KernelFile


class Request(NamedTuple):
    """Some kernels of a folder, and the settings to check them with."""

    folder: Folder
    settings: Settings
    # None stands for all kernels. The lists are always checked.
    stems: frozenset[str] | None


class Checked(NamedTuple):
    """The answer to a `Request`."""

    findings: list[FileFinding]
    # By file name, for each grouped kernel that could be read.
    counts: dict[str, ExpectedCount]


class TraceChecks:
    """Checks traces and remembers the results. A folder may be reached by several links."""

    def __init__(self, options: CheckOptions) -> None:
        self.settings_finder = SettingsFinder(options)
        self._run_options = run_options(options)
        # By the folder's real path and the rules, and then by file name.
        self._files: dict[tuple[str, RuleConfig], dict[str, FileResult]] = {}
        self._checked: dict[Request, Checked] = {}
        self._kernels_to_read = cache(kernels_to_read)

    def clear(self) -> None:
        """Forget the results so far."""
        self._files.clear()
        self._checked.clear()
        self._kernels_to_read.cache_clear()

    def prepare(self, requests: Iterable[Request]) -> None:
        """Read the files of these requests now, so that none is read once for each request."""
        # By the real path of a folder and the name of a file: that folder, and the rules to apply.
        needed: dict[tuple[str, str], tuple[Folder, list[RuleConfig]]] = {}
        seen: dict[tuple[str, RuleConfig], set[str]] = {}
        for folder, settings, stems in dict.fromkeys(requests):
            real_path, rule_config = os.path.realpath(folder.path), settings.rule_config
            known = seen.setdefault((real_path, rule_config), set(self._results(folder, settings)))
            for name in self._kernels_to_read(folder, stems):
                if name not in known:
                    known.add(name)
                    needed.setdefault((real_path, name), (folder, []))[1].append(rule_config)
        if not needed:
            return
        origins = {folder: Origins(folder) for folder, _ in needed.values()}
        work = [
            _Work(origins[folder].kernel_file(name), rule_configs, real_path, name)
            for (real_path, name), (folder, rule_configs) in needed.items()
        ]
        with Runner([folder.absolute for folder in origins], **self._run_options) as runner:
            for item, results in _run(work, runner):
                for rule_config, result in zip(item.rule_configs, results, strict=True):
                    self._files[item.real_path, rule_config][item.name] = result

    def checked(self, request: Request) -> Checked:
        """Return the findings of a folder's lists and of the kernels that were asked for."""
        if request not in self._checked:
            self._checked[request] = self._check(request)
        return self._checked[request]

    def _results(self, folder: Folder, settings: Settings) -> dict[str, FileResult]:
        return self._files.setdefault((os.path.realpath(folder.path), settings.rule_config), {})

    def _check(self, request: Request) -> Checked:
        folder, settings, stems = request
        self.prepare([request])
        wanted, by_name = self._kernels_to_read(folder, stems), self._results(folder, settings)
        results = [by_name[name] for name in wanted]
        with Runner([folder.absolute], **self._run_options) as runner:
            concluded = conclude_folder(folder, settings, wanted, results, runner, stems is None)
        findings = [
            finding
            for finding in concluded.findings
            if stems is None
            or not names.has_kernel_suffix(finding.file)
            or names.stem(finding.file) in stems
        ]
        counts = {name: by_name[name].description for name in wanted if by_name[name].description}
        return Checked(findings, counts)


class _Work(NamedTuple):
    """A file, and each set of rules to apply to it."""

    file: KernelFile
    rule_configs: list[RuleConfig]
    real_path: str
    name: str


def _run(work: list[_Work], runner: Runner) -> Iterator[tuple[_Work, list[FileResult]]]:
    # With only one set of rules, a large file can be divided among the cores.
    single = [item for item in work if len(item.rule_configs) == 1]
    checks = [FileCheck(item.file, item.rule_configs[0]) for item in single]
    for item, result in zip(single, check_files(checks, runner, _count), strict=True):
        yield item, [result]
    several = [item for item in work if len(item.rule_configs) > 1]
    for task, answer in runner.run(list(_tasks(several, runner.jobs))):
        yield from zip(task.tag, answer, strict=True)


def _tasks(work: list[_Work], jobs: int) -> Iterator[Task[list[list[FileResult]]]]:
    for rule_configs, same_rules in groupby(work, key=lambda item: item.rule_configs):
        group = list(same_rules)
        sizes = [estimated_bytes(item.name, item.file.size) for item in group]
        for batch, work_bytes in batches(group, sizes, jobs):
            files = [item.file for item in batch]
            size, has_plugins = sum(file.size for file in files), rule_configs[0].has_plugins
            yield Task(_check_batch, (files, rule_configs), size, work_bytes, batch, has_plugins)


def _check_batch(files: list[KernelFile], rule_configs: list[RuleConfig]) -> list[list[FileResult]]:
    engines = list(map(engine_for, rule_configs))
    return [check_file_with_each(file, engines, _count) for file in files]


def _count(kernel: Kernel) -> ExpectedCount:
    return expected_count(kernel.body)
