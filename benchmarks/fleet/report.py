"""The figures as a Markdown table, each beside its target."""

from dataclasses import dataclass

from entities.base import Document

FULL_SIZE = {"clusters": 1000, "objects": 200, "subscribers": 1000, "idleSeconds": 60}
"""The least for which the targets are set."""


@dataclass(frozen=True)
class Row:
    measure: str
    figure: str
    target: str = ""
    is_met: bool | None = None


def rows(results: Document) -> list[Row]:
    sync, idle, delays = results["firstSync"], results["idle"], results["delays"]
    relist, told = results["relist"], results["fanOut"]
    memory = max(each["serverBytes"] for each in (sync, idle, delays, relist))
    busy, database = (idle[f"{who}CpuSeconds"] / idle["seconds"] for who in ("server", "database"))
    streams = told["streamsBefore"], told["streamsAfter"]
    return [
        Row("Attach and mirror everything", _spent(sync)),
        Row("Server memory (RSS), idle", _megabytes(idle["serverBytes"])),
        Row("The most at the end of any step", _megabytes(memory), "under 1 GB", memory < 1e9),
        Row("Server CPU, idle", f"{busy:.1%} of a core", "under 20%", busy < 0.2),
        Row("Database CPU, idle", f"{database:.1%} of a core"),
        Row("Change to readable, p50", _milliseconds(delays["p50Seconds"])),
        Row(
            "Change to readable, p99",
            _milliseconds(delays["p99Seconds"]),
            "under 1 s",
            delays["p99Seconds"] < 1,
        ),
        Row(f"Relist of everything ({relist['lists']:,} lists)", _spent(relist)),
        Row("Records written by it", f"{relist['writes']:,}", "none", relist["writes"] == 0),
        Row("Timeline entries meanwhile", f"{relist['timelineEntries']:,}"),
        Row(
            f"Change streams before and with {results['subscribers']:,} subscribers",
            f"{streams[0]} and {streams[1]}",
            "none added",
            0 < streams[1] <= streams[0],
        ),
        Row("Memory that they add", _megabytes(told["addedBytes"])),
        Row("Server CPU for a change sent to all", _milliseconds(told["cpuSecondsPerChange"])),
        Row("Time until the last has it, median", _milliseconds(told["secondsToReachAll"])),
    ]


def markdown(results: Document) -> str:
    verdicts = {True: "met", False: "**missed**", None: ""}
    lines = [
        f"{results['clusters']:,} simulated clusters of {results['objects']:,} objects; "
        f"{results['changes']:,} changes; {results['idleSeconds']:g} s idle, in which "
        f"{results['idle']['watchesRenewed']:,} watches timed out and were renewed.",
        "",
        "| Measure | Figure | Target | |",
        "|---|---|---|---|",
        *(
            f"| {row.measure} | {row.figure} | {row.target} | {verdicts[row.is_met]} |"
            for row in rows(results)
        ),
        "",
        "Periods: " + "; ".join(f"{job} {each}" for job, each in results["periods"].items()) + ".",
    ]
    if any(results[name] < least for name, least in FULL_SIZE.items()):
        lines += ["", "This run is smaller or shorter than the one that the targets are set for."]
    return "\n".join(lines)


def _spent(step: Document) -> str:
    server, database = step["serverCpuSeconds"], step["databaseCpuSeconds"]
    return f"{step['seconds']:.1f} s (CPU: server {server:.1f} s, database {database:.1f} s)"


def _megabytes(count: int) -> str:
    return f"{count / 1e6:,.0f} MB"


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"
