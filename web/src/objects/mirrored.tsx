/** What the lists of mirrored objects share. Without a cluster, each covers the fleet. */
import type { RecordKind } from "../api/generated";
import { topicsOf } from "../api/live";
import type { Column } from "../lists/Table";
import { Badge, type Tone } from "../ui/Badge";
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

const TONES: Record<string, Tone> = {
  Available: "good",
  Bound: "good",
  Ready: "good",
  Running: "good",
  ContainerCreating: "busy",
  PodInitializing: "busy",
  Terminating: "busy",
  Pending: "warning",
  SchedulingGated: "warning",
  "Ready,SchedulingDisabled": "warning",
  Unknown: "warning",
  Completed: "idle",
  Released: "idle",
  Succeeded: "idle",
};

interface Shown {
  displayStatus: string | null;
  phase?: string | null;
  readyContainers?: number | null;
  totalContainers?: number | null;
}

/** A container runtime may give any reason, and those that are not known here are failures. */
function toneOf(text: string, { phase, readyContainers, totalContainers }: Shown): Tone {
  // A failed pod reads Completed if its first container did complete.
  if (phase === "Failed") return "bad";
  if (/^Init:\d/.test(text)) return "busy";
  if (text === "Running" && readyContainers !== totalContainers) return "warning";
  return TONES[text.replace(/^Init:/, "")] ?? "bad";
}

/** What kubectl prints under STATUS. */
export const displayStatus: Column<{ status: Shown | null }> = {
  title: "Status",
  cell: ({ status }) =>
    status?.displayStatus && (
      <Badge tone={toneOf(status.displayStatus, status)}>{status.displayStatus}</Badge>
    ),
};

export function statusFilter(options: string[]) {
  return { name: "displayStatus", label: "Status", options } as const;
}

/** A cluster's changes count too, since they decide whether its objects are stale. */
export function mirroredTopics(kind: RecordKind, clusterName?: string) {
  return topicsOf(clusterName ? [kind, "Cluster", "BYOKCluster"] : [kind], clusterName);
}

export function noneYet(things: string, clusterName?: string) {
  return clusterName
    ? `No ${things}. If you expected some, see the steps in the cluster’s overview.`
    : `No ${things}. They appear here as soon as a cluster of this account has some.`;
}
