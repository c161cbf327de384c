"""The text report of `estimate`."""

from collections.abc import Iterator

from click import style

from tracefix.display import plural, printable
from tracefix.report.text.layout import field
from tracefix.results import Estimate, Metric

_VALUE_WIDTH = 20


def render(estimate: Estimate, width: int) -> Iterator[str]:
    """Yield each figure with its mark, and below it the reason for the mark."""
    title = (
        f"{printable(estimate.folder)}: {plural(estimate.launches, 'launch')}, "
        f"estimated from {estimate.launches_simulated:,}"
    )
    yield style(title, bold=True)
    name_width = max(map(len, estimate.metrics))
    for name, metric in estimate.metrics.items():
        yield f"{name:<{name_width}} {_value(metric):>{_VALUE_WIDTH}}  {_mark(metric)}"
        yield from (style(line, dim=True) for line in field("", metric.reason, width))


def _value(metric: Metric) -> str:
    if metric.estimate is None:
        return "not estimated"
    return f"{metric.estimate:,}" if isinstance(metric.estimate, int) else f"{metric.estimate:,.4f}"


def _mark(metric: Metric) -> str:
    return style("reliable", fg="green") if metric.reliable else style("not reliable", fg="yellow")
