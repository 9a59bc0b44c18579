"""How outcomes become checks, and when a step is tried again."""

from types import SimpleNamespace

import pytest

from adapters.kubernetes import Failure, KubeError
from entities.clouds.cloud import CloudError, CloudFailure
from entities.records.record import SYSTEM, Metadata
from entities.records.status import CheckMeta, CheckState, ReconciledRecord
from services.reconcilers.runtime import steps as module
from services.reconcilers.runtime.steps import (
    Steps,
    StopStep,
    failed,
    outcome_of,
    passed,
    pending,
    running,
)

CHECKS = [CheckMeta(name="build", title="Build it"), CheckMeta(name="start", title="Start it")]


@pytest.fixture
def record():
    return ReconciledRecord(
        account_name="team", display_name="r", created_by=SYSTEM, metadata=Metadata(name="r")
    )


@pytest.fixture
def attempts(record, monkeypatch, timing):
    """The moments, among those given, at which a step that always ends alike is tried."""
    timing(pending_poll=3, step_first_retry=100, step_longest_retry=400, step_recheck=30)
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)

    async def attempts(result, moments, inputs=lambda moment: None, **options):
        steps, tried = Steps(record, CHECKS), []

        async def step():
            tried.append(clock.now)
            if isinstance(result, Exception):
                raise result
            return result

        for clock.now in moments:
            await steps.run("build", step, inputs=inputs(clock.now), **options)
        return tried

    return attempts


async def test_a_step_that_waits_for_a_record_is_tried_on_every_run(attempts, record):
    assert await attempts(StopStep(running("Waiting.")), [0, 0, 1]) == [0, 0, 1]
    check = record.status.checks["build"]
    assert (check.state, check.message, check.error) == (CheckState.RUNNING, "Waiting.", "")


async def test_outside_work_is_polled(attempts):
    assert await attempts(pending("Booting."), [0, 2, 3, 5]) == [0, 3]
    assert await attempts(CloudError(CloudFailure.PENDING, "Booting."), [0, 2, 3, 5]) == [0, 3]


async def test_an_outside_failure_backs_off_for_longer_than_a_blocked_step(attempts, record):
    assert await attempts(failed("Held.", "QUORUM"), [0, 29, 30, 60]) == [0, 30, 60]
    refusal = KubeError(Failure.PERMISSION, "Refused.")
    assert await attempts(refusal, [0, 74, 100, 249, 300]) == [0, 100, 300]
    check = record.status.checks["build"]
    assert (check.error, check.reason) == ("Refused.", "PERMISSION")


async def test_only_a_step_that_may_give_up_does_so(attempts):
    invalid = CloudError(CloudFailure.INVALID, "No such zone.")
    assert await attempts(invalid, [0, 9999]) == [0, 9999]
    assert await attempts(invalid, [0, 9999], may_give_up=True) == [0]


async def test_a_passed_step_rests_until_its_inputs_change(attempts):
    assert await attempts(None, [0, 9, 10], rest=10) == [0, 10]
    assert await attempts(None, [0, 1, 2, 3], inputs=lambda moment: moment > 1, rest=10) == [0, 2]


def test_a_record_is_summed_up_by_its_first_failure_or_else_its_first_unfinished_step(record):
    assert outcome_of(record, "It") == running("It: Queued.")
    steps = Steps(record, CHECKS)
    assert outcome_of(record, "It") == running("It: Build it")
    steps.report("start", failed("No room.", "QUOTA"))
    assert outcome_of(record, "It") == failed("It: No room.", "QUOTA")
    for check in CHECKS:
        steps.report(check.name, passed())
    assert outcome_of(record, "It") == passed()
    assert record.status.is_ready
