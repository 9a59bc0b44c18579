import pytest

from benchmarks.paging.costs import Cost
from benchmarks.paging.measures import PLACES
from benchmarks.paging.report import Figures


@pytest.mark.parametrize(
    ("last", "verdict"),
    [(Cost(1, 2, 3), "met"), (Cost(1, 2.1, 3), "missed"), (Cost(1, 1, 3.1), "missed")],
)
def test_the_worst_order_decides_the_target_by_cpu_and_by_latency(last, verdict):
    level = dict.fromkeys(PLACES, Cost(1, 1, 2))
    pages = {"_id": level, "updateTime": level | {"last": last}}
    figures = Figures(10_000, 1_000_000, "pymongo", "8.0", pages, {}, {})

    assert figures.markdown().endswith(f"The target of 1.5 is {verdict}.")
    assert figures.document()["target"]["met"] == (verdict == "met")
