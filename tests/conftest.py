import gc
import os

from hypothesis import HealthCheck, settings

# The cloud SDKs must never look for a metadata service or pick up a developer's own account.
for name in [name for name in os.environ if name.startswith(("FLEETGRAPH_", "AWS_ENDPOINT_URL"))]:
    del os.environ[name]
os.environ.pop("KUBECONFIG", None)
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    NO_GCE_CHECK="true",
    FLEETGRAPH_EGRESS_ALLOW="127.0.0.0/8",
    # A server that a test gave no simulated cloud reaches a closed port, never the real one.
    AWS_ENDPOINT_URL="http://127.0.0.1:1",
    FLEETGRAPH_GCP_ENDPOINT="http://127.0.0.1:1",
)

# As in the server. Otherwise much of a run is spent walking the SDKs' objects.
gc.set_threshold(50_000)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

pytest_plugins = [
    f"tests.support.{name}"
    for name in (
        "timing",
        "components.mongo",
        "components.control_plane",
        "lab.node_lab",
        "aws.fixtures",
        "gcp.fixtures",
        "components.charts",
        "components.chart_hosts",
        "api.in_process",
        "components.server",
        "simulated_nodes.cloud",
        "chaos",
        "scheduling",
    )
]
