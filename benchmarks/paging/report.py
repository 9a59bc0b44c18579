"""The figures as Markdown and as JSON, with the targets that they meet or miss."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from benchmarks.paging.costs import Cost
from benchmarks.paging.measures import PLACES
from benchmarks.paging.requests import PAGE_SIZE
from entities.base import Document

TARGET_RECORDS = 1_000_000
_MOST = 1.5


@dataclass(frozen=True)
class Figures:
    short: int
    records: int
    driver: str
    mongodb: str
    pages: dict[str, dict[str, Cost]]
    counts: dict[str, Cost]
    searches: dict[str, Cost]

    def ratio(self, order: str, measure: str) -> float:
        costs = self.pages[order]
        return float(getattr(costs["last"], measure) / getattr(costs["short"], measure))

    def target(self) -> Document:
        worst = {
            measure: max(self.ratio(order, measure) for order in self.pages)
            for measure in ("cpu_ms", "latency_ms")
        }
        return {
            "most": _MOST,
            "cpu_ratio": worst["cpu_ms"],
            "latency_ratio": worst["latency_ms"],
            "met": max(worst.values()) <= _MOST,
            "at_full_size": self.records >= TARGET_RECORDS,
        }

    def document(self) -> Document:
        return asdict(self) | {"target": self.target()}

    def markdown(self) -> str:
        head = ["Order", f"First of {self.short:,}", f"First of {self.records:,}", "Middle", "Last"]
        pages = [
            [
                f"`{order}`",
                *(_cell(costs[place]) for place in PLACES),
                f"{self.ratio(order, 'cpu_ms'):.2f} ({self.ratio(order, 'latency_ms'):.2f})",
            ]
            for order, costs in self.pages.items()
        ]
        others = [
            [name, *(f"{each:.2f}" for each in asdict(cost).values())]
            for name, cost in (self.counts | self.searches).items()
        ]
        target = self.target()
        verdict = "met" if target["met"] else "missed"
        size = "" if target["at_full_size"] else f" (it is set for {TARGET_RECORDS:,} records)"
        parts = [
            f"Pages of {PAGE_SIZE} claims on {self.driver} and MongoDB {self.mongodb}, in ms: "
            "server + database CPU (latency).",
            _table([*head, f"Last / first of {self.short:,}"], pages),
            _table([f"First page of {self.records:,}", "Server", "Database", "Latency"], others),
            f"The last page costs at most {target['cpu_ratio']:.2f} times the CPU and "
            f"{target['latency_ratio']:.2f} times the latency of the first of {self.short:,}. "
            f"The target of {_MOST} is {verdict}{size}.",
        ]
        return "\n\n".join(parts)


def _cell(cost: Cost) -> str:
    return f"{cost.server_ms:.2f} + {cost.database_ms:.2f} ({cost.latency_ms:.2f})"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
