import gzip
import hashlib
import os
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.charts import limits, pack_chart, vet_archive
from entities.charts.chart import ChartError
from tests.support.components.charts import build_chart, files_of, offline_helm, tarball

METADATA = ("web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n")


def chart_with(files):
    return build_chart("web", "1.0.0", {}, files=files)


def test_a_chart_is_described_by_its_own_metadata_as_text():
    archive = chart_with({"Chart.yaml": "\ufeffname: web\r\nversion: 1.10\r\nappVersion: 2.20"})

    chart = vet_archive(archive)

    assert (chart.name, chart.version, chart.app_version) == ("web", "1.10", "2.20")
    assert chart.digest == f"sha256:{hashlib.sha256(archive).hexdigest()}"
    assert vet_archive(tarball([METADATA])).app_version is None


@pytest.mark.parametrize(
    "tar_format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT]
)
def test_long_and_accented_names_survive(tar_format):
    path = "/".join(["café"] * 30)
    archive = tarball([(f"web/{path}", b"\0\xff"), METADATA], tar_format)

    assert files_of(vet_archive(archive).archive) == files_of(archive)


async def test_helm_renders_the_vetted_archive_like_the_published_one(tmp_path):
    await offline_helm(tmp_path, "create", tmp_path / "web")
    await offline_helm(tmp_path, "create", tmp_path / "inner")
    await offline_helm(tmp_path, "package", tmp_path / "inner", "-d", tmp_path / "web/charts")
    await offline_helm(tmp_path, "package", tmp_path / "web", "-d", tmp_path)
    published, vetted = tmp_path / "web-0.1.0.tgz", tmp_path / "vetted.tgz"
    files = files_of(published.read_bytes())
    files["charts/packed.tgz"] = build_chart("packed", "1.0.0", {"a.yaml": "kind: Packed"})
    files["charts/._packed.tgz"] = b"what macOS leaves behind"
    published.write_bytes(tarball((f"web/{path}", content) for path, content in files.items()))

    vetted.write_bytes(vet_archive(published.read_bytes()).archive)

    rendered = await offline_helm(tmp_path, "template", vetted)
    assert rendered == await offline_helm(tmp_path, "template", published)
    assert "web/charts/inner/templates" in rendered
    assert "kind: Packed" in rendered


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (b"<html>", "not a gzipped tar file"),
        (gzip.compress(b"text"), "not a gzipped tar file"),
        (tarball([METADATA])[:60], "damaged"),
        (b"", "no Chart.yaml"),
        (tarball([("web/deeper/Chart.yaml", METADATA[1])]), "no Chart.yaml"),
        (tarball([("Chart.yaml", METADATA[1])]), "inside the chart's folder"),
        (tarball([METADATA, ("web/../outside", "")]), "inside the chart's folder"),
        (tarball([METADATA, ("web//absolute", "")]), "inside the chart's folder"),
        (tarball([METADATA, ("web/./Chart.yaml", "name: other")]), "Chart.yaml twice"),
        (chart_with({"Chart.yaml": "name: [}"}), "not valid YAML"),
        (chart_with({"Chart.yaml": "name: ../web\nversion: 1.0.0"}), "needs a `name`"),
        (chart_with({"Chart.yaml": "name: web\nversion: latest"}), "needs a `version`"),
        (chart_with({"charts/inner.tgz": "text"}), "charts/inner.tgz is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_chart_is_refused(archive, message):
    with pytest.raises(ChartError, match=message) as raised:
        vet_archive(archive)

    assert raised.value.permanent


def test_a_bomb_is_refused_by_its_header():
    entry = tarfile.TarInfo("web/zeros")
    entry.size = limits.UNPACKED_BYTES + 1

    with pytest.raises(ChartError, match="unpacks to more than 100 MiB"):
        vet_archive(gzip.compress(entry.tobuf()))


@pytest.mark.parametrize(("limit", "value"), [("UNPACKED_BYTES", 150_000), ("ARCHIVE_ENTRIES", 7)])
def test_subcharts_share_their_parents_limits(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    inner = chart_with({"zeros": bytes(100_000)})
    assert vet_archive(chart_with({"charts/a.tgz": inner}))

    with pytest.raises(ChartError, match="unpacks to more than"):
        vet_archive(chart_with({"charts/a.tgz": inner, "charts/b.tgz": inner}))


def test_archives_nest_only_so_deep():
    archive = chart_with({})
    for _ in range(limits.ARCHIVE_NESTING + 1):
        assert vet_archive(archive)
        archive = chart_with({"charts/inner.tgz": archive})

    with pytest.raises(ChartError, match="more than 10 deep"):
        vet_archive(archive)


@given(st.integers(0, 2047), st.binary(min_size=1, max_size=8))
def test_a_damaged_archive_is_refused_or_comes_out_whole(place, damage):
    plain = bytearray(gzip.decompress(tarball([METADATA, ("web/é", "text")])))
    plain[place : place + len(damage)] = damage
    try:
        chart = vet_archive(gzip.compress(plain))
    except ChartError:
        return
    assert vet_archive(chart.archive).archive == chart.archive


async def test_a_folder_always_packs_to_the_same_chart(tmp_path):
    folder = tmp_path / "web"
    await offline_helm(tmp_path, "create", folder)
    chart = pack_chart(folder)
    os.utime(folder / "values.yaml", (1, 1))
    (folder / "values.yaml").chmod(0o600)
    (folder / "templates/.service.yaml.swp").write_text("{{")

    assert pack_chart(folder) == chart
    assert chart.digest == f"sha256:{hashlib.sha256(chart.archive).hexdigest()}"
    (tmp_path / "web.tgz").write_bytes(chart.archive)
    rendered = await offline_helm(tmp_path, "template", tmp_path / "web.tgz")
    assert "kind: Deployment" in rendered
    with pytest.raises(ChartError, match="not a Helm chart"):
        pack_chart(tmp_path / "missing")
