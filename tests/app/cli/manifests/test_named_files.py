"""The files that a manifest names are read by the command, and never by the server."""

import json

import pytest

from tests.support.api.manifests import apply, attached, manifest, release
from tests.support.api.releases import GET

MANIFEST = """\
kind: HelmRelease
metadata: {name: web}
clusterName: prod
spec:
  chartRepoURL: builtin://charts
  chartName: redis
"""


@pytest.fixture(autouse=True)
async def repository(api, tmp_path):
    await apply(api, attached())
    for folder in (".git", "apps"):
        (tmp_path / "repo" / folder).mkdir(parents=True)
    return tmp_path / "repo"


async def stored(api, name="web"):
    return (await api.one(GET, cluster="prod", name=name))["spec"]["valuesYaml"]


async def test_any_text_arrives_as_it_was_written(api, cli, repository):
    text = '# é 😀 [:80, fd00::] &a.b \\ud83d\na: "\\n ${x}" # \\\\\n'
    (repository / "é.yaml").write_text(text)
    (repository / "wide.yaml").write_text("b: 1", encoding="utf-16")
    shared = "x-files: [&first '../é.yaml']\n"
    files = "  valuesFiles:\n    - *first\n    - ../wide.yaml # last\n"
    (repository / "apps/web.yaml").write_text(shared + MANIFEST + files, newline="\r\n")
    as_json = release("other", valuesFiles=["../wide.yaml", "../é.yaml"])
    (repository / "apps/other.json").write_text(json.dumps(as_json, ensure_ascii=False))

    ended = await cli("apply", "-R", "-f", repository)

    assert ended.code == 0, ended.err
    assert await stored(api) == f"{text}---\nb: 1\n"
    assert await stored(api, "other") == f"b: 1\n---\n{text}"
    assert (await cli("diff", "-R", "-f", repository)).code == 0
    (repository / "wide.yaml").unlink()
    assert (await cli("delete", "-R", "-f", repository)).code == 0


async def test_lines_after_a_named_file_keep_their_numbers(cli, repository):
    (repository / "v.yaml").write_text("a: 1\nb: 2\n")
    (repository / "web.yaml").write_text(f"{MANIFEST}  valuesFiles: [v.yaml]\n  wiat: true\n")

    assert "web.yaml:8: spec.wiat" in (await cli("apply", "-f", repository / "web.yaml")).err


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("absent.yaml", "No such file"),
        ("../outside.yaml", "lies outside the manifest's Git repository"),
        ("link.yaml", "lies outside"),
        (".git/config", "Git's own files"),
        ("apps", "is not a file"),
        ("list.yaml", "list.yaml must be a mapping"),
        ("https://example.invalid/v.yaml", "not a URL"),
        ('""', "must be a path"),
    ],
)
async def test_a_file_that_cannot_be_used_is_named_with_its_line(cli, repository, path, cause):
    for each in ("../outside.yaml", ".git/config"):
        (repository / each).write_text("token: private\n")
    (repository / "link.yaml").symlink_to("../outside.yaml")
    (repository / "list.yaml").write_text("- 1\n")
    (repository / "web.yaml").write_text(f"{MANIFEST}  valuesFiles:\n    - {path}\n")

    ended = await cli("diff", "-f", repository / "web.yaml")

    assert ended.code == 1
    assert "web.yaml:8: spec.valuesFiles: " in ended.err
    assert cause in ended.err


async def test_the_server_reads_no_path(api, repository):
    (file := repository / "v.yaml").write_text("a: 1\n")

    result = await apply(api, release(valuesFiles=[str(file)]), dryRun=True)

    assert "is a path" in result["violations"][0]["message"]


async def test_a_set_takes_back_the_files_sources_and_dependencies_that_it_drops(
    api, cli, repository
):
    (repository / "v.yaml").write_text("a: 1\n")
    more = "  valuesFiles: [v.yaml]\n  dependsOn: [db]\n  valuesFrom: [{kind: Secret, name: db}]\n"
    for text in (MANIFEST + more, MANIFEST):
        (repository / "web.yaml").write_text(text)
        assert (await cli("apply", "--set", "apps", "-f", repository / "web.yaml")).code == 0

    spec = json.loads((await cli("get", "release/web", "-c", "prod", "-o", "json")).out)["spec"]
    assert (spec["dependsOn"], spec["valuesFrom"], await stored(api)) == ([], [], None)


@pytest.mark.parametrize("folder", [".", "apps"])
async def test_a_chart_around_the_manifests_hides_none_of_them(cli, repository, folder):
    (repository / "templates").mkdir()
    (repository / "templates/pool.yaml").write_text("kind: NodePool\n")
    (repository / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    (repository / ".helmignore").write_text(".git/\n")
    local = manifest("HelmRelease", "web", clusterName="prod", spec={"localChart": ".."})
    for name, each in (("web", local), ("other", release("other"))):
        (repository / f"apps/{name}.json").write_text(json.dumps(each))

    ended = await cli("apply", "-R", "-f", repository / folder)

    assert (ended.code, ended.out.count(" created")) == (0, 2), ended.err
