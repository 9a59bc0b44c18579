"""What a lab cluster needs in order to host control planes: DNS and volumes."""

import json
from contextlib import asynccontextmanager

from adapters.bootstrap import WorkerAddons
from adapters.toolchain import Program, locate
from adapters.versions import read_versions
from tests.support.components.programs import KUBERNETES_VERSION
from tests.support.lab.images import REPOSITORY, Image, shared_libraries
from tests.support.lab.volumes import providing_volumes

COREDNS = Program(executable="coredns", package="coredns", version="1.8.4")
DNS_IMAGE = (
    f"{REPOSITORY}/coredns/coredns:{read_versions().components_of(KUBERNETES_VERSION).coredns}"
)
"""The name that a mirror gives the product's image. The program in it is older."""


async def allow_dns(lab, machine):
    files = {"/coredns": await locate(COREDNS), **await shared_libraries("/bin/true")}
    await lab.load(machine, Image(DNS_IMAGE, files))
    # CoreDNS exits if its upstream is itself. Nothing answers on the router.
    await machine.write("/etc/resolv.conf", f"nameserver {await lab.network.gateway()}\n")


@asynccontextmanager
async def hosting(cluster):
    """Yields a kubeconfig for a server inside the lab."""
    await allow_dns(cluster.lab, cluster.machine)
    url = f"https://{cluster.machine.address}:6443"
    addons = WorkerAddons(
        release=f"v{KUBERNETES_VERSION}",
        endpoint=url,
        server_ca=cluster.ca_pem,
        pod_cidr=cluster.lab.network.pod_cidr,
        service_cidr="10.96.0.0/12",
        dns_domain="cluster.local",
        proxy_image="",
        dns_image=DNS_IMAGE,
    )
    await cluster.apply(*addons.dns())
    try:
        async with providing_volumes(cluster):
            yield cluster.kubeconfig.replace(cluster.url, url)
    finally:
        listing = {"apiVersion": "v1", "kind": "List", "items": addons.dns()}
        await cluster.kubectl("delete", "--filename=-", "--wait=false", stdin=json.dumps(listing))
