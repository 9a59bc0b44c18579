import type { ReactNode } from "react";

export type Tone = "good" | "busy" | "warning" | "bad" | "idle";

const PHASE_TONES: Record<string, Tone> = {
  Available: "good",
  Bound: "good",
  Running: "good",
  deployed: "good",
  Joining: "busy",
  Launching: "busy",
  Draining: "busy",
  Terminating: "busy",
  Pending: "warning",
  Unknown: "warning",
  Failed: "bad",
  Lost: "bad",
  failed: "bad",
};

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function Phase({ phase }: { phase?: string | null }) {
  return <Badge tone={PHASE_TONES[phase ?? ""] ?? "idle"}>{phase ?? "Unknown"}</Badge>;
}

export interface Reconciled {
  markedForDeletion: boolean;
  status: { isReady: boolean };
  syncStatus: { state: string; error: string | null };
}

/** The state of a record that the server acts on. `working` names what it does meanwhile. */
export function Readiness({ record, working }: { record: Reconciled; working: string }) {
  if (record.syncStatus.error) return <Badge tone="bad">Failing</Badge>;
  if (record.markedForDeletion) return <Badge tone="busy">Deleting</Badge>;
  if (!record.status.isReady) return <Badge tone="busy">{working}</Badge>;
  if (record.syncStatus.state === "IN_QUEUE") return <Badge tone="busy">Updating</Badge>;
  return <Badge tone="good">Ready</Badge>;
}
