"""An admission policy that keeps a namespace's members off the nodes, where Pod Security does not.

Labelling a namespace that exists would also stop its present workloads and the cluster's admins.
This policy spares whoever may write the same kind in every namespace, as controllers and admins
may. It covers more than the members' group, because a member can give their rights to a
ServiceAccount.
"""

import json
from collections.abc import Collection

from entities.access.accounts import Role
from entities.access.impersonation import group_name
from entities.bindings.namespaces import BASELINE, ENFORCE_LABEL
from entities.bindings.objects import POLICIES, POLICY_BINDINGS, OwnedObject

_WORKLOADS = {
    "": ["pods", "pods/ephemeralcontainers", "replicationcontrollers"],
    "apps": ["daemonsets", "deployments", "replicasets", "statefulsets"],
    "batch": ["cronjobs", "jobs"],
}
_MAY = "authorizer.group(request.resource.group).resource(request.resource.resource).check('{}')"
_HOLDS_ONLY_NAMESPACES = "!(request.operation == 'CREATE' ? {} : {} || {})".format(
    *(f"{_MAY.format(verb)}.allowed()" for verb in ("create", "patch", "update"))
)
_VARIABLES = {
    "pod": (
        "request.kind.kind == 'Pod' ? dyn(object) : request.kind.kind == 'CronJob' "
        "? dyn(object).spec.jobTemplate.spec.template : dyn(object).spec.template"
    ),
    "spec": "variables.pod.spec",
    "containers": " + ".join(
        f"variables.spec.?{each}.orValue([])"
        for each in ("containers", "initContainers", "ephemeralContainers")
    ),
    "contexts": (
        "(variables.containers + [variables.spec])"
        ".filter(it, has(it.securityContext)).map(it, it.securityContext)"
    ),
    "annotations": "variables.pod.?metadata.?annotations.orValue({})",
}
SAME_AS_POLICY = BASELINE | {f"{ENFORCE_LABEL}-version": "v1.30"}
"""Labels under which Pod Security refuses no pod that the policy allows."""
# The values that the Pod Security Standards allow at that level and version.
_CAPABILITIES = [
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
    *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
]
_SELINUX_TYPES = ["", "container_t", "container_init_t", "container_kvm_t"]
_SYSCTLS = [
    "kernel.shm_rmid_forced",
    *(f"net.ipv4.ip_{it}" for it in ("local_port_range", "local_reserved_ports")),
    *("net.ipv4.ip_unprivileged_port_start", "net.ipv4.ping_group_range"),
    *(f"net.ipv4.tcp_{it}" for it in ("syncookies", "fin_timeout")),
    *(f"net.ipv4.tcp_keepalive_{it}" for it in ("time", "intvl", "probes")),
]
_REFUSED = {
    "the host's network, processes or IPC": " || ".join(
        f"variables.spec.?{each}.orValue(false)" for each in ("hostNetwork", "hostPID", "hostIPC")
    ),
    "hostPath volumes": "variables.spec.?volumes.orValue([]).exists(it, has(it.hostPath))",
    "host ports": (
        "variables.containers.exists(it, "
        "it.?ports.orValue([]).exists(port, port.?hostPort.orValue(0) != 0))"
    ),
    "privileged containers": (
        "variables.contexts.exists(it, "
        "it.?privileged.orValue(false) || it.?windowsOptions.?hostProcess.orValue(false))"
    ),
    "added capabilities": (
        "variables.contexts.exists(it, "
        f"it.?capabilities.?add.orValue([]).exists(name, !(name in {json.dumps(_CAPABILITIES)})))"
    ),
    "unsafe sysctls": (
        "variables.contexts.exists(it, "
        f"it.?sysctls.orValue([]).exists(each, !(each.name in {json.dumps(_SYSCTLS)})))"
    ),
    "unconfined containers": (
        "variables.contexts.exists(it, it.?procMount.orValue('Default') != 'Default'"
        " || it.?seccompProfile.?type.orValue('') == 'Unconfined'"
        " || it.?appArmorProfile.?type.orValue('') == 'Unconfined'"
        f" || !(it.?seLinuxOptions.?type.orValue('') in {json.dumps(_SELINUX_TYPES)})"
        " || it.?seLinuxOptions.?user.orValue('') != ''"
        " || it.?seLinuxOptions.?role.orValue('') != '')"
        " || variables.annotations.exists(key, variables.annotations[key] == 'unconfined'"
        " && key.startsWith('container.apparmor.security.beta.kubernetes.io/'))"
    ),
}


def pod_policy(
    owner: str, namespaces: Collection[str], with_privileged_pods: Collection[str]
) -> tuple[OwnedObject, OwnedObject]:
    """The policy and its binding. Where privileged pods run already, it covers only the members
    themselves, since one of the namespace's ServiceAccounts may be what starts those pods."""
    is_covered = (
        f"!(request.namespace in {json.dumps(sorted(with_privileged_pods))}) || "
        f"'{group_name(Role.MEMBER, None)}:' + request.namespace in request.userInfo.groups"
    )
    selected = [
        {"key": "kubernetes.io/metadata.name", "operator": "In", "values": sorted(namespaces)},
        {"key": ENFORCE_LABEL, "operator": "DoesNotExist"},
    ]
    writes = {"apiVersions": ["*"], "operations": ["CREATE", "UPDATE"]}
    spec = {
        "failurePolicy": "Fail",
        "matchConstraints": {
            "namespaceSelector": {"matchExpressions": selected},
            "resourceRules": [
                {"apiGroups": [group], "resources": resources, **writes}
                for group, resources in _WORKLOADS.items()
            ],
        },
        "matchConditions": [
            {"name": "is-covered", "expression": is_covered},
            {"name": "holds-only-namespaces", "expression": _HOLDS_ONLY_NAMESPACES},
        ],
        "variables": [{"name": name, "expression": it} for name, it in _VARIABLES.items()],
        "validations": [
            {
                "expression": f"!({uses})",
                "reason": "Forbidden",
                "message": f"Whoever holds only a namespace may not use {what}. To allow it, an "
                f"admin labels the namespace {ENFORCE_LABEL}=privileged.",
            }
            for what, uses in _REFUSED.items()
        ],
    }
    policy = OwnedObject(POLICIES, owner, "pods", {"spec": spec})
    denial = {"policyName": policy.name, "validationActions": ["Deny"]}
    return policy, OwnedObject(POLICY_BINDINGS, owner, "pods", {"spec": denial})
