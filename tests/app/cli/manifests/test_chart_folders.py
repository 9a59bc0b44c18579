"""A chart's folder is packed with the files that `helm package` takes."""

import os

import pytest

from app.cli.manifests.chart_folders import packed_chart
from app.cli.manifests.local_files import LocalFiles
from entities.errors import StartupError
from tests.support.components.charts import files_of, offline_helm

CHART = "apiVersion: v2\nname: {}\nversion: 1.0.0\n"
FILES = (
    *("a.txt", "b.txt", "#x", "a[1", ".hidden", "notes.bak", "tmp", "é.md"),
    *("more/a.txt", "more/tmp/x", "more/deep/a.md", "more/deep/b.bak"),
    *("templates/.swap", "templates/a.yaml", "templates/inner/.kept", "charts/_off/x"),
    *("charts/sub/a.txt", "charts/sub/templates/.swap", "charts/sub/more/a.txt"),
)


@pytest.fixture
def chart(tmp_path):
    folder = tmp_path / "shop"
    charts = {"Chart.yaml": CHART.format("shop"), "charts/sub/Chart.yaml": CHART.format("sub")}
    for name, text in ({each: f"\ufeff# {each}\n" for each in FILES} | charts).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "linked").symlink_to("more/deep")
    return folder


def packed(chart):
    return packed_chart(LocalFiles(chart.parent), chart)


@pytest.mark.parametrize(
    "rules",
    [
        "",
        "\ufeff*.bak\r\n  tmp/ \n#x\n\n/a.txt",
        "more/*.txt\n[^a].txt\na\\[1\n?.md\n.helmignore\ncharts/*/more/",
        "[a-b].t?t\ndeep",
        "!*[a-z]",
    ],
)
async def test_the_files_are_those_that_helm_packages(chart, tmp_path, rules):
    (chart / ".helmignore").write_text(rules)
    await offline_helm(tmp_path, "package", chart, f"--destination={tmp_path}")

    ours, helms = files_of(packed(chart)), files_of((tmp_path / "shop-1.0.0.tgz").read_bytes())

    assert sorted(ours) == sorted(helms)
    assert all(ours[name] == helms[name] for name in ours if not name.endswith("Chart.yaml"))


def test_times_and_modes_play_no_part(chart):
    first = packed(chart)
    os.utime(chart / "a.txt", (1, 1))
    (chart / "b.txt").chmod(0o700)

    assert packed(chart) == first


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda it: (it / ".helmignore").write_text("a\nmore/**"), ".helmignore:2: "),
        (lambda it: (it / ".helmignore").write_text("[a"), ".helmignore:1: "),
        (lambda it: (it / "more/loop").symlink_to(".."), "a folder that holds it"),
        (lambda it: (it / "out").symlink_to(it.parent.parent), "lies outside"),
        (lambda it: (it / "big").write_bytes(os.urandom(2**21)), "larger than 2 MiB"),
        (lambda it: (it / "Chart.yaml").unlink(), "has no Chart.yaml"),
    ],
)
def test_a_folder_that_cannot_be_packed_is_refused(chart, spoil, cause):
    spoil(chart)

    with pytest.raises(StartupError, match=cause):
        packed(chart)
