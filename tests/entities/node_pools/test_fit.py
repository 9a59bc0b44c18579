import pytest

from entities.kubernetes.scheduling import Taint
from entities.node_pools.fit import GPU, Needs, Room
from tests.support.api.node_pools import pod_spec, pool_record, size


def fits(spec, **pool):
    record = pool_record(**pool)
    return Room.on_new_node(record, record.sizes[0]).fits(Needs.of(spec))


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (pod_spec("2", "3Gi"), True),
        (pod_spec("2001m"), False),
        (pod_spec("1", "4Gi"), False),
        (pod_spec("1", "1e30"), False),
        (pod_spec(more={"ephemeral-storage": "30Gi"}), True),
        (pod_spec(more={"ephemeral-storage": "50Gi"}), False),
        (pod_spec(more={GPU: "1"}), False),
        (pod_spec(more={GPU: "0"}), True),
        (pod_spec(more={"example.com/dongle": "1"}), False),
    ],
)
def test_a_node_offers_less_than_its_size_says(spec, expected):
    assert fits(spec) is expected


def test_gpus_are_counted():
    assert fits(pod_spec(more={GPU: "1"}), sizes=[size(gpus=1)])
    assert not fits(pod_spec(more={GPU: "2"}), sizes=[size(gpus=1)])


def container(cpu, **more):
    return {"resources": {"requests": {"cpu": cpu}}} | more


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        ({"containers": [container("1"), container("250m"), {}]}, 1250),
        ({"containers": [{"resources": {"limits": {"cpu": "3"}}}]}, 3000),
        (pod_spec("1", initContainers=[container("3"), container("2")]), 3000),
        (pod_spec("1", initContainers=[container("1", restartPolicy="Always")]), 2000),
        (pod_spec(initContainers=[container("1", restartPolicy="Always"), container("3")]), 4000),
        (pod_spec(initContainers=[container("3"), container("1", restartPolicy="Always")]), 3000),
        (pod_spec("1", overhead={"cpu": "100m"}), 1100),
        (pod_spec("1", resources={"requests": {"cpu": "2"}}), 2000),
    ],
)
def test_requests_add_up_as_in_the_scheduler(spec, millicores):
    assert Needs.of(spec).requests["cpu"] == millicores


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({"tier": "web", "fleetgraph.io/pool": "pool", "kubernetes.io/arch": "amd64"}, True),
        ({"topology.kubernetes.io/zone": "eu-west-1a", "kubernetes.io/os": "linux"}, True),
        ({"tier": "db"}, False),
        ({"kubernetes.io/hostname": "another"}, False),
    ],
)
def test_a_selector_sees_the_labels_that_the_node_will_have(selector, expected):
    assert fits(pod_spec(nodeSelector=selector), node_labels={"tier": "web"}) is expected


def term(*tests, kind="matchExpressions"):
    return {kind: [{"key": k, "operator": o, "values": list(v)} for k, o, *v in tests]}


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([term(("rank", "In", "4", "5"), ("disk", "NotIn", "ssd"))], True),
        ([term(("rank", "In", "5"), ("disk", "Exists"))], False),
        ([term(("disk", "Exists")), term(("disk", "DoesNotExist"))], True),
        ([term(("rank", "Gt", "4"), ("rank", "Lt", "6"))], True),
        ([term(("rank", "Gt", "5"))], False),
        ([term(("kubernetes.io/os", "Lt", "5"))], False),
        ([term(("metadata.name", "In", "another"), kind="matchFields")], False),
        ([{}], False),
    ],
)
def test_required_affinity_needs_all_tests_of_one_term(terms, expected):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    spec = pod_spec(affinity={"nodeAffinity": required})
    assert fits(spec, node_labels={"rank": "5"}) is expected


@pytest.mark.parametrize(
    ("effect", "tolerations", "expected"),
    [
        ("NoSchedule", [], False),
        ("NoExecute", [], False),
        ("PreferNoSchedule", [], True),
        ("NoSchedule", [{"key": "team", "value": "ml"}], True),
        ("NoSchedule", [{"key": "team", "value": "web"}], False),
        ("NoSchedule", [{"key": "team", "operator": "Exists", "effect": "NoExecute"}], False),
        ("NoSchedule", [{"key": "other", "operator": "Exists"}], False),
        ("NoExecute", [{"operator": "Exists"}], True),
    ],
)
def test_taints_must_be_tolerated(effect, tolerations, expected):
    taints = [Taint(key="team", value="ml", effect=effect)]
    assert fits(pod_spec(tolerations=tolerations), node_taints=taints) is expected
