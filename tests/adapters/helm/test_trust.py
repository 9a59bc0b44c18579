"""Helm in a namespace whose Secrets somebody with fewer rights can write."""

import pytest

from adapters.helm import HelmError, Trust
from adapters.helm.runner import Runner
from tests.support.api.releases import app_chart
from tests.support.components.charts import fetched

pytestmark = pytest.mark.slow

OPTIONS = {"wait": True, "timeout": 60}
FIRST, SECOND = (f"sh.helm.release.v1.demo.v{revision}" for revision in (1, 2))


async def is_shared():
    return True


async def test_helm_is_stopped_if_a_record_changes_after_its_check(
    helm, access, namespace, kubectl, statuses, monkeypatch
):
    chart, run, edits = await fetched(app_chart("demo", "1.0.0")), Runner.run, []

    async def after_an_edit(runner, *arguments):
        while edits:
            await kubectl(*edits.pop())
        return await run(runner, *arguments)

    monkeypatch.setattr(Runner, "run", after_an_edit)
    async with helm.release(access, namespace, "demo", trust=Trust([], is_shared)) as release:

        async def deploy(values=b"{}"):
            return await release.deploy(
                chart, values, labels={}, rollback_on_failure=False, **OPTIONS
            )

        await deploy()
        await deploy(b"greeting: second")
        first, second = [
            await kubectl("get", "secret", it, "-o=jsonpath={.data}") for it in (FIRST, SECOND)
        ]
        swap, undo = (
            ("patch", "secret", SECOND, "-p", f'{{"data": {it}}}') for it in (first, second)
        )
        hide, show = (("label", "secret", SECOND, it) for it in ("owner-", "owner=helm"))

        for action, edit, reverse in (
            (deploy, swap, undo),
            (lambda: release.rollback(1, **OPTIONS), swap, undo),
            (lambda: release.uninstall(**OPTIONS), hide, show),
        ):
            edits.append(edit)
            with pytest.raises(HelmError, match="were changed while it ran"):
                await action()
            await kubectl(*reverse)
            assert await statuses() == ["superseded", "deployed"]

        await release.rollback(1, **OPTIONS)
        assert [await release.guard.trusts(each) for each in await release.history()] == [True] * 3
        await release.uninstall(**OPTIONS)
        assert await release.history() == []
