"""Telling from a log which release wrote it."""

from tracefix.simulators.logged_options import has_all_options
from tracefix.simulators.option_parser import known_options
from tracefix.simulators.releases import ALL_RELEASES, RELEASES, ReleaseNames, before, since
from tracefix.simulators.runs import Run
from tracefix.trace.patterns import lazy_pattern

_COMMIT = lazy_pattern(r"accelsim-commit-([0-9a-f]{7})")
_BUILD_MONTH = lazy_pattern(r"_(\d\d-\d\d)(?:-\d\d){4}\Z")


def release_of_commit(run: Run) -> str | None:
    """Return the release that the build string names, if its commit is known."""
    commit = _COMMIT.search(run.build or "")
    matching = (name for name in RELEASES if commit and commit[1] in RELEASES[name].commits)
    return next(matching, None)


def possible_releases(run: Run) -> ReleaseNames:
    """Return the releases on which the simulator may be based, the most likely first."""
    if release := release_of_commit(run):
        return (release,)
    possible = _having_options(run)
    month = _BUILD_MONTH.search(run.build or "")
    if not month:
        return possible
    # Release 1.2 prints no date, and a build is most likely of the newest source there was.
    dated = (name for name in since("1.3") if RELEASES[name].first_month <= f"20{month[1]}")
    return tuple(name for name in dated if name in possible)[::-1] or possible


def _having_options(run: Run) -> ReleaseNames:
    """Return the releases that could have printed the run's options."""
    if not has_all_options(run.options):
        return ALL_RELEASES
    known = known_options()
    needed = {known[option].since for option in run.options if option in known}
    if "2.0" in needed:
        return since("2.0")
    # The options are the core's, and the front end of 1.3 is often built with dev25's core.
    return tuple(name for name in before("2.0") if name in since("1.3") or "dev25" not in needed)
