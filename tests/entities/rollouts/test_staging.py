"""The staging rules alone, with clusters that do as a test says."""

import random
from datetime import timedelta

import pytest

from entities.errors import Conflict
from entities.records.record import SYSTEM
from entities.rollouts import controls
from entities.rollouts.advancing import advance
from entities.rollouts.enrolling import Candidate, enrol
from entities.rollouts.observing import Health, Sighting, observe
from entities.rollouts.policy import RolloutFailureAction, RolloutPolicy, RolloutStage
from entities.rollouts.progress import AT_WORK, RolloutProgress

HEALTHY, BROKEN = Sighting(Health.HEALTHY, in_cluster=1), Sighting(Health.BROKEN, "No.")


def stage(name, **options):
    return RolloutStage(name=name, cluster_selector=f"env={name}", **options)


class Fleet:
    """A cluster's name is its `env` label and a number."""

    def __init__(self, names, *stages, budget=0, on_failure=RolloutFailureAction.STOP):
        self.names, self.offline, self.unwanted, self.having = names.split(), set(), set(), set()
        self.policy = RolloutPolicy(stages or (stage("dev"), stage("prod")), budget, on_failure, 60)
        self.progress, self.moved, self.found = RolloutProgress(), {}, {}
        self.run()

    def run(self, **seen):
        # As if the server had been restarted.
        progress = self.progress = RolloutProgress.model_validate(self.progress.document())
        enrol(progress, self.policy, map(self._candidate, self.names))
        for each in progress.those(*AT_WORK):
            self.having.add(each.cluster_name)
            if each.cluster_name in seen:
                observe(progress, self.policy, each, seen[each.cluster_name])
        advance(progress, self.policy)
        return progress.phase

    def finish(self):
        for _ in range(len(self.names) + 1):
            phase = self.run(**dict.fromkeys(self.names, HEALTHY))
        return phase

    def _candidate(self, name):
        labels = {"env": self.moved.get(name) or name.rstrip("0123456789")}
        more = {"has_it": name in self.having, **self.found.get(name, {})}
        return Candidate(
            name, name, labels, name not in self.offline, name not in self.unwanted, **more
        )

    def those(self, state):
        return " ".join(each.cluster_name for each in self.progress.those(state))

    def age(self, seconds):
        for each in self.progress.clusters:
            each.since -= timedelta(seconds=seconds)
            each.unhealthy_since = each.unhealthy_since and each.since


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 1),
        ({"max_concurrent": 2}, 2),
        ({"max_concurrent_percent": 1}, 1),
        ({"max_concurrent_percent": 50}, 3),
    ],
)
def test_how_many_start_at_once(options, expected):
    fleet = Fleet("dev1 dev2 dev3 dev4 dev5", stage("dev", **options))
    assert len(fleet.those("Deploying").split()) == expected


def test_a_soak_holds_up_the_next_stage_but_not_its_own():
    fleet = Fleet("dev1 dev2 prod1", stage("dev", soak_seconds=100), stage("prod"))
    fleet.finish()
    assert (fleet.those("Soaking"), fleet.those("Pending")) == ("dev1 dev2", "prod1")
    fleet.age(100)
    fleet.run(dev1=HEALTHY)
    assert (fleet.those("Done"), fleet.those("Pending")) == ("dev1", "prod1")
    assert fleet.finish() == "Completed"


def test_a_cluster_fails_only_once_it_has_been_unhealthy_for_long():
    fleet, unhealthy = Fleet("dev1"), Sighting(Health.UNHEALTHY, "Down.")
    assert fleet.run(dev1=unhealthy) == "Progressing"
    fleet.age(60)
    assert fleet.run(dev1=unhealthy) == "Failed"


def test_a_cluster_that_flaps_through_its_soak_fails_and_a_retry_counts_anew():
    fleet = Fleet("dev1 prod1", stage("dev", soak_seconds=100), stage("prod"))
    unhealthy = Sighting(Health.UNHEALTHY, "Down.")
    for _ in range(2):
        for seen in [unhealthy, unhealthy, HEALTHY] * 3:
            assert fleet.run(dev1=seen) == "Progressing"
        assert (fleet.run(dev1=unhealthy), fleet.those("Pending")) == ("Failed", "prod1")
        assert "unhealthy 3 times during its soak. Down." in fleet.progress.message
        controls.retry(fleet.progress, None)
        fleet.run()


def test_a_budget_is_spent_but_never_on_a_stage_in_which_nothing_worked():
    fleet = Fleet("dev1 dev2 prod1", budget=2)
    fleet.run(dev1=BROKEN)
    assert (fleet.finish(), fleet.those("Done")) == ("Failed", "dev2 prod1")
    fleet = Fleet("dev1 prod1", budget=2)
    fleet.run(dev1=BROKEN)
    assert (fleet.finish(), fleet.those("Pending")) == ("Failed", "prod1")
    controls.skip(fleet.progress, "dev1")
    assert fleet.finish() == "Completed"


def test_a_mistyped_stage_does_not_let_the_next_one_go():
    fleet = Fleet("dev1 prod1", stage("dve"), stage("prod"))
    assert (fleet.finish(), fleet.those("Unstaged"), fleet.those("Done")) == ("Waiting", "dev1", "")
    assert Fleet("prod1").finish() == "Completed"


def test_a_cluster_in_two_stages_is_in_the_first():
    fleet = Fleet("dev1 prod1", stage("prod"), RolloutStage(name="rest"))
    assert [(it.cluster_name, it.stage) for it in fleet.progress.clusters] == [
        ("prod1", "prod"),
        ("dev1", "rest"),
    ]


def test_clusters_that_join_together_keep_the_order_and_need_the_approval():
    fleet = Fleet("", stage("dev"), stage("prod", approval=True))
    assert fleet.finish() == "Completed"
    fleet.names = ["prod1", "dev1"]
    fleet.run()
    with pytest.raises(Conflict):
        controls.approve(fleet.progress, 1, "prod", SYSTEM)
    assert (fleet.finish(), fleet.those("Done")) == ("AwaitingApproval", "dev1")


def test_a_late_joiner_that_fails_rolls_no_other_back():
    fleet = Fleet("dev1 prod1", on_failure=RolloutFailureAction.ROLL_BACK)
    fleet.finish()
    fleet.progress.begin_revision()
    fleet.finish()
    fleet.names.append("dev2")
    fleet.run()
    assert (fleet.run(dev2=BROKEN), fleet.those("Done")) == ("Failed", "dev1 prod1")


def test_a_change_in_mid_rollout_starts_again_and_rolls_back_to_what_worked():
    fleet = Fleet("dev1 dev2 prod1")
    fleet.finish()
    fleet.progress.begin_revision()
    fleet.run()
    fleet.run(dev1=HEALTHY)
    fleet.run(dev2=BROKEN)
    fleet.progress.begin_revision()
    fleet.run()
    assert (fleet.those("Deploying"), fleet.those("Pending")) == ("dev1", "dev2 prod1")
    controls.roll_back(fleet.progress, SYSTEM)
    returning = fleet.progress.those("RollingBack")
    assert {it.cluster_name: it.return_to.revision for it in returning} == {"dev1": 2, "dev2": 1}


def test_a_cluster_that_moves_to_a_later_stage_does_not_give_it_its_turn():
    fleet = Fleet("dev1 dev2 prod1")
    fleet.run(dev1=HEALTHY)
    fleet.moved = {"dev1": "prod"}
    fleet.run()
    assert (fleet.those("Deploying"), fleet.those("Pending")) == ("dev2", "prod1")


def test_a_retry_after_a_rollback_starts_from_the_first_stage_despite_a_first_install():
    fleet = Fleet("dev1 prod1")
    fleet.finish()
    fleet.names.append("prod2")
    fleet.progress.begin_revision()
    fleet.finish()
    controls.roll_back(fleet.progress, SYSTEM)
    assert (fleet.finish(), fleet.those("Done")) == ("RolledBack", "prod2")
    controls.retry(fleet.progress, None)
    fleet.run()
    assert (fleet.those("Deploying"), fleet.those("Pending")) == ("dev1", "prod1")


@pytest.mark.parametrize(("seen", "phase"), [(BROKEN, "Failed"), (HEALTHY, "Waiting")])
@pytest.mark.parametrize("how", ["detached", "relabelled"])
def test_a_stage_that_loses_its_failed_or_soaking_cluster_goes_on_only_by_a_retry(seen, phase, how):
    fleet = Fleet("dev1 prod1", stage("dev", soak_seconds=100), stage("prod"))
    fleet.run(dev1=seen)
    if how == "detached":
        fleet.names.remove("dev1")
    else:
        fleet.moved, fleet.found = {"dev1": "prod"}, {"dev1": {"variant": "other"}}
    assert (fleet.finish(), fleet.those("Done")) == (phase, "")
    controls.retry(fleet.progress, None)
    assert fleet.finish() == "Completed"


def test_a_stage_that_has_passed_may_lose_its_clusters():
    fleet = Fleet("dev1 dev2 prod1", stage("dev"), stage("prod", approval=True))
    fleet.finish()
    fleet.unwanted = {"dev1", "dev2"}
    assert fleet.finish() == "AwaitingApproval"


def test_a_selector_that_drops_the_first_stage_does_not_send_a_revision_to_the_second():
    fleet = Fleet("dev1 dev2 prod1")
    fleet.finish()
    fleet.progress.begin_revision()
    fleet.unwanted = {"dev1", "dev2"}
    assert (fleet.finish(), fleet.those("Pending")) == ("Waiting", "prod1")
    assert "no longer selects dev1" in fleet.progress.message
    controls.confirm_removal(fleet.progress, ["dev1", "dev2"])
    fleet.finish()
    assert fleet.those("Done") == "prod1"


def test_a_rollback_keeps_what_a_cluster_got_outside_the_stages_while_it_waited():
    fleet = Fleet("dev1 prod1")
    fleet.finish()
    attempt = fleet.progress.clusters[1].attempt
    fleet.progress.begin_revision()
    fleet.found = {"prod1": {"in_place": 5, "attempt": attempt}}
    fleet.finish()
    assert fleet.progress.clusters[1].return_to.in_cluster == 5


@pytest.mark.parametrize(
    ("names", "unwanted", "state"),
    [
        ("dev1 dev2", "dev1", "Removing"),
        ("dev1", "dev1", "RemovalHeld"),
        ("dev1 dev2 dev3", "dev1 dev2", "RemovalHeld"),
    ],
)
def test_only_a_single_removal_that_leaves_others_is_unasked(names, unwanted, state):
    fleet = Fleet(names)
    fleet.finish()
    fleet.unwanted = set(unwanted.split())
    fleet.run()
    assert fleet.those(state) == unwanted


@pytest.mark.parametrize("seed", range(60))
def test_whatever_happens_no_cluster_starts_out_of_turn(seed):
    chance, budget = random.Random(seed), seed % 2
    stages = stage("dev", max_concurrent=2), stage("prod", approval=True)
    fleet = Fleet("dev1 dev2 dev3 prod1 prod2", *stages, budget=budget)
    for _ in range(80):
        progress, act = fleet.progress, chance.random()
        if act < 0.04:
            progress.begin_revision()
        elif act < 0.15:
            controls.pause(progress, is_paused=act < 0.07)
        elif act < 0.25:
            controls.retry(progress, None)
        elif act < 0.6 and progress.phase == "AwaitingApproval":
            controls.approve(progress, progress.revision, "prod", SYSTEM)
        fleet.offline = set(chance.sample(fleet.names, chance.choice([0, 0, 1])))
        before = {each.cluster_name: each.attempt for each in progress.clusters}
        sightings = chance.choices([HEALTHY, Sighting(Health.BUSY), BROKEN], [10, 5, 1], k=5)
        fleet.run(**dict(zip(fleet.names, sightings, strict=True)))

        progress = fleet.progress
        for each in (it for it in progress.clusters if it.attempt != before[it.cluster_name]):
            assert not progress.is_paused
            assert each.cluster_name not in fleet.offline
            assert len(progress.those("Failed")) <= budget
            deploying = [it.stage for it in progress.those("Deploying")]
            assert deploying.count(each.stage) <= (2 if each.stage == "dev" else 1)
            if each.stage == "prod":
                assert progress.approvals
            if each.stage == "prod" and not (before["prod1"] or before["prod2"]):
                assert {it.state for it in progress.clusters[:3]} <= {"Done", "Failed"}
    controls.pause(fleet.progress, is_paused=False)
    controls.retry(fleet.progress, None)
    fleet.offline = set()
    if fleet.finish() == "AwaitingApproval":
        controls.approve(fleet.progress, fleet.progress.revision, "prod", SYSTEM)
    assert fleet.finish() == "Completed"
