"""Getting a cluster's admin kubeconfig, or the reason why there is none."""

import base64
from pathlib import Path

from adapters.system.private_files import write_private
from app.cli.client.api import ApiClient, Json
from app.cli.client.terminal import emit, note
from entities.errors import ApiError, StartupError

_ISSUE = """query ($name: String!) {
  infra_me { role isOperator }
  infra_getCluster(name: $name) {
    spec { cloudProvider hosted { hostCluster } }
    adminKubeconfig { value }
  }
}"""


def deliver(api: ApiClient, name: str, file: Path | None, force: bool) -> None:
    if file and file.exists() and not file.is_file():
        raise StartupError(f"{file} is not a regular file. Name one, or leave -o out.")
    if file and file.exists() and file.stat().st_size and not force:
        raise StartupError(f"{file} exists, and would be replaced, not merged. Add --force.")
    answer = api.call(_ISSUE, name=name)
    cluster = answer["infra_getCluster"]
    if not cluster["adminKubeconfig"]:
        reason = _why_not(name, cluster["spec"], answer["infra_me"])
        raise ApiError(f"There is no kubeconfig for {name}: {reason}")
    content = base64.b64decode(cluster["adminKubeconfig"]["value"])
    if file is None:
        emit(content.decode())
        return
    try:
        write_private(file.resolve(), content)
    except OSError as error:
        raise StartupError(f"Cannot write {file}: {error.strerror}.") from None
    note(f"Wrote {file}.")


def _why_not(name: str, spec: Json, me: Json) -> str:
    if spec["cloudProvider"] == "byok":
        return "it is attached, and fleetgraph never hands out its credentials. Use your own."
    if me["role"] == "viewer":
        return "viewers get none. Use a member's token."
    if spec["cloudProvider"] == "hosted" and not (
        spec["hosted"]["hostCluster"] or me["isOperator"]
    ):
        return "it runs on the server's machine, so only operators get one."
    return f"it is not up. Run `fleetgraph wait cluster/{name}` first."
