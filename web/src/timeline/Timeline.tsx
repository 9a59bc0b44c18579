import { EventsDocument, type AuditAction, type ChangeFragment } from "../api/generated";
import { topicsOf } from "../api/live";
import { RecordList } from "../lists/RecordList";
import { equalTo } from "../lists/useListState";
import { Badge, type Tone } from "../ui/Badge";
import { formatKind, formatValue } from "../ui/format";
import { Message } from "../ui/Message";
import { Time } from "../ui/Time";

const ACTIONS: Record<AuditAction, [string, Tone]> = {
  create: ["Created", "idle"],
  update: ["Updated", "idle"],
  delete: ["Deleted", "idle"],
  retry: ["Retried", "idle"],
  forget: ["Forgotten", "warning"],
  removed: ["Removed", "idle"],
  expired: ["Expired", "idle"],
  issue_kubeconfig: ["Kubeconfig issued", "idle"],
  issue_credential: ["Credential issued", "idle"],
  compare_credential: ["Password compared", "idle"],
  read_credential: ["Credential read", "idle"],
  read_values: ["Values read", "idle"],
  rotate: ["Rotated", "idle"],
  kubernetes_write: ["Written with kubectl", "idle"],
  exec: ["Command run", "idle"],
  attach: ["Attached to", "idle"],
  port_forward: ["Port forwarded", "idle"],
  check_passed: ["Step done", "good"],
  check_failed: ["Step failed", "bad"],
  ready: ["Ready", "good"],
  not_ready: ["Not ready", "bad"],
  phase_changed: ["New phase", "idle"],
  flapping: ["Flapping", "warning"],
  pause: ["Paused", "idle"],
  resume: ["Resumed", "idle"],
  approve: ["Approved", "idle"],
  skip: ["Cluster skipped", "warning"],
  roll_back: ["Rolled back", "warning"],
  restore: ["Restore asked for", "warning"],
  restored: ["Restored", "good"],
  restore_refused: ["Restore refused", "bad"],
  rollout_waiting: ["Rollout waits", "warning"],
  rollout_failed: ["Rollout failed", "bad"],
  rollout_completed: ["Rollout complete", "good"],
  unhealthy: ["Unhealthy", "bad"],
  recovered: ["Recovered", "good"],
  expiring: ["Expires soon", "warning"],
};

export function Timeline({ clusterName }: { clusterName?: string }) {
  return (
    <RecordList
      title="Events"
      id="events"
      operation={EventsDocument}
      scope={{ search: clusterName ? { clusterName: equalTo(clusterName) } : {} }}
      topics={topicsOf(["Event"])}
      searchBy="name"
      defaultSort="-creationTime"
      filters={[
        {
          name: "action",
          label: "Action",
          options: Object.entries(ACTIONS).map(([action, [label]]) => [action, label]),
        },
      ]}
      empty="No events yet. Every change, and what came of it, appears here."
      columns={[
        { title: "When", orderBy: "creationTime", cell: ({ time }) => <Time at={time} /> },
        {
          title: "Record",
          look: "prose",
          cell: (event) => (
            <>
              <span className="muted">{formatKind(event.kind)}</span> {event.name}
              {event.kind === "KubernetesObject" && event.namespace && (
                <span className="aside"> ({event.namespace})</span>
              )}
              {!clusterName && event.kind !== "Cluster" && event.clusterName && (
                <span className="aside"> in {event.clusterName}</span>
              )}
            </>
          ),
        },
        {
          title: "What happened",
          look: "prose",
          cell: (event) => (
            <>
              <Badge tone={ACTIONS[event.action][1]}>{ACTIONS[event.action][0]}</Badge>{" "}
              <Message text={event.message} />
              <Changes changes={event.changes} omitted={event.omittedChanges} />
            </>
          ),
        },
        { title: "By", look: "minor", cell: ({ actor }) => actor.userName },
      ]}
    />
  );
}

function Changes({ changes, omitted }: { changes: ChangeFragment[]; omitted: number }) {
  if (changes.length === 0) return null;
  const lines = changes.map(({ path, before, after, redacted }) =>
    redacted
      ? `${path}: hidden`
      : `${path}: ${formatValue(before ?? "none")} → ${formatValue(after ?? "none")}`,
  );
  if (lines.length === 1) return <span className="muted"> {lines[0]}</span>;
  return (
    <details>
      <summary>Changes</summary>
      <pre>{[...lines, ...(omitted ? [`and ${omitted} more`] : [])].join("\n")}</pre>
    </details>
  );
}
