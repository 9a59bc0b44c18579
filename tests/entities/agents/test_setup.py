"""The setup commands in real shells, where `curl` and `kubectl` only note how they were called."""

import json
import shutil

import pytest

from entities.agents.bundle import MANIFEST_PATH, AgentBundle, setup_commands
from tests.support.lab.processes import SYSTEM_PATH, CommandFailed, run
from tests.support.requirements import require

AWKWARD = "a b';touch oops;'$(touch oops)`touch oops`\"\\\nEND\ntouch oops\n"
PLAIN = AgentBundle("https://fleet.test", "a CA\n", "python", b"a program")
STAND_INS = r"""
curl() {
  printf '%s\0' "$@" >curl
  while [ "$1" != --output ]; do [ "$1" != --cacert ] || cp "$2" ca; shift; done
  cp served "$2"
}
kubectl() { printf '%s\0' "$@" >>kubectl; case "$*" in *=-) cat >stdin;; esac; }
"""


async def paste(directory, shell, bundle, token, served=None):
    directory.mkdir()
    (directory / "served").write_bytes(served or bundle.manifest)
    commands = [step.command for step in setup_commands(bundle, token)]
    script = "\n".join([f"cd '{directory}'", STAND_INS, *commands[:2]])
    await run(shell, stdin=script, env={"TMPDIR": str(directory)})
    return {path.name: path.read_text() for path in directory.iterdir()}


@pytest.mark.parametrize("shell", ["sh", "bash"])
async def test_no_text_can_add_a_word_to_a_command(tmp_path, shell):
    bundle = AgentBundle(f"https://fleet.test/{AWKWARD}", AWKWARD, AWKWARD, b"a program")

    plain = await paste(tmp_path / "plain", shell, PLAIN, "a-token")
    awkward = await paste(tmp_path / "awkward", shell, bundle, AWKWARD)

    assert awkward.keys() == plain.keys() == {"served", "curl", "ca", "kubectl", "stdin"}
    for program in ("curl", "kubectl"):
        assert awkward[program].count("\0") == plain[program].count("\0")
    assert awkward["curl"].split("\0")[-2] == bundle.url + MANIFEST_PATH
    assert awkward["ca"] == AWKWARD
    assert json.loads(awkward["stdin"])["items"][1]["kind"] == "Secret"


async def test_a_download_that_fails_its_checksum_is_not_applied(tmp_path):
    with pytest.raises(CommandFailed, match="FAILED"):
        await paste(tmp_path / "run", "sh", PLAIN, "a-token", served=PLAIN.manifest + b" ")

    assert "agent.json" not in (tmp_path / "run" / "kubectl").read_text()


@pytest.mark.parametrize("authority", [None, "a CA\n"])
async def test_shellcheck_has_nothing_to_say(authority):
    require(shutil.which("shellcheck", path=SYSTEM_PATH), "Install shellcheck")
    bundle = AgentBundle("https://[fd00::1]:8443/fleet", authority, "python", b"a program")
    script = "\n".join(step.command for step in setup_commands(bundle, "a-token"))

    assert await run("shellcheck", "--shell=sh", "-", stdin=script) == ""


@pytest.mark.parametrize(
    "change", [{"url": "https://b.test"}, {"authority": None}, {"image": "b"}, {"program": b"b"}]
)
def test_whatever_an_upgrade_would_change_changes_the_version(change):
    same = {name: getattr(PLAIN, name) for name in ("url", "authority", "image", "program")}
    assert AgentBundle(**same).version == PLAIN.version != AgentBundle(**same | change).version
