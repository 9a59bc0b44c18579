"""The catalogue of service templates, and the charts that ship with the server."""

from functools import cache
from pathlib import Path

from adapters.catalogue.builtin_charts import builtin_chart
from adapters.catalogue.catalogue_file import read_catalogue
from entities.charts.chart import Chart
from entities.releases.release import HelmRelease
from entities.templates.template import MsvcTemplate, MsvcTemplateEntry

DEFAULT_CATALOGUE = Path(__file__).with_name("catalogue.yaml")


class Catalogue:
    def __init__(self, path: Path | None = None) -> None:
        """A replacement is read at once, so that its mistakes stop the start."""
        self._replacement = None if path is None else read_catalogue(path)

    @property
    def categories(self) -> list[MsvcTemplate]:
        return _default_categories() if self._replacement is None else self._replacement

    def template(self, category: str, name: str) -> MsvcTemplateEntry | None:
        items = (
            item for each in self.categories if each.category == category for item in each.items
        )
        return next((item for item in items if item.name == name), None)

    def template_of(self, release: HelmRelease) -> MsvcTemplateEntry | None:
        origin = release.template
        return self.template(origin.category, origin.name) if origin else None

    def builtin_chart(self, name: str) -> Chart:
        """Raises `ChartError` for an unknown name."""
        return builtin_chart(name)


@cache
def _default_categories() -> list[MsvcTemplate]:
    return read_catalogue(DEFAULT_CATALOGUE)
