import json

import pytest
from ruamel.yaml import YAML

from adapters.catalogue import Catalogue
from adapters.toolchain import HELM, locate
from entities.charts.chart import ChartError
from entities.templates.values import install_values
from tests.support.lab.processes import run
from tests.support.waiting import free_port

TEMPLATES = {item.name: item for each in Catalogue().categories for item in each.items}


@pytest.fixture
def helm(tmp_path):
    async def call(*verb, chart, values):
        (archive := tmp_path / "chart.tgz").write_bytes(Catalogue().builtin_chart(chart).archive)
        (file := tmp_path / "values.json").write_text(json.dumps(values))
        program = await locate(HELM)
        return await run(program, *verb, archive, f"--values={file}", env={"HOME": str(tmp_path)})

    return call


def by_kind(manifests):
    return {each["kind"]: each for each in YAML(typ="safe").load_all(manifests)}


def test_an_unknown_chart_is_refused_with_the_nearest_name():
    with pytest.raises(ChartError, match="did you mean postgresql"):
        Catalogue().builtin_chart("postgres")
    with pytest.raises(ChartError):
        Catalogue().builtin_chart("../chart_templates")


@pytest.mark.parametrize("name", TEMPLATES)
async def test_a_chart_passes_lint_and_keeps_its_passwords_in_the_secret(helm, name):
    values = install_values(TEMPLATES[name], {}, {})
    for given in ({}, values):
        assert "0 chart(s) failed" in await helm("lint", "--strict", chart=name, values=given)
    manifests = await helm("template", "db", chart=name, values=values)
    assert values["auth"]["password"] not in manifests
    assert by_kind(manifests).keys() == {
        "Secret",
        "Service",
        "StatefulSet",
        "PersistentVolumeClaim",
    }


async def test_text_in_values_stays_text_in_the_manifests(helm):
    text = 'a"\nkind: {{ .Release.Name }} # $(HOME)'
    values = {"storage": {"className": text}, "evictionPolicy": text, "nodeSelector": {"a": text}}
    objects = by_kind(await helm("template", "null", chart="redis", values=values))
    pod = objects["StatefulSet"]["spec"]["template"]["spec"]
    assert objects["Service"]["metadata"]["name"] == "null"
    assert objects["PersistentVolumeClaim"]["spec"]["storageClassName"] == text
    assert pod["containers"][0]["args"][-1] == pod["nodeSelector"]["a"] == text


@pytest.mark.parametrize(
    ("limit", "data"), [("256Mi", "192mb"), ("1.5Gi", "1152mb"), (None, "0mb")]
)
async def test_redis_fills_three_quarters_of_its_memory(helm, limit, data):
    values = {"resources": {"limits": {"memory": limit}}}
    objects = by_kind(await helm("template", "db", chart="redis", values=values))
    args = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"][0]["args"]
    assert args[args.index("--maxmemory") + 1] == data


@pytest.mark.parametrize(
    ("release", "auth", "told"),
    [("1db", {}, "must start with a letter"), ("db", {"username": "o'neil"}, "auth.username may")],
)
async def test_a_chart_used_without_its_template_refuses_what_would_break(
    helm, release, auth, told
):
    with pytest.raises(Exception, match=told):
        await helm("template", release, chart="mysql", values={"auth": auth})


async def test_mongodb_starts_on_new_kernels(helm, mongod_path, tmp_path):
    objects = by_kind(await helm("template", "db", chart="mongodb", values={}))
    (container,) = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    of_image = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
    env = of_image | {each["name"]: each["value"] for each in container["env"] if "value" in each}

    # It checks the kernel before it looks for its data.
    nowhere = (f"--dbpath={tmp_path}/none", f"--port={free_port()}", "--nounixsocket")
    log = await run(mongod_path, *nowhere, env=env, check=False)

    assert "NonExistentPath" in log
    assert env["GLIBC_TUNABLES"] == "glibc.pthread.rseq=1"
