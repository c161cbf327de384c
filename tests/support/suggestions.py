"""Running the commands that `check` suggests, as a user would."""

import shlex

from click.testing import CliRunner

from tracefix import api
from tracefix.cli.main import main


def follow_suggestions(path, sim):
    """Run the first suggestion for an error until none is left.

    Return the last report and the commands. A command that is suggested again for the same errors
    has changed nothing, and fails the test.
    """
    commands, seen = [], set()
    while True:
        report = api.check(path, sim=sim, jobs=1)
        errors = [finding for finding in report.findings if finding.severity == "error"]
        first = next((finding for finding in errors if finding.fix), None)
        if first is None:
            return report, commands
        state = (first.fix, *((finding.rule, finding.path) for finding in errors))
        assert state not in seen, f"{first.rule} loops after {commands}"
        seen.add(state)
        commands.append(first.fix)
        arguments = [*shlex.split(first.fix)[1:], first.folder, "--jobs", "1"]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code in (0, 1), result.output
