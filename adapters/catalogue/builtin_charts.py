"""The charts that ship with the server: each one's own folder, plus the templates they share."""

from functools import cache
from pathlib import Path
from shutil import copyfile
from tempfile import TemporaryDirectory

from adapters.charts import pack_chart
from entities.charts.chart import Chart, ChartError
from entities.templates.field import near_matches

_CHARTS = Path(__file__).with_name("charts")
_SHARED_TEMPLATES = Path(__file__).with_name("chart_templates")


@cache
def builtin_names() -> tuple[str, ...]:
    return tuple(sorted(path.parent.name for path in _CHARTS.glob("*/Chart.yaml")))


@cache
def builtin_chart(name: str) -> Chart:
    if name not in builtin_names():
        advice = near_matches(name, builtin_names())
        raise ChartError(f"There is no built-in chart named {name!r}; {advice}")
    with TemporaryDirectory() as scratch:
        chart = Path(scratch, name)
        _copy_files(_CHARTS / name, chart)
        _copy_files(_SHARED_TEMPLATES, chart / "templates")
        return pack_chart(chart)


def _copy_files(source: Path, target: Path) -> None:
    """Unlike `copytree`, this leaves the copy writable when the installation is read-only."""
    for path in filter(Path.is_file, source.rglob("*")):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copyfile(path, copy)
