"""What is known about one run: its log, its simulator, and what a check of its traces finds."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tracefix.checker.file_finding import FileFinding, errors
from tracefix.checker.verdicts import public_findings
from tracefix.config.options import CheckOptions
from tracefix.config.settings import BUILT_IN_ONLY, Settings
from tracefix.diagnoses import Diagnosis, DiagnosisCause
from tracefix.diagnosis.jobs import GPU_CONFIG
from tracefix.diagnosis.locate import Candidates
from tracefix.diagnosis.trace_checks import Checked, Request, TraceChecks
from tracefix.display import shell_word
from tracefix.errors import TracefixError
from tracefix.rules.policy import Policy
from tracefix.simulators.gpu_config import GpuConfig, read_gpu_config
from tracefix.simulators.logged_options import (
    has_all_options,
    has_options_of_gpu,
    logged_gpu_config,
)
from tracefix.simulators.logged_release import possible_releases
from tracefix.simulators.logs import Log
from tracefix.simulators.releases import ReleaseNames
from tracefix.trace import names

TRACES_NOT_FOUND = "The traces of this run were not found: give their folder as a second argument."


class Evidence:
    """One run. Its traces are read only when their findings are asked for."""

    def __init__(
        self, log: Log, candidates: Candidates, options: CheckOptions, checks: TraceChecks
    ) -> None:
        self.log, self.folder, self.kernels = log, candidates.folder, candidates.kernels
        self.kernel = next(iter(self.kernels), None)
        self._run_folder, self._options, self._checks = candidates.run_folder, options, checks
        self._settings = BUILT_IN_ONLY
        if self.folder:
            self._settings = checks.settings_finder.for_path(self.folder.path)
        self._settings_by_release: dict[str | None, Settings] = {}
        # A flag overrides the log, which knows better than a settings file what was run.
        chosen = self._settings.rule_config.target.sim
        # The release, if it is known for certain.
        self.release = (chosen if options.get("sim") else None) or log.release or chosen
        # The releases that may have written the log, the most likely first.
        self.releases: ReleaseNames = (
            (self.release,) if self.release else possible_releases(log.run)
        )
        # The kernels that can have caused the failure. None stands for all.
        self.stems = frozenset(map(names.stem, self.kernels)) or None

    @cached_property
    def gpu(self) -> GpuConfig | None:
        """The run's configuration: from the flag, the log, the run's folder or the settings."""
        gpu, logged = self._settings.rule_config.target.gpu, self.log.run.options
        if self._options.get("gpu_config") or self.log.program != "simulator":
            return gpu
        if has_all_options(logged) or (has_options_of_gpu(logged) and not self.log.run.launches):
            return logged_gpu_config(logged)
        if self._run_folder and os.path.isfile(Path(self._run_folder, GPU_CONFIG)):
            # The user did not name this file, so it is no reason to refuse the log.
            with suppress(TracefixError):
                gpu = read_gpu_config([Path(self._run_folder)])
        return gpu and logged_gpu_config(logged, gpu)

    def option_values(self, options: Sequence[str]) -> dict[str, str]:
        """Return the values that the run had for these options, as far as they are known."""
        gpu, logged = self.gpu, self.log.run.options
        known = {option: gpu.text(option) for option in options if gpu}
        return known | {option: logged[option] for option in options if option in logged}

    def requests(self, releases: Sequence[str | None]) -> list[Request]:
        """Return the checks that these releases need. None stands for any release."""
        folder = self.folder
        if folder is None:
            return []
        for release in set(releases) - self._settings_by_release.keys():
            rule_config = self._settings.rule_config
            target = replace(rule_config.target, sim=release, gpu=self.gpu)
            settings = self._settings._replace(rule_config=rule_config._replace(target=target))
            self._settings_by_release[release] = settings.for_tracer_of(folder)
        return [Request(folder, self._settings_by_release[each], self.stems) for each in releases]

    def prepare(self, releases: Sequence[str | None]) -> None:
        """Check the traces for several releases at once."""
        self._checks.prepare(self.requests(releases))

    def checked(self, release: str | None) -> Checked:
        """Return what a check for a release finds, which is nothing if there are no traces."""
        requests = self.requests([release])
        checked = self._checks.checked(requests[0]) if requests else Checked([], {})
        # The run may have reached its traces by another path than ours, such as `./traces`.
        if (logged := self.log.kernel_path) and shell_word(logged) == logged:
            kept = [each for each in checked.findings if not each.has(Policy.NEEDS_UNSAFE_PATH)]
            return checked._replace(findings=kept)
        return checked

    @property
    def likely_release(self) -> str:
        """The run's release: as it is known, as its traces imply, or else the likeliest."""
        implied = (each.settings.rule_config.target.sim for each in self.requests([self.release]))
        return next(implied, None) or self.releases[0]

    @property
    def errors(self) -> list[FileFinding]:
        """The errors that the traces have on the run's release, or on all if that is unknown."""
        return errors(self.checked(self.release).findings)

    def diagnosis(
        self,
        cause: DiagnosisCause,
        summary: str,
        *sentences: str,
        failure: str | None = None,
        findings: Sequence[FileFinding] = (),
    ) -> Diagnosis:
        """Return a diagnosis of the run, with the sentences as its explanation."""
        worded = []
        if self.folder:
            worded = public_findings(findings, self.folder, self._settings, str(self.folder.path))
        explanation = " ".join(filter(None, sentences))
        trace_fault = None if cause == "unknown" else cause == "trace"
        return Diagnosis(trace_fault, self.kernel, failure, explanation, worded, cause, summary)


def cause_of(finding: FileFinding) -> DiagnosisCause:
    """Return what is at fault if a finding has made a run fail."""
    if finding.has(Policy.CONFIGURATION_FAULT):
        return "config"
    return "simulator" if finding.has(Policy.SIMULATOR_FAULT) else "trace"
