"""The warning that an answer about the fleet is partly out of date."""

from collections.abc import Sequence

from app.cli.client.terminal import note

_SHOWN = 5


def warn_of_stale(clusters: Sequence[str]) -> None:
    if clusters:
        more = f" and {len(clusters) - _SHOWN} more" if clusters[_SHOWN:] else ""
        names = ", ".join(clusters[:_SHOWN])
        note(f"Warning: the part from {names}{more} may be missing or out of date.")
