/** What the lists of mirrored objects share. Without a cluster, each covers the fleet. */
import type { RecordKind } from "../api/generated";
import { topicsOf } from "../api/live";
import type { Column } from "../lists/Table";
import { Time } from "../ui/Time";

export interface Scope {
  clusterName?: string;
}

export const age: Column<{ metadata: { creationTimestamp: string } }> = {
  title: "Created",
  orderBy: "creationTime",
  look: "minor",
  cell: ({ metadata }) => <Time at={metadata.creationTimestamp} />,
};

/** A cluster's changes count too, since they decide whether its objects are stale. */
export function mirroredTopics(kind: RecordKind, clusterName?: string) {
  return topicsOf(clusterName ? [kind, "Cluster", "BYOKCluster"] : [kind], clusterName);
}

export function noneYet(things: string, clusterName?: string) {
  return clusterName
    ? `No ${things}. If you expected some, see the steps in the cluster’s overview.`
    : `No ${things}. They appear here as soon as a cluster of this account has some.`;
}
