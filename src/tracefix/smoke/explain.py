"""Saying why a part did not pass, in terms of the original folder."""

import re

from tracefix.config.options import CheckOptions
from tracefix.diagnosis.classify import Diagnoser
from tracefix.diagnosis.locate import Candidates
from tracefix.results import Diagnosis, SmokePart
from tracefix.simulators.logs import read_log_file
from tracefix.smoke.simulation import Outcome
from tracefix.trace.folder import Folder


def diagnose_part(outcome, folder, options):
    with open(outcome.part.log, "rb") as file:
        log = read_log_file(file)
    return Diagnoser(log, Candidates(folder, [outcome.part.source] if folder and outcome.part.source else []), options).diagnosis()


def signature(outcome):
    return re.sub(r"\d+", "", outcome.problem + (diagnose_part(outcome, None, {}).failure or ""))


def describe(outcome, folder, options):
    part = outcome.part
    result = SmokePart(part.kind, outcome.status, part.source, part.source, part.block, part.line)
    if outcome.status != "passed":
        result.cause, result.failure = "unknown", outcome.problem
    if outcome.status == "failed":
        d = diagnose_part(outcome, folder, options)
        result.failure = d.failure or outcome.problem
    return result


def gpu_of(part):
    return None


def add_shrunk(result, shrunk):
    if shrunk.instruction:
        result.instruction = shrunk.instruction.text.decode(errors="replace").strip()
        result.line = shrunk.part.original_line(shrunk.instruction.place.line)
