"""Pruning a set over several calls: one deletes at most 500 records, and waits for none."""

from collections.abc import Iterator, Sequence

from app.cli.client import api as transport
from app.cli.client.api import Json
from app.cli.client.terminal import note
from app.cli.exit_codes import TimedOut
from app.cli.manifests.calls import Calls
from app.cli.manifests.printing import target_of
from app.cli.manifests.sources import Source
from app.cli.records.waiting import Deadline

_NAMES = ("kind", "name", "clusterName", "globalVPNName")
_POLL_SECONDS = 1


def prune_arguments(calls: Calls, listed: Sequence[Json]) -> Json:
    elsewhere = [{key: each[key] for key in _NAMES} for each in listed]
    return calls.options.pruning | {"listedElsewhere": elsewhere}


def prune(
    calls: Calls,
    listed: Sequence[Json],
    deadline: Deadline,
    *,
    first: Json | None = None,
    files: Sequence[Source] = (),
) -> Iterator[list[Json]]:
    """What each call prunes. `first` is the result of an apply that has begun it. A dry run
    is sent `files` too."""
    arguments = prune_arguments(calls, listed)
    result = first or calls.send(files, **arguments, preview=False)
    if calls.dry_run:
        yield result["pruned"]
        offset = len(result["pruned"])
        while result["leftToPrune"]:
            result = calls.send(files, **arguments, preview=False, pruneOffset=offset)
            offset += len(result["pruned"])
            yield result["pruned"]
        return
    # The set shrinks with each call, so its half must not be worked out again.
    arguments["maxPrune"] = result["pruneCount"]
    announced = None
    while True:
        waiting = [each for each in result["pruned"] if each["outcome"] == "waiting"]
        yield [each for each in result["pruned"] if each["outcome"] != "waiting"]
        if not (waiting or result["leftToPrune"]):
            return
        if waiting and len(waiting) == len(result["pruned"]):
            reason = f"{target_of(waiting[0])} can be deleted only {waiting[0]['message']}."
            if not deadline.seconds_left:
                raise TimedOut(f"Timed out. {reason} The rest is applied; run this again later.")
            if announced != (announced := waiting[0]["name"]):
                note(f"Waiting: {reason}")
            transport.pause(min(_POLL_SECONDS, deadline.seconds_left))
        result = calls.send([], **arguments)
