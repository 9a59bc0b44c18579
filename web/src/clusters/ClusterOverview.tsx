import type { ClusterDetailsFragment } from "../api/generated";
import { useHasRole } from "../api/session";
import { Card, Facts } from "../ui/Card";
import { formatProvider, formatValue } from "../ui/format";
import { ClusterLink } from "../ui/RecordName";
import { Notice } from "../ui/states";
import { Steps } from "../ui/Steps";
import { Time } from "../ui/Time";
import { LastContact } from "./ClusterHealth";

export function ClusterOverview({ cluster }: { cluster: ClusterDetailsFragment }) {
  const { spec, status, metadata } = cluster;
  const isAttached = spec.cloudProvider === "byok";
  const awaitsAgent =
    useHasRole("member") && isAttached && !cluster.endpoint && !cluster.lastOnlineAt;
  const unrecorded = cluster.unrecordedMachines.map(({ name }) => name).join(", ");
  const labels = Object.entries(metadata.labels ?? {}).map(([key, value]) => (
    <code key={key}>{`${key}=${formatValue(value)}`}</code>
  ));
  return (
    <>
      <LastContact {...cluster} />
      {status.reason && (status.phase === "Failed" || status.phase === "Deleting") && (
        <Notice tone={status.phase === "Failed" ? "bad" : "warning"}>{status.reason}</Notice>
      )}
      {awaitsAgent && (
        <Notice tone="warning">
          The cluster is waiting for its agent. <strong>Agent setup</strong> has the commands.
        </Notice>
      )}
      {cluster.expiryHeld && (
        <Notice tone="warning">
          The expiry comes from a restored backup, so it is held. Change it, or delete the cluster.
        </Notice>
      )}
      {unrecorded && (
        <Notice tone="warning">
          {`These machines have no record, and keep running: ${unrecorded}. Adopt or remove them with \`fleetgraph unrecorded\`.`}
        </Notice>
      )}
      <div className="columns">
        <Card title="Steps">
          <Steps {...status} />
        </Card>
        <Card title="Details">
          <Facts
            facts={{
              Name: metadata.name,
              Provider: formatProvider(spec.cloudProvider),
              Region: (spec.aws ?? spec.gcp)?.region,
              Secret: (spec.aws?.credentials.secretRef ?? spec.gcp?.credentialsRef)?.name,
              Host: spec.hosted?.hostCluster && <ClusterLink name={spec.hosted.hostCluster} />,
              "Control plane":
                !isAttached &&
                [spec.distribution, spec.availabilityMode].filter(Boolean).join(", "),
              Kubernetes: cluster.kubernetesVersion,
              Endpoint: cluster.endpoint,
              VPN: cluster.globalVPN,
              Labels: labels,
              "Last answer": cluster.lastOnlineAt ? <Time at={cluster.lastOnlineAt} /> : "Never",
              Expires: cluster.expiresAt && (
                <>
                  <Time at={cluster.expiresAt} isDeadline={!cluster.deletionProtection} />
                  {cluster.deletionProtection && ", but not while it is protected"}
                </>
              ),
              Deletion:
                cluster.deletionProtection &&
                (cluster.protectedBy
                  ? `Protected by ${cluster.protectedBy.userName}`
                  : "Protected"),
              Created: (
                <>
                  <Time at={cluster.creationTime} /> by {cluster.createdBy.userName}
                </>
              ),
            }}
          />
        </Card>
      </div>
    </>
  );
}
