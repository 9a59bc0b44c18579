"""A machine's user data."""

import gzip
import shlex
import textwrap
from base64 import b64encode
from ipaddress import IPv4Network

from adapters.bootstrap import k3s, kubeadm
from adapters.bootstrap.node_boot import NodeBoot, NodeRole
from adapters.bootstrap.package_files import HOME, Files, packaged, without_comments
from adapters.bootstrap.receiver import receiver_program
from entities.built_clusters.distribution import Distribution

MAX_USER_DATA_BYTES = 16_384


def user_data(boot: NodeBoot) -> str:
    """A cloud-config in ASCII. Raises ValueError if even its compressed form is too large."""
    distribution = k3s if boot.distribution == Distribution.K3S else kubeadm
    files = {
        f"{HOME}/boot.sh": _script(boot),
        f"{HOME}/network.sh": packaged("network.sh"),
        f"{HOME}/node.env": _settings(boot),
        **distribution.public_files(boot),
        **({f"{HOME}/receive.py": receiver_program()} if boot.restores else {}),
    }
    for compressed in (False, True):
        text = _cloud_config(files, compressed=compressed)
        if len(text) <= MAX_USER_DATA_BYTES:
            return text
    raise ValueError(
        f"a machine's user data would exceed {MAX_USER_DATA_BYTES} bytes; "
        "use fewer taints or registry mirrors"
    )


def _script(boot: NodeBoot) -> str:
    later = [*(["gpu"] if boot.gpu else []), f"{boot.distribution}-install", boot.distribution]
    if boot.distribution == Distribution.K3S:
        later.append("k3s-renew")
    if boot.restores:
        later[:0] = ["restore", f"{boot.distribution}-restore"]
    cloud = without_comments(boot.cloud.fetch_secret_script)
    return "".join(
        [
            packaged("start.sh"),
            packaged("tools.sh"),
            cloud,
            *(packaged(f"{each}.sh") for each in later),
        ]
    )


def _settings(boot: NodeBoot) -> str:
    settings = {
        "VERSION": boot.release,
        "ROLE": boot.role,
        "REMOTE": "yes" if boot.remote and boot.role == NodeRole.WORKER else "",
        **({"NODE_NAME": boot.node_name} if boot.restores else {}),
        "REGION": boot.region,
        "ENDPOINT": boot.endpoint,
        "POD_CIDR": boot.pod_cidr,
        "SERVICE_CIDR": boot.service_cidr,
        "API_SERVICE": str(IPv4Network(boot.service_cidr)[1]),
        **boot.cloud.boot_settings(boot.cluster_id, boot.node_name, boot.region),
    }
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items())


def _cloud_config(files: Files, *, compressed: bool) -> str:
    lines = ["#cloud-config\n", "write_files:\n"]
    for path, text in files.items():
        lines.append(f'- path: "{path}"\n')
        if compressed:
            packed = b64encode(gzip.compress(text.encode(), mtime=0)).decode()
            lines.append(f"  encoding: gz+b64\n  content: {packed}\n")
        else:
            lines.append(f"  content: |\n{textwrap.indent(text, '   ')}")
    return "".join([*lines, f"runcmd:\n- [bash, {HOME}/boot.sh]\n"])
