import pytest
from ruamel.yaml import YAML

from adapters.gcp import GcpCloud, role_definition
from entities.clouds.cloud import Endpoint, Firewall
from entities.clouds.gcp_key import parse_gcp_key
from tests.support.components.charts import LOOPBACK
from tests.support.gcp.clusters import OWNER, REGION, create, destroy, machine, plant

pytestmark = pytest.mark.slow


async def test_the_role_grants_nothing_that_goes_unused(simulated_gcp, site):
    await site.regions()
    await site.instance_types()
    await create(site, Endpoint.ADDRESS)
    await destroy(site)
    network, [instance] = await create(site, Endpoint.LOAD_BALANCER)
    await site.set_firewall(OWNER, network, Firewall(("0.0.0.0/0",), ()))
    await site.console_output(instance)
    plant(simulated_gcp, "global/images/baked", family="own", status="READY", architecture="X86_64")
    image = await site.image("family/own", "amd64")
    await site.launch(OWNER, network, machine("baked", image=await site.image(image, "amd64")))
    node = simulated_gcp.instance(instance.id)
    plant(simulated_gcp, "global/routes/pods", network=node["networkInterfaces"][0]["network"])
    plant(simulated_gcp, f"regions/{REGION}/targetPools/web", instances=[node["selfLink"]])
    await destroy(site)
    key = parse_gcp_key(simulated_gcp.create_key())
    login = await GcpCloud(simulated_gcp.url, LOOPBACK).registry_login(key)
    assert simulated_gcp.may_pull(login.password, key.project_id)
    granted = YAML(typ="safe").load(role_definition())["includedPermissions"]
    assert sorted(simulated_gcp.used_permissions) == sorted(granted)
