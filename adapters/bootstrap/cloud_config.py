"""A machine's user data."""

import gzip
import shlex
import textwrap
from base64 import b64encode
from ipaddress import IPv4Network

from adapters.bootstrap import k3s, kubeadm
from adapters.bootstrap.node_boot import NodeBoot, NodeRole
from adapters.bootstrap.package_files import HOME, Files, packaged
from entities.built_clusters.distribution import Distribution
from entities.clouds.cloud import GCP_SECRET_KEY, aws_secret_name

MAX_USER_DATA_BYTES = 16_384


def user_data(boot: NodeBoot) -> str:
    """A cloud-config in ASCII. Raises ValueError if even its compressed form is too large."""
    distribution = k3s if boot.distribution == Distribution.K3S else kubeadm
    files = {
        f"{HOME}/boot.sh": _script(boot),
        f"{HOME}/network.sh": packaged("network.sh"),
        f"{HOME}/node.env": _settings(boot),
        **distribution.public_files(boot),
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
    parts = ["start", "tools", boot.provider, *(["gpu"] if boot.gpu else [])]
    parts += [f"{boot.distribution}-install", boot.distribution]
    return "".join(packaged(f"{part}.sh") for part in parts)


def _settings(boot: NodeBoot) -> str:
    on_aws = boot.provider == "aws"
    settings = {
        "VERSION": boot.release,
        "ROLE": boot.role,
        "REMOTE": "yes" if boot.remote and boot.role == NodeRole.WORKER else "",
        "REGION": boot.region,
        "ENDPOINT": boot.endpoint,
        "POD_CIDR": boot.pod_cidr,
        "SERVICE_CIDR": boot.service_cidr,
        "API_SERVICE": str(IPv4Network(boot.service_cidr)[1]),
        "SECRET_NAME": (
            aws_secret_name(boot.cluster_id, boot.node_name) if on_aws else GCP_SECRET_KEY
        ),
        "METADATA_URL": "http://169.254.169.254",
    }
    if on_aws:
        domain = "amazonaws.com.cn" if boot.region.startswith("cn-") else "amazonaws.com"
        settings["SSM_URL"] = f"https://ssm.{boot.region}.{domain}"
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
