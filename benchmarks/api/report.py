"""A run's figures as Markdown and as JSON."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from benchmarks.api.contenders import CONTENDERS
from benchmarks.api.figures import Results, Spread, speedup
from benchmarks.api.targets import drivers_by_speed, verdicts
from benchmarks.api.workloads import WORKLOADS
from entities.base import Document

_YARDSTICKS = ("strawberry", "mercurius")
_COLUMNS = (
    "Server",
    "Server CPU ms",
    "Database CPU ms",
    "Requests per CPU s",
    "vs Strawberry",
    "vs Mercurius",
    "Requests per s",
    "p99 ms",
    "RSS MB",
)
_METHOD = (
    "{records:,} claims, concurrency {concurrency}, {rounds} rounds of {seconds:g} s. "
    "Figures are medians over the rounds, with the lowest and highest in brackets. "
    "CPU is per request, and ratios compare requests per second of server CPU."
)


@dataclass(frozen=True)
class Report:
    settings: Document
    hardware: str
    versions: dict[str, str]
    results: Results

    def document(self) -> Document:
        return {
            "settings": self.settings,
            "hardware": self.hardware,
            "versions": self.versions,
            "results": {
                workload: {
                    server: asdict(figures)
                    | {"ratios": {p: figures.ratios_to(row[p]) for p in _YARDSTICKS if p in row}}
                    for server, figures in row.items()
                }
                for workload, row in self.results.items()
            },
            "faster_driver": drivers_by_speed(self.results)[0],
            "targets": [asdict(each) for each in verdicts(self.results)],
        }

    def markdown(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        parts = [_METHOD.format(**self.settings), f"{self.hardware}. {versions}."]
        for workload in self.results:
            parts += [f"### {WORKLOADS[workload].title}", _table(_COLUMNS, self._rows(workload))]
        if verdicts(self.results):
            parts += ["### Targets", self._targets()]
        return "\n\n".join(parts) + "\n"

    def _rows(self, workload: str) -> Iterable[list[str]]:
        for server, figures in self.results[workload].items():
            yield [
                CONTENDERS[server].title,
                _with_spread(figures.server_cpu_ms),
                _with_spread(figures.database_cpu_ms),
                _number(figures.requests_per_cpu_second.median),
                *(_ratio(speedup(self.results, workload, server, peer)) for peer in _YARDSTICKS),
                _with_spread(figures.requests_per_second),
                _with_spread(figures.p99_ms),
                _number(figures.rss_mb.median),
            ]

    def _targets(self) -> str:
        drivers = drivers_by_speed(self.results)
        judged, *others = (CONTENDERS[each].title for each in drivers)
        rows = []
        for each in verdicts(self.results):
            first, *rest = (_ratio(each.ratios[driver]) for driver in drivers)
            target = f"{each.at_least:g}x {CONTENDERS[each.peer].title}"
            outcome = "met" if each.is_met else "missed"
            rows.append([WORKLOADS[each.workload].title, target, first, outcome, *rest])
        return _table(["Workload", "At least", judged, "Target", *others], rows)


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows))


def _number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _with_spread(spread: Spread | None) -> str:
    if spread is None:
        return "-"
    return f"{_number(spread.median)} ({_number(spread.low)}-{_number(spread.high)})"


def _ratio(ratio: float | None) -> str:
    """Rounded down, so that a missed target never reads as met."""
    return "-" if ratio is None else f"{math.floor(round(ratio * 100, 9)) / 100:.2f}x"
