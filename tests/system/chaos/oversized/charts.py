"""What a chart repository or a registry answers, by the end of the path."""

import gzip
import random
import tarfile

from tests.support.components.canned_http import Answer
from tests.support.components.charts import build_chart
from tests.system.chaos.oversized.capped import MIB, Limit

_INDEX = "entries: {app: [{version: 1.0.0, urls: [app.tgz]}]}"


def _index(body, **headers):
    return {"index.yaml": Answer(200, body, headers)}


def _archive(body):
    return _index(_INDEX) | {"app.tgz": Answer(200, body)}


def _chart(files):
    return build_chart("app", "1.0.0", {}, files=files)


def _packed(piece, times):
    """Members of a gzip file may follow one another, so this takes no time or room to make."""
    return gzip.compress(piece) * times


def _header(name, size):
    entry = tarfile.TarInfo(f"app/{name}")
    entry.size = size
    return entry.tobuf()


def _zeros(mebibytes):
    """Files of 1 MiB, so that no single header gives the total away."""
    zeros = _packed(bytes(MIB), 1)
    return b"".join(_packed(_header(n, MIB), 1) + zeros for n in range(mebibytes))


def _subcharts(levels):
    return _chart({"charts/a.tgz": _subcharts(levels - 1)} if levels else {})


def _bombs(count):
    return _chart({f"charts/{n}.tgz": _zeros(60) for n in range(count)})


def _tags(count):
    return {"tags/list": Answer(200, {"tags": [f"{n}" for n in range(count)]})}


_UNPACKED = "more than 100 MiB or 20,000 files"

CHARTS = {
    "index": Limit(
        lambda n: _index(_packed(b"#" * MIB, n), **{"Content-Encoding": "gzip"}),
        129,
        10_000,
        "limit of 128 MiB",
    ),
    "index depth": Limit(lambda n: _index("a: " + "[" * n + "]" * n), 65, 10**7, "not a valid"),
    "redirects": Limit(
        lambda _: {"index.yaml": Answer(302, headers={"Location": "index.yaml"})},
        11,
        None,
        "more than 10 times",
    ),
    "archive": Limit(
        lambda n: _archive(random.Random(0).randbytes(n)), 20 * MIB + 1, 200 * MIB, "of 20 MiB"
    ),
    "unpacked": Limit(lambda n: _archive(_zeros(n)), 101, 10_000, _UNPACKED),
    "unpacked subcharts": Limit(lambda n: _archive(_bombs(n)), 2, 100, _UNPACKED),
    "files": Limit(lambda n: _archive(_packed(_header("a", 0) * 100, n)), 201, 50_000, _UNPACKED),
    "subchart levels": Limit(lambda n: _archive(_subcharts(n)), 11, 200, "more than 10 deep"),
    "values schema": Limit(
        lambda n: _archive(_chart({"values.schema.json": b"[" * n})),
        10 * MIB + 1,
        90 * MIB,
        "larger than 10 MiB",
    ),
    "registry answer": Limit(
        lambda n: {"tags/list": Answer(200, b"[" * n)}, 4 * MIB + 1, 200 * MIB, "of 4 MiB"
    ),
    "registry tags": Limit(_tags, 100_001, 400_000, "more than 100,000"),
}
