import pytest

from tests.support.api import operations as ops
from tests.support.lab import vpn_lab
from tests.support.seeding import manifest
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.full]

NAME = "behind-vpn"
SERVE = "hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp"


async def test_a_device_resolves_a_service_and_reaches_its_pod_through_kube_proxy(
    lab_cluster, lab_site
):
    site, cluster, labels = lab_site, lab_cluster, {"app": NAME}
    container = {"name": "main", "image": cluster.image, "command": ["sh", "-c", SERVE]}
    service = {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}
    await ops.attach(site.api, "lab", cluster.kubeconfig)

    async with (
        site.host() as laptop,
        vpn_lab.beside(cluster.machine, site.directory / "node") as node,
    ):
        await laptop.join(site.api, "laptop", site.hub)
        gateway = await node.connect_cluster(site.api, "lab", site.url)
        try:
            await cluster.apply(
                manifest("Pod", NAME, {"containers": [container]}, labels=labels),
                manifest("Service", NAME, service),
            )
            name = f"{NAME}.default.svc.lab.local"
            address = await eventually(lambda: laptop.resolve(name, "+short"))

            assert await eventually(lambda: laptop.fetch(address), 120) == f"{NAME}\n"
        finally:
            await vpn_lab.stop_gateway(gateway)
            await cluster.kubectl("delete", "pod,service", NAME, "--now", "--ignore-not-found")
