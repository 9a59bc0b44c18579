"""The installed command against a real cloud account. See docs/reference/verification.md."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.api.operations import CREATE_SECRET, secret_input
from tests.support.components.server import Server
from tests.system.live.scenario import STEP_SECONDS, run_a_pod_and_leave_nothing

pytestmark = [pytest.mark.slow, pytest.mark.timeout(4 * STEP_SECONDS)]

# These keep every other test's server away from the clouds.
_FENCES = ("AWS_ENDPOINT_URL", "FLEETGRAPH_GCP_ENDPOINT", "FLEETGRAPH_EGRESS_ALLOW")


class Unprintable(str):
    """pytest prints the arguments of each function in a traceback."""

    def __repr__(self):
        return "<secret>"


def setting(name):
    return os.environ.get(name) or pytest.fail(f"Set {name}.", pytrace=False)


def credentials(provider):
    if provider == "gcp":
        return {"serviceAccountJSON": Unprintable(Path(setting("LIVE_GCP_KEY_FILE")).read_text())}
    if provider != "aws":
        pytest.fail("LIVE_PROVIDER must be aws or gcp.", pytrace=False)
    keys = {
        "accessKey": Unprintable(setting("LIVE_AWS_ACCESS_KEY")),
        "secretKey": Unprintable(setting("LIVE_AWS_SECRET_KEY")),
    }
    return {"authMechanism": "secret_keys", "authSecretKeys": keys}


async def test_a_default_cluster_runs_a_pod_and_leaves_nothing(monkeypatch):
    provider, region = setting("LIVE_PROVIDER"), setting("LIVE_REGION")
    secret = secret_input(provider, provider, **{provider: credentials(provider)})
    for name in _FENCES:
        monkeypatch.delenv(name)
    # Not pytest's folder: after a failure, this database is what can still delete the cluster.
    directory = Path(tempfile.mkdtemp(prefix="fleetgraph-live-"))
    server = Server(directory)
    try:
        async with server:
            api = await server.api.new_account()
            await api.call(CREATE_SECRET, secret=secret)
            await run_a_pod_and_leave_nothing(api, provider, region, interval=5)
    except BaseException as error:
        error.add_note(f"To finish the deletion: fleetgraph serve --data-dir {server.data_dir}")
        raise
    shutil.rmtree(directory)
