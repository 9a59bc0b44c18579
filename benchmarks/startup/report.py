"""The figures as a Markdown table, each beside its target."""

from collections.abc import Iterator

from entities.base import Document

_READY_SECONDS = 3
_MEGABYTES = 150
_GAIN = 1.5
"""What two processes must reach, against one, to count as using a second core."""


def rows(results: Document) -> Iterator[Document]:
    for name in ("embedded", "external"):
        found, database = results[name], f"{name} database"
        yield _row(
            f"Warm start to first answer, {database}: median, worst",
            f"{found['medianSeconds']:.2f} s, {found['worstSeconds']:.2f} s",
            f"within {_READY_SECONDS} s",
            found["worstSeconds"] <= _READY_SECONDS,
        )
        yield _row("Server CPU until then", f"{found['cpuSeconds']:.2f} s")
        yield _row(
            f"Server memory (RSS) then, and after {results['queries']} queries",
            f"{_megabytes(found['readyBytes'])}, {_megabytes(found['usedBytes'])}",
            f"under {_MEGABYTES} MB",
            max(found["readyBytes"], found["usedBytes"]) < _MEGABYTES * 1e6,
        )
        yield _row("mongod's memory (RSS) beside it", _megabytes(found["databaseBytes"]))
    one, two = results["throughput"]
    for each in (one, two):
        processes = "its process" if each is one else "the leader and of each worker"
        yield _row(
            f"Heavy queries a second, `--workers {each['workers']}`", f"{each['perSecond']:.1f}"
        )
        yield _row(f"CPU of {processes}", ", ".join(f"{share:.0%}" for share in each["cores"]))
    yield _row("Their memory (RSS)", ", ".join(map(_megabytes, two["bytes"])))
    yield _row("Warm start to the announcement, `--workers 2`", f"{two['readySeconds']:.2f} s")
    gain = two["perSecond"] / one["perSecond"]
    yield _row("Two workers against one", f"{gain:.2f} times", f"at least {_GAIN}", gain >= _GAIN)


def markdown(results: Document) -> str:
    verdicts = {True: "met", False: "**missed**", None: ""}
    return "\n".join(
        [
            f"{results['starts']} warm starts each, with {results['claims']:,} volume claims "
            f"stored, on {results['cores']} cores.",
            "",
            "| Measure | Figure | Target | |",
            "|---|---|---|---|",
            *(
                f"| {each['measure']} | {each['figure']} | {each['target']} "
                f"| {verdicts[each['isMet']]} |"
                for each in results["rows"]
            ),
        ]
    )


def _row(measure: str, figure: str, target: str = "", is_met: bool | None = None) -> Document:
    return {"measure": measure, "figure": figure, "target": target, "isMet": is_met}


def _megabytes(count: int) -> str:
    return f"{count / 1e6:.0f} MB"
