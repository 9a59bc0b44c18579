import { FleetSummaryDocument, type SummaryFragment } from "../api/generated";
import { topicsOf } from "../api/live";
import { useHasRole } from "../api/session";
import { useQuery } from "../api/useQuery";
import { AttachCluster } from "../clusters/AttachCluster";
import { CreateCluster } from "../clusters/CreateCluster";
import { Link, pathTo } from "../shell/router";
import { Card, Facts } from "../ui/Card";
import { formatBytes, formatCount, formatProvider } from "../ui/format";
import { ClusterLink } from "../ui/RecordName";
import { Empty, Loaded } from "../ui/states";
import { Time } from "../ui/Time";
import { Unhealthy } from "./Unhealthy";

const TOPICS = topicsOf([
  "Event",
  "Cluster",
  "BYOKCluster",
  "HelmRelease",
  "Node",
  "PersistentVolume",
]);

export function Overview() {
  const query = useQuery(FleetSummaryDocument, {}, TOPICS);
  return (
    <Loaded query={query}>
      {({ summary, unready }) =>
        summary?.clusters.total ? (
          <>
            <Unhealthy {...summary.unhealthy} releases={unready} />
            <Summary summary={summary} />
          </>
        ) : (
          <Welcome />
        )
      }
    </Loaded>
  );
}

function Welcome() {
  const canWrite = useHasRole("member");
  const whenTheyAppear = useHasRole("viewer")
    ? "a member attaches or creates one"
    : "an admin gives you a grant for one";
  return (
    <div className="card welcome">
      <h2>No clusters yet</h2>
      <p className="muted">
        {canWrite
          ? "Attach one that you already run, or have fleetgraph build one."
          : `They appear here once ${whenTheyAppear}.`}
      </p>
      <div className="actions">
        <AttachCluster />
        <CreateCluster />
      </div>
    </div>
  );
}

function countOf(counts: SummaryFragment["nodesByStatus"], status: RegExp) {
  return counts.reduce((sum, { value, count }) => sum + (status.test(value ?? "") ? count : 0), 0);
}

function also(count: number, state: string) {
  return count ? `, ${count} ${state}` : "";
}

function Summary({ summary }: { summary: SummaryFragment }) {
  const { clusters, nodes, releases, volumes, vpnDevices, capacity, expiring } = summary;
  const cordoned = also(countOf(summary.nodesByStatus, /,SchedulingDisabled$/), "cordoned");
  const staleNodes = also(countOf(summary.nodesByStatus, /^Stale$/), "stale");
  const staleVolumes = also(countOf(volumes.byStatus, /^Stale$/), "stale");
  const seesVpns = useHasRole("viewer");
  const drifted = also(releases.drifted, "drifted");
  return (
    <>
      <div className="tiles">
        <Tile
          to="clusters"
          label="Clusters"
          total={clusters.total}
          part={clusters.ready}
          state="ready"
        />
        <Tile
          to="nodes"
          label="Nodes"
          total={nodes.total}
          part={nodes.ready}
          state={`ready${cordoned}${staleNodes}`}
        />
        <Tile
          to="releases"
          label="Releases"
          total={releases.total}
          part={releases.ready}
          state={`ready${drifted}`}
        />
        <Tile
          to="volumes"
          label="Volumes"
          total={volumes.total}
          part={countOf(volumes.byStatus, /^Bound$/)}
          state={`bound${staleVolumes}`}
        />
        {seesVpns && (
          <Tile
            to="vpn"
            label="VPN devices"
            total={vpnDevices.total}
            part={vpnDevices.connected}
            state="connected"
          />
        )}
      </div>
      <div className="columns">
        <Card title="Clusters by provider">
          <Bars counts={clusters.byProvider} total={clusters.total} format={formatProvider} />
        </Card>
        <Card title="Clusters by region">
          <Bars
            counts={clusters.byRegion}
            total={clusters.total}
            format={(name) => name || "No region"}
          />
        </Card>
        <Card title="Capacity">
          <Facts
            facts={{
              "CPU cores": formatCount(capacity.cpuMillicores / 1000),
              Memory: formatBytes(capacity.memoryBytes),
              GPUs: formatCount(capacity.gpus),
              "Pod slots": formatCount(capacity.pods),
              Storage: formatBytes(capacity.storageBytes),
            }}
          />
        </Card>
        <Card title="Expiring within a day" count={expiring.total}>
          {expiring.total === 0 ? (
            <Empty>No cluster is about to be deleted.</Empty>
          ) : (
            <ul className="rows">
              {expiring.items.map(({ recordId, name, expiresAt }) => (
                <li key={recordId}>
                  <ClusterLink name={name} />
                  <Time at={expiresAt} isDeadline />
                </li>
              ))}
            </ul>
          )}
        </Card>
      </div>
    </>
  );
}

function Tile(props: { to: string; label: string; total: number; part: number; state: string }) {
  return (
    <Link className="card tile" to={pathTo(props.to)}>
      <span className="muted">{props.label}</span>
      <strong>{formatCount(props.total)}</strong>
      <span className="muted">
        {formatCount(props.part)} {props.state}
      </span>
    </Link>
  );
}

function Bars(props: {
  counts: SummaryFragment["clusters"]["byRegion"];
  total: number;
  format: (value: string) => string;
}) {
  return (
    <ul className="rows bars">
      {props.counts.map(({ value, count }) => (
        <li key={value ?? ""}>
          <span>{props.format(value ?? "")}</span>
          <span className="bar">
            <span style={{ width: `${(100 * count) / props.total}%` }} />
          </span>
          <span>{formatCount(count)}</span>
        </li>
      ))}
    </ul>
  );
}
