import type { ClusterPhase } from "../api/generated";
import { Badge, Readiness, type Reconciled } from "../ui/Badge";
import { Notice } from "../ui/states";
import { Time } from "../ui/Time";

interface Contact {
  stale: boolean;
  lastOnlineAt: string | null;
}

type Cluster = Reconciled & Contact & { status: { phase?: ClusterPhase | null } };

export function ClusterHealth({ cluster }: { cluster: Cluster }) {
  const { phase } = cluster.status;
  if (cluster.markedForDeletion) return <Readiness record={cluster} working="Deleting" />;
  if (phase === "Failed") return <Badge tone="bad">Failed</Badge>;
  if (cluster.stale && cluster.lastOnlineAt) return <Badge tone="bad">Offline</Badge>;
  return <Readiness record={cluster} working={phase ? "Provisioning" : "Connecting"} />;
}

export function LastContact({ stale, lastOnlineAt }: Contact) {
  if (!stale || !lastOnlineAt) return null;
  return (
    <Notice tone="warning">
      <strong>Stale.</strong> The cluster last answered <Time at={lastOnlineAt} />, and this page
      shows what was seen then. The server keeps trying.
    </Notice>
  );
}
