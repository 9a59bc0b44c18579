"""Helm's own validation is left out only where it checks nothing."""

import pytest

from adapters.helm import Rendering
from adapters.helm.validation import is_left_to_cluster
from tests.adapters.helm.samples import chart, deploy, failure_of

pytestmark = pytest.mark.slow

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"
FOREIGN = "apiVersion: metrics.k8s.io/v1beta1\nkind: PodMetrics\nmetadata: {name: one}\n"


class AtVersion(str):
    async def get(self, _):
        return {"gitVersion": str(self)}


@pytest.mark.parametrize(
    ("version", "rendered", "expected"),
    [
        ("v1.27.0+k3s1", Rendering(MAP), True),
        ("v1.26.9", Rendering(MAP), False),
        ("", Rendering(MAP), False),
        ("v1.34.3", Rendering(f"{MAP}---\n{FOREIGN}"), False),
        ("v1.34.3", Rendering(MAP, hooks=FOREIGN), False),
    ],
)
async def test_an_old_cluster_or_a_foreign_group_keeps_it(version, rendered, expected):
    assert await is_left_to_cluster(AtVersion(version), rendered) is expected


async def test_an_unknown_field_is_refused_alike_with_and_without_it(release):
    await deploy(release, chart(MAP))
    mistyped = chart(f"{MAP}dta: {{a: b}}")
    rendered = await release.rendering(mistyped, b"", take_ownership=False, validates=False)

    errors = [
        str(await failure_of(deploy(release, mistyped, rendered=it))) for it in (None, rendered)
    ]

    assert "dta: field not declared" in errors[0]
    assert errors[0] == errors[1]
