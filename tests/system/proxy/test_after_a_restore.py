"""What a restore brings back of grants, kubeconfigs, cut-offs and the installation's CA."""

import json

import pytest

from tests.support.api import grants
from tests.support.api.in_process import Api
from tests.support.api.operations import attach
from tests.support.components.kubectl import User
from tests.support.components.oidc import AUDIENCE, bare_issuer
from tests.support.components.server import Server

pytestmark = pytest.mark.slow

VERSION = ("get", "--raw=/version")
CUT_OFF = "mutation ($who: String!) { infra_cutOffSubject(subject: $who) { __typename } }"


@pytest.fixture
def issuer():
    with bare_issuer() as it:
        yield it


async def test_kubectl_waits_for_resume_which_lists_and_revokes_what_came_back(
    tmp_path, control_plane, mongo_url, issuer
):
    rule = {"everyone": True, "accounts": "default", "role": "member"}
    trusted = {"issuers": [{"url": issuer.url, "audiences": [AUDIENCE], "rules": [rule]}]}
    (tmp_path / "issuers.json").write_text(json.dumps(trusted))
    env = {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", "/kubectl_before_a_restore?"),
        "FLEETGRAPH_OIDC_ISSUERS": str(tmp_path / "issuers.json"),
    }
    async with Server(tmp_path / "server", env) as server:

        async def cli(*arguments):
            done = await server.cli(*arguments)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        admin = server.api
        await attach(admin, "prod", control_plane.kubeconfig)
        guest = await grants.guest_with(admin, "on-call", clusterNames=["prod"])
        stayer, leaver, earlier = (
            Api(admin.http, issuer.token(sub=name)) for name in ("stayer", "leaver", "earlier")
        )
        on_call, staying, leaving = [
            await User.of(each, tmp_path, "prod") for each in (guest, stayer, leaver)
        ]
        await admin.call(CUT_OFF, who=f"oidc:{issuer.url}#earlier")
        await cli("backup", tmp_path / "backup")
        await grants.delete_grant(admin, "on-call")
        await admin.call(CUT_OFF, who=f"oidc:{issuer.url}#leaver")
        await server.stop()

        server.env["FLEETGRAPH_MONGO_URL"] = mongo_url.replace("/?", "/kubectl_after_a_restore?")
        await cli("restore", tmp_path / "backup")
        await server.start()
        for user in (on_call, staying, leaving):
            assert "fleetgraph resume" in await user.refusal(*VERSION)
        shown = await cli("resume", "--dry-run")
        rows = [line.split() for line in shown.splitlines() if line]
        (grant,) = [row[-1] for row in rows if row[1:3] == ["grant", "on-call"]]
        assert leaving.issued["id"] in shown
        assert "fleetgraph cut-off" in shown

        await admin.call(CUT_OFF, who=f"oidc:{issuer.url}#leaver")
        await cli("resume", "--revoke", grant, "--yes")
        assert "gitVersion" in await staying.kubectl(*VERSION)
        assert "no grant" in await on_call.refusal(*VERSION)
        assert "revoked" in await leaving.refusal(*VERSION)
        assert "cut off" in (await earlier.refusal("{ infra_me { role } }"))["message"]
        await cli("doctor")
        assert "Traceback" not in server.output
