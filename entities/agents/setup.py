"""The commands that install an agent. No text of a caller's is part of them."""

import json
from shlex import quote

from entities.agents.agent import BYOKSetupInstruction
from entities.agents.bundle import (
    MANIFEST_PATH,
    NAME,
    NAMESPACE,
    PROGRAM_PATH,
    AgentBundle,
    as_list,
    token_objects,
)

# The manager that upgrades use too, so that a field which a later agent drops is removed.
_APPLY = "kubectl apply --server-side --force-conflicts --field-manager=fleetgraph"


def setup_commands(bundle: AgentBundle, token: str) -> list[BYOKSetupInstruction]:
    # On standard input, the token is in no process's arguments.
    secret = json.dumps(as_list(*token_objects(token)), separators=(",", ":"))
    steps = {
        "Store the cluster's token": f"{_APPLY} --filename=- <<'END'\n{secret}\nEND",
        "Download the agent, check it and install it": _installation(bundle),
        "Wait until the agent has connected": (
            f"kubectl --namespace={NAMESPACE} rollout status deployment/{NAME} --timeout=5m"
        ),
    }
    return [BYOKSetupInstruction(title=title, command=text) for title, text in steps.items()]


def setup_values(bundle: AgentBundle, token: str) -> list[BYOKSetupInstruction]:
    values = bundle.settings(bundle.version) | {
        "clusterToken": token,
        "image": bundle.image,
        "programURL": bundle.url + PROGRAM_PATH,
        "programSHA256": bundle.program_checksum,
        "manifestURL": bundle.url + MANIFEST_PATH,
        "manifestSHA256": bundle.manifest_checksum,
    }
    return [BYOKSetupInstruction(title="Helm values", command=json.dumps(values))]


def _installation(bundle: AgentBundle) -> str:
    """A subshell, so that a failure stops these lines and not the user's shell."""
    download = "curl --fail --silent --show-error --globoff --proto '=https'"
    lines = ["set -e", "work=$(mktemp -d)", "trap 'rm -r \"$work\"' EXIT"]
    if bundle.authority:
        lines.append(f'printf %s {quote(bundle.authority)} >"$work/ca.pem"')
        download += ' --cacert "$work/ca.pem"'
    lines += [
        f'{download} --output "$work/agent.json" {quote(bundle.url + MANIFEST_PATH)}',
        f'echo "{bundle.manifest_checksum}  $work/agent.json" >"$work/sum"',
        # macOS has only the second.
        'if command -v sha256sum >/dev/null; then sha256sum -c "$work/sum"; '
        'else shasum -a 256 -c "$work/sum"; fi',
        f'{_APPLY} --filename="$work/agent.json"',
    ]
    return "\n".join(["(", *(f"  {line}" for line in lines), ")"])
