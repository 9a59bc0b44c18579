import type { FleetSummaryQuery, RecordKind, SummaryFragment } from "../api/generated";
import { Link, pathTo } from "../shell/router";
import { Badge } from "../ui/Badge";
import { Card } from "../ui/Card";
import { formatCount, formatKind } from "../ui/format";
import { Message } from "../ui/Message";
import { ClusterLink } from "../ui/RecordName";
import { Empty, Notice } from "../ui/states";
import type { Check } from "../ui/Steps";
import { Time } from "../ui/Time";

type Problems = SummaryFragment["unhealthy"];
type Problem = Problems["items"][number];
type Releases = FleetSummaryQuery["unready"];

/** The cluster's tab that lists a kind, and the list's id there. */
const LISTS: Partial<Record<RecordKind, [string, string]>> = {
  NodePool: ["nodes", "pools"],
  Machine: ["nodes", "machines"],
  Node: ["nodes", "nodes"],
  Pod: ["pods", "pods"],
  PersistentVolume: ["volumes", "volumes"],
  PersistentVolumeClaim: ["volumes", "claims"],
};

const MOST_UNSEEN = 5;

/** A workload leads to its pods, and another object that has no list to its cluster. */
function pageOf({ kind, objectKind, name, namespace, clusterName, podName }: Problem) {
  if (kind === "Cluster" || kind === "BYOKCluster") return pathTo("clusters", name);
  if (clusterName && kind === "HelmRelease")
    return pathTo("clusters", clusterName, "releases", name);
  const list = LISTS[podName ? "Pod" : kind];
  if (clusterName && list) {
    const [tab, id] = list;
    // Kubernetes shortens a long name before it adds a pod's suffix.
    const search = new URLSearchParams({
      [`${id}.q`]: podName && !podName.includes(name) ? podName : name,
      ...(namespace && objectKind && { [`${id}.namespace`]: namespace }),
    });
    return `${pathTo("clusters", clusterName, tab)}?${search}`;
  }
  return clusterName && objectKind
    ? pathTo("clusters", clusterName)
    : `${pathTo("timeline")}?events.q=${encodeURIComponent(name)}`;
}

function placeOf({ name, namespace, clusterName, kind }: Problem) {
  if (kind === "Cluster" && clusterName === name) return "";
  return [clusterName, namespace].filter(Boolean).join("/");
}

/** The summary is the same for every role. A release's checks give members Helm's messages. */
function Reason({ item, releases }: { item: Problem; releases: Releases }) {
  const release = releases?.edges.find(({ node }) => node.id === item.recordId)?.node;
  const checks = Object.values(release?.status.checks ?? {}) as Check[];
  const [summary = ""] = item.reason.split(". ");
  const reason =
    checks.find(({ error }) => error && error.startsWith(summary))?.error ?? item.reason;
  return (
    <span className="reason" title={reason}>
      <Message text={reason} />
    </span>
  );
}

function Unseen({ unseen, unseenClusters }: Problems) {
  if (unseenClusters === 0) return null;
  const shown = unseen.slice(0, MOST_UNSEEN);
  const more = unseenClusters - new Set(shown.map(({ clusterName }) => clusterName)).size;
  return (
    <Notice tone="warning">
      <strong>Problems could go unnoticed.</strong>
      {shown.map(({ clusterName, cause, reason }) => (
        <span key={`${clusterName} ${cause}`}>
          {" "}
          <ClusterLink name={clusterName} />: {reason}
        </span>
      ))}
      {more > 0 && ` And ${formatCount(more)} more.`}
    </Notice>
  );
}

export function Unhealthy({ releases, ...problems }: Problems & { releases: Releases }) {
  const { total, items, unseenClusters } = problems;
  if (total + unseenClusters === 0) return <Notice tone="good">Nothing needs attention.</Notice>;
  return (
    <>
      {total > 0 && (
        <Card title="Needs attention" count={total}>
          <ul className="problems">
            {items.map((item) => (
              <Row key={item.recordId} item={item} releases={releases} />
            ))}
          </ul>
          {total > items.length && (
            <Empty>
              And {formatCount(total - items.length)} more. <code>fleetgraph status</code> lists
              them.
            </Empty>
          )}
        </Card>
      )}
      <Unseen {...problems} />
    </>
  );
}

function Row({ item, releases }: { item: Problem; releases: Releases }) {
  const kind = (item.kind === "Workload" && item.objectKind) || item.kind;
  const place = placeOf(item);
  return (
    <li>
      <span>
        <Badge tone={item.stale ? "idle" : "bad"}>{formatKind(kind)}</Badge>
      </span>
      <span>
        <Link to={pageOf(item)}>{item.name}</Link>
        {place && <span className="aside"> in {place}</span>}
        {item.stale && <span className="aside">, as last known</span>}
      </span>
      <Reason item={item} releases={releases} />
      <Time at={item.since} />
    </li>
  );
}
