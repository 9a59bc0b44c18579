"""What makes a lab machine a prebuilt cloud image, through the hooks that any image may use."""

import json

from tests.support.components.programs import EARLIER_VERSION, ETCD, KUBERNETES_VERSION
from tests.support.lab.images import REPOSITORY

# There is no k3s to be had. This installer records its call and leaves a service that idles.
_K3S_INSTALLER = """
echo "$INSTALL_K3S_VERSION $*" >/var/log/k3s-install.log
for unit in k3s k3s-agent k3s-renew.timer; do
  echo 'exec sleep infinity' >/etc/lab/services/$unit
  chmod +x /etc/lab/services/$unit
done
"""
_PROGRAMS = {
    "k3s": f"echo 'k3s version v{KUBERNETES_VERSION}+k3s1 (lab)'",
    "k3s-install.sh": _K3S_INSTALLER,
    "apt-get": "echo 'The lab has no packages' >&2; exit 1",
    "journalctl": 'tail -n 15 "/var/log/$2.log"',
}
_GPU_PROGRAMS = {"nvidia-smi": "", "nvidia-ctk": 'echo "$*" >/var/log/nvidia-ctk.log'}


def is_kubeadm_control_plane(config):
    settings = config.files.get("/etc/fleetgraph/node.env", "")
    return "ROLE=worker" not in settings and "k3s" not in settings


def version_for(config):
    """The release that the image has. For any other, the machine has to download its programs."""
    is_earlier = f"VERSION=v{EARLIER_VERSION}\n" in config.files.get("/etc/fleetgraph/node.env", "")
    return EARLIER_VERSION if is_earlier else KUBERNETES_VERSION


async def install(machine, config, boot_settings):
    settings = "".join(f"{name}={value}\n" for name, value in boot_settings.items())
    await machine.write("/etc/fleetgraph/boot.env", f"{settings}RETRY_SECONDS=1\n")
    await machine.write("/etc/fleetgraph/kubeadm.d/50-lab.json", json.dumps(_kubeadm_drop_in()))
    has_gpu = "nvidia-smi" in config.files.get("/etc/fleetgraph/boot.sh", "")
    for name, script in (_PROGRAMS | (_GPU_PROGRAMS if has_gpu else {})).items():
        await machine.write(f"/usr/local/bin/{name}", f"#!/bin/sh\n{script}\n", 0o755)


def _kubeadm_drop_in():
    node = {
        "nodeRegistration": {
            "imagePullPolicy": "Never",
            # These judge the host, which the lab has to take as it is.
            "ignorePreflightErrors": ["SystemVerification", "NumCPU"],
        },
        "patches": {"directory": "/etc/lab/kubeadm-patches"},
    }
    # On a busy host, leaders miss the usual deadlines.
    patient = _arguments("leader-elect-lease-duration=40s", "leader-elect-renew-deadline=35s")
    etcd = _arguments("unsafe-no-fsync=true", "heartbeat-interval=250", "election-timeout=2500")
    return {
        "InitConfiguration": {**node, "skipPhases": ["addon/coredns"]},
        "JoinConfiguration": node,
        "ClusterConfiguration": {
            "imageRepository": REPOSITORY,
            "etcd": {"local": {"imageTag": ETCD.version, **etcd}},
            "controllerManager": patient,
            "scheduler": patient,
        },
        # Any other value makes it resize the host's connection table.
        "KubeProxyConfiguration": {"conntrack": {"maxPerCore": 0}, "oomScoreAdj": 0},
    }


def _arguments(*flags):
    pairs = (flag.split("=") for flag in flags)
    return {"extraArgs": [{"name": name, "value": value} for name, value in pairs]}
