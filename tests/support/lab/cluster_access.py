"""An administrator's way into a test cluster, through the real kubectl."""

import json
from base64 import b64encode
from io import StringIO

from ruamel.yaml import YAML

from adapters.toolchain import locate
from tests.support.components.programs import KUBECTL
from tests.support.lab.processes import run

_RBAC = "rbac.authorization.k8s.io"


class ClusterAccess:
    def __init__(self, directory, url, authority):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.url = url
        self.authority = authority
        self.ca_pem = authority.pem
        self.admin = authority.client("admin", "system:masters")
        self.kubeconfig = self._kubeconfig(
            {
                "client-certificate-data": _encoded(self.admin.certificate_pem),
                "client-key-data": _encoded(self.admin.key_pem),
            }
        )
        self.kubeconfig_path = directory / "kubeconfig"
        self.kubeconfig_path.touch(mode=0o600)
        self.kubeconfig_path.write_text(self.kubeconfig)

    async def kubectl(self, *args, stdin=None, check=True):
        return await run(
            await locate(KUBECTL),
            f"--kubeconfig={self.kubeconfig_path}",
            *args,
            stdin=stdin,
            check=check,
            env={"HOME": str(self.directory)},
        )

    async def apply(self, *manifests):
        listing = {"apiVersion": "v1", "kind": "List", "items": manifests}
        await self.kubectl("apply", "--filename=-", stdin=json.dumps(listing))

    async def get_json(self, *args):
        """What `kubectl get ARGS` finds."""
        return json.loads(await self.kubectl("get", *args, "--output=json"))

    async def kubeconfig_for(self, name, rules):
        """A token kubeconfig for the ServiceAccount default/NAME, which may do just `rules`.

        Its ClusterRole and ClusterRoleBinding have the same name.
        """
        account = {"name": name, "namespace": "default"}
        rbac = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": name}}
        await self.apply(
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account},
            {**rbac, "kind": "ClusterRole", "rules": rules},
            {
                **rbac,
                "kind": "ClusterRoleBinding",
                "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name},
                "subjects": [{"kind": "ServiceAccount", **account}],
            },
        )
        token = await self.kubectl("create", "token", name, "--duration=24h")
        return self._kubeconfig({"token": token.strip()})

    def _kubeconfig(self, user):
        cluster = {"server": self.url, "certificate-authority-data": _encoded(self.ca_pem)}
        yaml, text = YAML(), StringIO()
        yaml.width = 1 << 16
        yaml.dump(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "test", "cluster": cluster}],
                "users": [{"name": "test", "user": user}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
                "current-context": "test",
            },
            text,
        )
        return text.getvalue()


def _encoded(pem):
    return b64encode(pem.encode()).decode()
