"""The experiments of `tests/system/chaos` are brief in `make test`, and full in `make chaos`."""

import pytest

_FIGURE = "figure"


def pytest_addoption(parser):
    parser.addoption("--chaos", action="store_true", help="run the experiments at full size")


@pytest.fixture(scope="session")
def at_full_size(request):
    return request.config.getoption("--chaos")


@pytest.fixture
def figure(record_property):
    """`figure("acknowledged mutations", 10_412)` is printed at the end of `make chaos`."""
    return lambda name, value: record_property(_FIGURE, f"{name}: {value}")


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("--chaos"):
        return
    terminalreporter.section("figures")
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    for report in sorted(reports, key=lambda each: each.nodeid):
        if lines := [line for name, line in report.user_properties if name == _FIGURE]:
            terminalreporter.line(report.nodeid.removeprefix("tests/system/chaos/"))
            for line in lines:
                terminalreporter.line(f"  {line}")
