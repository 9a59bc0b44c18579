import pytest

from benchmarks.api.figures import Figures, Sample, percentile
from benchmarks.api.report import Report
from benchmarks.api.targets import verdicts


def costing(**milliseconds):
    return {
        server: Figures.of([Sample([0.01] * 1000, seconds=2, server_cpu=each, rss_bytes=10**8)])
        for server, each in milliseconds.items()
    }


def test_figures_are_medians_over_rounds_with_their_range():
    figures = Figures.of(
        [
            Sample([0.010] * 100, seconds=1, server_cpu=0.2, database_cpu=0.05, rss_bytes=10**8),
            Sample([0.020] * 200, seconds=4, server_cpu=0.2, database_cpu=0.05, rss_bytes=10**8),
            Sample([0.500] * 10, seconds=1, server_cpu=0.9, database_cpu=0.05, rss_bytes=10**9),
        ]
    )
    cpu = figures.server_cpu_ms
    assert (cpu.low, cpu.median, cpu.high) == (1, 2, 90)
    assert figures.requests == 310
    assert figures.database_cpu_ms.median == 0.5
    assert figures.requests_per_cpu_second.median == 500
    assert figures.requests_per_second.median == 50
    assert figures.p99_ms.median == 20
    assert figures.rss_mb.median == 100


@pytest.mark.parametrize(("count", "expected"), [(1, 1), (50, 50), (100, 99), (1000, 990)])
def test_p99_is_the_nearest_rank(count, expected):
    assert percentile(range(count, 0, -1), 99) == expected


def test_a_database_on_another_machine_has_no_cpu_figure():
    figures = Figures.of([Sample([0.01], seconds=1, server_cpu=1, database_cpu=None, rss_bytes=1)])
    assert figures.database_cpu_ms is None
    assert "database_cpu_ms" not in figures.ratios_to(figures)


def test_one_driver_is_judged_on_every_target_that_was_measured():
    results = {
        "get": costing(motor=1, pymongo=2, strawberry=10, mercurius=1),
        "page100-cold": costing(motor=16, pymongo=4, strawberry=100, mercurius=8),
    }
    assert [(v.workload, v.peer, v.ratios, v.is_met) for v in verdicts(results)] == [
        ("get", "strawberry", {"pymongo": 5, "motor": 10}, False),
        ("page100-cold", "mercurius", {"pymongo": 2, "motor": 0.5}, True),
        ("get", "mercurius", {"pymongo": 0.5, "motor": 1}, True),
    ]


def test_a_near_miss_is_not_rounded_up_to_its_target():
    settings = {"records": 200, "concurrency": 1, "rounds": 1, "seconds": 1}
    report = Report(settings, "A machine", {}, {"page20": costing(motor=1, mercurius=0.999)})
    assert "| 1x Mercurius with JIT | 0.99x | missed |" in report.markdown()
    ratios = report.document()["results"]["page20"]["motor"]["ratios"]["mercurius"]
    assert ratios["server_cpu_ms"] == pytest.approx(1 / 0.999)
