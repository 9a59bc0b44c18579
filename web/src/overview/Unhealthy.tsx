import type { FleetSummaryQuery, RecordKind, SummaryFragment } from "../api/generated";
import { Link, pathTo } from "../shell/router";
import { Badge } from "../ui/Badge";
import { Card } from "../ui/Card";
import { formatCount, formatKind } from "../ui/format";
import { Message } from "../ui/Message";
import { Empty, Notice } from "../ui/states";
import type { Check } from "../ui/Steps";
import { Time } from "../ui/Time";

type Problems = SummaryFragment["unhealthy"];
type Releases = FleetSummaryQuery["unready"];

/** The cluster's tab that lists a kind, and the list's id there. */
const LISTS: Partial<Record<RecordKind, [string, string]>> = {
  NodePool: ["nodes", "pools"],
  Machine: ["nodes", "machines"],
  Node: ["nodes", "nodes"],
  PersistentVolume: ["volumes", "volumes"],
  PersistentVolumeClaim: ["volumes", "claims"],
};

function pageOf({ kind, name, clusterName }: Problems["items"][number]) {
  if (kind === "Cluster" || kind === "BYOKCluster") return pathTo("clusters", name);
  if (clusterName && kind === "HelmRelease")
    return pathTo("clusters", clusterName, "releases", name);
  const search = encodeURIComponent(name);
  const list = LISTS[kind];
  return clusterName && list
    ? `${pathTo("clusters", clusterName, list[0])}?${list[1]}.q=${search}`
    : `${pathTo("timeline")}?events.q=${search}`;
}

/** The summary is the same for every role. A release's checks give members Helm's messages. */
function Reason({ item, releases }: { item: Problems["items"][number]; releases: Releases }) {
  const release = releases?.edges.find(({ node }) => node.id === item.id)?.node;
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

export function Unhealthy({ total, items, releases }: Problems & { releases: Releases }) {
  if (total === 0) return <Notice tone="good">Nothing needs attention.</Notice>;
  return (
    <Card title="Needs attention" count={total}>
      <ul className="problems">
        {items.map((item) => (
          <li key={item.id}>
            <span>
              <Badge tone="bad">{formatKind(item.kind)}</Badge>
            </span>
            <span>
              <Link to={pageOf(item)}>{item.name}</Link>
              {item.clusterName && item.clusterName !== item.name && (
                <span className="aside"> in {item.clusterName}</span>
              )}
            </span>
            <Reason item={item} releases={releases} />
            <Time at={item.since} />
          </li>
        ))}
      </ul>
      {total > items.length && (
        <Empty>
          And {formatCount(total - items.length)} more. Filter a list by status to see them.
        </Empty>
      )}
    </Card>
  );
}
