import type { ClusterPhase } from "../api/generated";
import { Badge, Readiness, type Reconciled } from "../ui/Badge";
import { Notice } from "../ui/states";
import { Time } from "../ui/Time";

interface Contact {
  stale: boolean;
  lastOnlineAt: string | null;
}

type Cluster = Reconciled &
  Contact & { status: { phase?: ClusterPhase | null; checks: Record<string, unknown> } };

/** It was reachable before, and now fails or is stale although its checks still pass. */
function isOffline({ stale, lastOnlineAt, status }: Cluster) {
  const connection = status.checks.connection as { error: string } | undefined;
  return stale && lastOnlineAt && (connection?.error || (status.isReady && !isBehind(status)));
}

function isBehind({ checks }: Cluster["status"]) {
  return Object.values(checks).some(
    (check) => (check as { reason?: string }).reason === "CATCHING_UP",
  );
}

export function ClusterHealth({ cluster }: { cluster: Cluster }) {
  const { phase } = cluster.status;
  if (cluster.markedForDeletion) return <Readiness record={cluster} working="Deleting" />;
  if (phase === "Failed") return <Badge tone="bad">Failed</Badge>;
  if (isOffline(cluster)) return <Badge tone="bad">Offline</Badge>;
  if (cluster.status.isReady && isBehind(cluster.status)) {
    return <Badge tone="warning">Catching up</Badge>;
  }
  return <Readiness record={cluster} working={phase ? "Provisioning" : "Connecting"} />;
}

export function LastContact({ stale, lastOnlineAt }: Contact) {
  if (!stale || !lastOnlineAt) return null;
  return (
    <Notice tone="warning">
      <strong>Stale.</strong> What this page shows of the cluster may be out of date. It last
      answered <Time at={lastOnlineAt} />, and the server keeps trying.
    </Notice>
  );
}
