"""Fetches charts under the egress policy and vets them, so that Helm only reads a local archive."""

from adapters.charts.archive import pack_chart, vet_archive
from adapters.charts.fetch import fetch_chart, resolve_version, uploaded_chart

__all__ = ["fetch_chart", "pack_chart", "resolve_version", "uploaded_chart", "vet_archive"]
