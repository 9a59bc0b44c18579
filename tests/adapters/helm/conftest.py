import json
from itertools import count

import pytest

from adapters.helm import Helm
from adapters.toolchain import HELM, locate
from entities.clusters.kubeconfig import parse_kubeconfig
from tests.adapters.helm.samples import LOOPBACK
from tests.support.lab.processes import run

_numbers = count()


@pytest.fixture
def access(control_plane):
    return parse_kubeconfig(control_plane.kubeconfig, None)


@pytest.fixture
def namespace():
    return f"helm-adapter-{next(_numbers)}"


@pytest.fixture
def helm():
    return Helm(LOOPBACK)


@pytest.fixture
async def release(helm, access, namespace):
    async with helm.release(access, namespace, "demo") as release:
        yield release


@pytest.fixture
def real_helm(control_plane, namespace, tmp_path):
    async def call(*words):
        flags = f"--kubeconfig={control_plane.kubeconfig_path}", f"--namespace={namespace}"
        return await run(await locate(HELM), *flags, *words, env={"HOME": str(tmp_path)})

    return call


@pytest.fixture
def statuses(real_helm):
    async def call():
        history = json.loads(await real_helm("history", "demo", "--output=json"))
        return [revision["status"] for revision in history]

    return call


@pytest.fixture
def kubectl(control_plane, namespace):
    return lambda *words, **options: control_plane.kubectl("-n", namespace, *words, **options)


@pytest.fixture
def colour(kubectl):
    return lambda: kubectl("get", "configmap/settings", "--output=jsonpath={.data.colour}")
