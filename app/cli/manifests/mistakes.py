"""Reporting the mistakes in manifests."""

from collections.abc import Iterable

from app.cli.client.terminal import note, one_line
from entities.errors import ApiError, Violation


def refusal(violations: Iterable[Violation], outcome: str = "Nothing was changed.") -> ApiError:
    """Prints violations in compiler format, so that editors and CI link them to their lines."""
    lines = [one_line(": ".join(filter(None, (each.path, each.message)))) for each in violations]
    note("\n".join(lines))
    return ApiError(f"{len(lines)} mistake{'s' * (len(lines) != 1)}. {outcome}")
