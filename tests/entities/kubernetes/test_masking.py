"""Which values of a mirrored object are stored as the mask."""

import pytest

from app.settings.settings import Settings
from entities.base import Model
from entities.errors import StartupError
from entities.kubernetes.masking import Masking, masked_text
from entities.mirror.mirrored import MIRRORED_KINDS, SOURCES
from entities.mirror.observation import Observation
from entities.records.record import MASK
from tests.support.seeding import attachment, claim, manifest, one_of_each_kind, pod, volume

UID = "0f8fad5b-d9cb-469f-a165-70867728950e"
DIGEST = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
LB = "service.beta.kubernetes.io/aws-load-balancer"
ORDINARY = {
    "ad.datadoghq.com/tags": "{}",
    "alpha.kubernetes.io/provided-node-ip": "10.0.1.17,2600:1f14:abc::17",
    "app.kubernetes.io/name": "external-secrets",
    "argocd.argoproj.io/sync-options": "Prune=false,ServerSideApply=true",
    "argocd.argoproj.io/tracking-id": "token-service:/Service:auth/token-service",
    "author": "Platform team <platform@example.com>",
    "azure.workload.identity/client-id": UID,
    "azure.workload.identity/service-account-token-expiration": "3600",
    "backup.velero.io/backup-volumes": "data,secrets-cache",
    "cert-manager.io/cluster-issuer": "letsencrypt-prod",
    "cert-manager.io/private-key-rotation-policy": "Always",
    "checksum/config": DIGEST,
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "cni.projectcalico.org/containerID": DIGEST,
    "cni.projectcalico.org/podIPs": "10.244.3.17/32,fd00:10:244::11/128",
    "config.linkerd.io/skip-outbound-ports": "443,5432",
    "consul.hashicorp.com/connect-service-upstreams": "db:5432,token-api:8080",
    "container.apparmor.security.beta.kubernetes.io/app": "runtime/default",
    "container.apparmor.security.beta.kubernetes.io/secrets-store": "runtime/default",
    "container.googleapis.com/instance_id": "5577006791947779410",
    "controller.kubernetes.io/pod-deletion-cost": "-100",
    "csi.storage.k8s.io/node-stage-secret-name": "smb-creds",
    "csi.storage.k8s.io/pv/name": f"pvc-{UID}",
    "dapr.io/app-id": "checkout",
    "description": "[Beta] Basic monitoring. Note: the password is reset by the bearer service.",
    "diskformat": "thin",
    "eks.amazonaws.com/role-arn": "arn:aws:iam::111122223333:role/AmazonEKS_EBS_CSI_DriverRole",
    "encryptionKMSID": "vault-1",
    "example.com/bypass": "cache",
    "example.com/cache": "valkey:6379",
    "example.com/command": "mysql -h db -p shop; mkdir -p /data; docker run -p8080:80 shop",
    "example.com/contact": "mailto:ops@example.com",
    "example.com/docs": "https://wiki.example.com/display/OPS/Token+Rotation?page=2#keys",
    "example.com/headers": "X-Forwarded-Proto https",
    "example.com/image": f"registry.example.com/external-secrets:v0.9.1@sha256:{DIGEST}",
    "example.com/notes": "Serves the shop.\nAsk in the payments channel before a restart.",
    "example.com/repository": "ssh://git@git.example.com/shop/deploy.git",
    "example.com/routing-key": "orders",
    "example.com/source": "arn:aws:secretsmanager:eu-west-1:111122223333:secret:shop/db-AbCdEf",
    "example.com/upstream": "http://token:8080/v1/users/ann@example.com",
    "example.com/valkey": "sessions",
    "external-dns.alpha.kubernetes.io/hostname": "auth.example.com,*.token.example.com",
    "flannel.alpha.coreos.com/public-ip": "192.0.2.10",
    "fluentbit.io/parser": "json",
    "fsType": "ext4",
    "helm.sh/hook": "pre-install,pre-upgrade",
    "iam.gke.io/gcp-service-account": "secret-reader@shop-prod.iam.gserviceaccount.com",
    "k3s.io/hostname": "ip-10-0-1-17.eu-west-1.compute.internal",
    "karpenter.sh/nodepool-hash": "12393960163388511505",
    "kmsKeyId": f"arn:aws:kms:eu-west-1:111122223333:key/{UID}",
    "kubeadm.alpha.kubernetes.io/cri-socket": "unix:///var/run/containerd/containerd.sock",
    "kubectl.kubernetes.io/default-container": "app",
    "kubectl.kubernetes.io/restartedAt": "2026-03-01T08:00:00+01:00",
    "kubernetes.io/change-cause": "kubectl set image deployment/api api=api:1.2 --record=true",
    "kubernetes.io/config.mirror": DIGEST[:32],
    "kubernetes.io/limit-ranger": "LimitRanger plugin set: cpu, memory request for container app",
    "linkerd.io/created-by": "linkerd/proxy-injector stable-2.14.10",
    "machineconfiguration.openshift.io/currentConfig": f"rendered-worker-{DIGEST[:32]}",
    "meta.helm.sh/release-name": "sealed-secrets",
    "metallb.io/loadBalancerIPs": "192.0.2.100",
    "networking.gke.io/load-balancer-type": "Internal",
    "node.alpha.kubernetes.io/ttl": "0",
    "openshift.io/sa.scc.mcs": "s0:c26,c5",
    "openshift.io/sa.scc.uid-range": "1000660000/10000",
    "operator.1password.io/item-path": "vaults/shop/items/db",
    "org.opencontainers.image.revision": DIGEST[:40],
    "pod-security.kubernetes.io/enforce": "restricted",
    "prometheus.io/path": "/actuator/prometheus",
    "pv.kubernetes.io/provisioned-by": "secrets-store.csi.k8s.io",
    "resourceGroup": f"/subscriptions/{UID}/resourceGroups/MC_Shop_AKS1_WestEurope",
    "scheduler.alpha.kubernetes.io/node-selector": "env=prod,tier=web",
    "secret.reloader.stakater.com/reload": "db-login",
    "secretProviderClass": "azure-vault",
    f"{LB}-additional-resource-tags": "Environment=prod,Team=payments,CostCenter=42",
    f"{LB}-ssl-cert": f"arn:aws:acm:eu-west-1:111122223333:certificate/{UID}",
    f"{LB}-ssl-negotiation-policy": "ELBSecurityPolicy-TLS13-1-2-2021-06",
    f"{LB}-target-group-attributes": "stickiness.enabled=true,stickiness.type=source_ip",
    "service.beta.openshift.io/serving-cert-secret-name": "api-tls",
    "sidecar.istio.io/proxyCPU": "100m",
    "storage.kubernetes.io/csiProvisionerIdentity": "1700000000000-8081-ebs.csi.aws.com",
    "topologyKey": "topology.kubernetes.io/zone",
    "traefik.ingress.kubernetes.io/service.sticky.cookie": "true",
    "vault.hashicorp.com/agent-inject-token": "true",
    "vault.hashicorp.com/auth-path": "auth/kubernetes",
    "vault.hashicorp.com/role": "shop",
    "topologykey": "zone",
    "volume.kubernetes.io/selected-node": "gke-shop-default-pool-8f3a2b1c-x7k2",
    "volume.kubernetes.io/storage-provisioner": "pd.csi.storage.gke.io",
}
CREDENTIAL_KEYS = """
    password DB_PASSWORD example.com/adminPasswd dbpassword2 password.example.com/db pass db.pwd
    encryptionPassphrase secret clientSecret s3-secret-access-key secret_id token authToken APIKey
    api-key apikey azurestorageaccountkey userKey key newrelic.com/license-key credentials creds
    sentry.io/dsn connectionString sasToken authorization basic-auth slack-webhook checksum/secret
    DBPASS adminpass bindpw restuserkey sshkey client-key-data key_base64 authorization-header
    slack_webhook_url pagerduty.com/routing-key snmp-community
""".split()  # noqa: SIM905
CREDENTIAL_TEXTS = [
    '{"instances": [{"host": "db"}]}',
    ' [{"name": "DB", "value": "x"}]\n',
    '["server", "--node-name", "a"]',
    "{db: {user: a}}",
    'config="{\\"user\\": \\"a\\"}" more',
    "db:\n  user: a\n",
    "# settings\n- first\n- second\n",
    "postgres://app:hunter2@db/shop",
    "redis://:hunter2@db",
    "amqp://app:hun/ter2@queue",
    "https://0123abcd@errors.example.com/1",
    "app:hunter2@tcp(db:3306)/shop",
    "jdbc:oracle:thin:app/hunter2@db:1521",
    "https://files.example.com/a?sv=2024&sig=abc",
    "Server=db;User Id=app;Pwd=hunter2;",
    "kubectl set env deployment/api DB_PASSWORD=hunter2",
    "export API_TOKEN='hunter2'",
    "mysql --password hunter2",
    "curl -u app:hunter2 example.com",
    "password: correct horse",
    "token: hunter2",
    "user:app token:hunter2",
    "<password>hunter2</password>",
    "Bearer abc123def456",
    "Authorization: Token abcdef0123456789",
    'proxy_set_header X-Api-Key "hunter2";',
    "proxy_set_header Authorization hunter2;",
    "X-Auth-Token hunter2",
    "root:hunter2@db:3306",
    "mysql -uroot -phunter2 shop",
    "sshpass -p hunter2 ssh db",
    "redis-cli -h db -a hunter2 ping",
    "password=&hunter2",
    "AGE-SECRET-KEY-1" + "Q" * 58,
    "Basic YXBwOmh1bnRlcjI=",
    "-----BEGIN EC " + "PRIVATE KEY-----",
    "app:$apr1$abc$def",
    "https://hooks.slack.com/services/T0/B0/x",
    "AKIA" + "A" * 16,
    "ghp_" + "a" * 36,
    "eyJhbGciOiJub25lIn0.e30.",
    "H4sIAAAAAAAAA6uuBQBDv6ajAgAAAA==",
    "q7Zr/K2mXw9LpT4vBn8HsY1cJd6FgA3eUo5RiW0x",
]


def stored(made, **options):
    kind, source = next(each for each in SOURCES if each[1].kind == made["kind"])
    seen = Observation.of(kind, made, source=source, **options)
    parts = {"metadata": seen.metadata, **seen.parts}
    return {name: it.document() if isinstance(it, Model) else it for name, it in parts.items()}


def annotations(given, **options):
    return stored(pod("p", annotations=given), **options)["metadata"]["annotations"]


def test_ordinary_values_stay_readable():
    assert annotations(ORDINARY) == ORDINARY


def test_a_value_is_masked_for_its_key():
    given = dict.fromkeys(CREDENTIAL_KEYS, "hunter2")
    assert annotations(given) == dict.fromkeys(given, MASK)


@pytest.mark.parametrize("text", CREDENTIAL_TEXTS)
def test_a_value_is_masked_for_its_content(text):
    assert annotations({"note": text, "secretName": text}) == {"note": MASK, "secretName": MASK}


def test_every_free_form_place_is_masked():
    entry, text = {"password": "MARK"}, "mount -o password=MARK failed"
    csi = {"csi": {"driver": "d", "volumeHandle": "s3://a:MARK@b", "volumeAttributes": entry}}
    failing = {"conditions": [{"type": "Resizing", "status": "True", "message": text}]}
    taint = {"key": "token", "value": "MARK", "effect": "NoSchedule"}
    requirement = {"key": "token", "operator": "In", "values": ["MARK"]}
    selector = {"matchLabels": entry, "matchExpressions": [requirement]}
    inline = attachment("a", "v", "n")
    inline["spec"]["source"] = {"inlineVolumeSpec": csi | {"mountOptions": ["secret=MARK"]}}
    errors = {"attached": False, "attachError": {"message": text}, "attachmentMetadata": entry}
    objects = [
        *(
            each | {"metadata": each["metadata"] | {"annotations": entry, "labels": entry}}
            for each in one_of_each_kind("a")
            # What a rule mirrors is masked by `Keeping`, and tested with that.
            if each["kind"] != "Widget"
        ),
        volume("v", source=csi) | {"status": {"message": text}},
        volume("v", source={"flexVolume": {"driver": "d", "options": entry}}),
        inline | {"status": errors},
        claim("c") | {"spec": {"selector": selector}, "status": failing},
        manifest("Node", "n", {"taints": [taint]}) | {"status": failing},
        manifest("Pod", "p", {"nodeSelector": entry, "tolerations": [taint]}),
        manifest("Service", "s", {"selector": entry}),
    ]
    for each in objects:
        # A Secret's annotations are not stored at all.
        dropped = each["kind"] == "TlsCertificate"
        assert repr(stored(each)).count(MASK) == repr(each).count("MARK") - dropped, each
        assert "MARK" not in repr(stored(each))


def test_mount_options_keep_their_names():
    ordinary = ["hard", "nfsvers=4.1", "sec=krb5", "secretfile=/etc/ceph/key", "region eu-west-1"]
    masked = {
        "pass=a,b": f"pass={MASK}",
        "uid=0,password=a": f"uid={MASK}",
        "username=ann%hunter2": f"username={MASK}",
        "--sas-token abc": f"--sas-token {MASK}",
        "--password": "--password",
        "hunter2": MASK,
        "ro,secret=a": MASK,
    }
    made = volume("v", source={"mountOptions": [*ordinary, *masked]})
    assert stored(made)["spec"]["mountOptions"] == [*ordinary, *masked.values()]


@pytest.mark.parametrize(
    "message",
    [
        "containers with unready status: [app token-refresher]",
        "0/3 nodes are available: 3 node(s) had untolerated taint {dedicated: db}.",
        'rpc error: code = Internal desc = failed to get secret: secrets "smb" not found',
        "network not ready: NetworkReady=false reason:NetworkPluginNotReady",
        "The node was low on resource: memory. Threshold quantity: 100Mi, available: 51200Ki. ",
    ],
)
def test_ordinary_messages_stay_readable(message):
    assert stored(pod("p") | {"status": {"message": message}})["status"]["message"] == message


def test_a_changed_credential_is_no_change_so_no_digest_depends_on_it():
    kind, made = MIRRORED_KINDS[0], manifest("Namespace", "n", {}, creationTimestamp="2026-01-01")
    first, second = (
        Observation.of(kind, made | {"metadata": made["metadata"] | {"annotations": {"token": n}}})
        for n in "ab"
    )
    assert first.spec_digest == second.spec_digest


def test_the_setting_keeps_whole_keys_and_prefixes():
    given = dict.fromkeys(("a.test/x", "a.test/xy", "b.test/x"), '{"a": 1}')
    masking = Settings(mirror_keep_keys="a.test/x, b.test/*").masking()
    assert annotations(given, masking=masking) == given | {"a.test/xy": MASK}
    share = volume("v", source={"mountOptions": ["key=a", "pass=b"]})
    options = stored(share, masking=Masking(("key",)))["spec"]["mountOptions"]
    assert options == ["key=a", f"pass={MASK}"]


@pytest.mark.parametrize("keys", ["*", "*.test/x", '["a"]'])
def test_a_setting_that_names_no_key_is_refused(keys):
    with pytest.raises(StartupError, match=r"FLEETGRAPH_MIRROR_KEEP_KEYS: .* ends in \*"):
        Settings.load(mirror_keep_keys=keys)


@pytest.mark.parametrize(
    "unit", ["a", "A", " ", "\n ", "://a:", "a=", "user=a", "{ ", "-a ", "sk-"]
)
def test_the_longest_annotation_of_repeats_is_read_to_its_end(unit):
    """A pattern that took quadratic time would not finish."""
    text = f"x {unit * (2**18 // len(unit))} token=hunter2 ;token=hunter2"
    assert annotations({"note": text}) == {"note": MASK}


@pytest.mark.parametrize(
    ("kept", "quoted"),
    [
        ('admission webhook "check.example.com" denied the request: ', "you sent hunter2"),
        ("ValidatingAdmissionPolicy 'p' with binding 'b' denied request: ", "not\nhunter2"),
        ("spec.containers[0].env[1].value: Invalid value: ", '"hunter2": too long'),
        ("unable to start container process: exec: ", '"login hunter2": not found'),
        ("Liveness probe failed: command ", '"check hunter2" timed out'),
        ("Exec lifecycle hook ", "([sh -c hunter2]) for Container failed"),
        ('pods "web" is forbidden: exceeded quota: q, requested: pods=1', ""),
        ('spec.containers[0].resources.requests: Invalid value: "2": must be less', ""),
    ],
)
def test_a_message_ends_where_it_may_quote_a_containers_environment_or_command(kept, quoted):
    expected = kept + MASK * bool(quoted)
    assert [masked_text(each) for each in (kept + quoted, expected)] == [expected] * 2
