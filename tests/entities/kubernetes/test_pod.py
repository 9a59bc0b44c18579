from entities.kubernetes.pod import PodSpec, PodStatus
from entities.kubernetes.tolerant import read_tolerantly

CONTAINER = {
    "name": "web",
    "image": "shop:2",
    "ports": [{"containerPort": 8080, "protocol": "TCP", "hostIP": "10.0.0.4", "hostPort": 80}],
    "resources": {"requests": {"cpu": "100m"}, "limits": {"memory": "1Gi"}},
}


def container_status(restarts, **more):
    return {"name": "web", "ready": True, "restartCount": restarts, **more}


def test_a_pod_spec_keeps_what_runs_where_and_nothing_that_can_hold_a_secret():
    private = CONTAINER | {
        "env": [{"name": "PASSWORD", "value": "hunter2"}],
        "command": ["login", "hunter2"],
        "args": ["--password=hunter2"],
        "livenessProbe": {"exec": {"command": ["check", "hunter2"]}},
    }
    data = {"name": "data", "persistentVolumeClaim": {"claimName": "db"}}
    placement = {
        "nodeName": "n1",
        "serviceAccountName": "shop",
        "restartPolicy": "OnFailure",
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}],
    }
    raw = placement | {
        "containers": [private],
        "initContainers": [private],
        "ephemeralContainers": [private],
        "volumes": [data, {"name": "share", "flexVolume": {"options": {"password": "hunter2"}}}],
    }
    assert read_tolerantly(PodSpec, raw).document() == placement | {
        "containers": [CONTAINER],
        "initContainers": [CONTAINER],
        "ephemeralContainers": [CONTAINER],
        "volumes": [data, {"name": "share"}],
    }


def test_container_states_keep_their_reasons_and_lose_their_messages():
    crashing = container_status(
        3,
        state={"waiting": {"reason": "RunContainerError", "message": "exec: login hunter2"}},
        lastState={"terminated": {"reason": "Error", "exitCode": 1, "message": "log: hunter2"}},
    )
    status = read_tolerantly(PodStatus, {"containerStatuses": [crashing]})
    assert status.document()["containerStatuses"] == [
        container_status(
            3,
            state={"waiting": {"reason": "RunContainerError"}},
            lastState={"terminated": {"reason": "Error", "exitCode": 1}},
        )
    ]


def test_a_pod_status_gains_readiness_and_the_restarts_of_all_its_containers():
    raw = {
        "phase": "Running",
        "qosClass": "Burstable",
        "hostIP": "10.0.0.4",
        "podIP": "10.42.0.9",
        "podIPs": [{"ip": "10.42.0.9"}],
        "conditions": [{"type": "Ready", "status": "True"}],
        "initContainerStatuses": [container_status(1)],
        "containerStatuses": [container_status(2), container_status(4)],
    }
    assert read_tolerantly(PodStatus, raw).document() == raw | {"restarts": 7, "isReady": True}


def test_a_pending_pod_still_has_its_non_null_fields():
    status = read_tolerantly(PodStatus, {"phase": "Pending"})
    assert status.document() == {"phase": "Pending", "restarts": 0, "isReady": False}


def test_restarts_stop_at_the_largest_graphql_int():
    raw = {"containerStatuses": [container_status(2**31 - 1)] * 2}
    assert read_tolerantly(PodStatus, raw).restarts == 2**31 - 1
