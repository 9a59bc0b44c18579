/** Columns and filters that many lists share. */
import type { Options } from "../forms/fields";
import { Badge } from "../ui/Badge";
import { ClusterLink } from "../ui/RecordName";
import { Time } from "../ui/Time";
import type { Column } from "./Table";

export const objectName: Column<{ metadata: { name: string }; stale: boolean }> = {
  title: "Name",
  orderBy: "metadata.name",
  cell: ({ metadata, stale }) => (
    <>
      {metadata.name} {stale && <Badge tone="warning">Stale</Badge>}
    </>
  ),
};

export const namespace: Column<{ metadata: { namespace: string | null } }> = {
  title: "Namespace",
  look: "minor",
  cell: ({ metadata }) => metadata.namespace,
};

export const cluster: Column<{ clusterName: string }> = {
  title: "Cluster",
  cell: ({ clusterName }) => <ClusterLink name={clusterName} />,
};

export const created: Column<{ creationTime: string }> = {
  title: "Created",
  orderBy: "creationTime",
  look: "minor",
  cell: ({ creationTime }) => <Time at={creationTime} />,
};

export const expires: Column<{ expiresAt: string | null; expiryHeld?: boolean }> = {
  title: "Expires",
  look: "minor",
  cell: ({ expiresAt, expiryHeld }) => {
    if (expiryHeld) return "Held";
    return expiresAt ? <Time at={expiresAt} isDeadline /> : "Never";
  },
};

export const namespaceFilter = { name: "namespace", label: "Namespace" } as const;

const READINESS: Options = [
  ["true", "Ready"],
  ["false", "Not ready"],
];
export const readinessFilter = { name: "isReady", label: "Status", options: READINESS } as const;
