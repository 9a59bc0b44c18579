import { NodesDocument } from "../api/generated";
import { cluster, objectName, readinessFilter } from "../lists/columns";
import { RecordList } from "../lists/RecordList";
import { Badge } from "../ui/Badge";
import { formatBytes, formatCount } from "../ui/format";
import { mirroredTopics, noneYet, type Scope } from "./mirrored";

export function NodeList({ clusterName }: Scope) {
  return (
    <RecordList
      title="Nodes"
      id="nodes"
      operation={NodesDocument}
      scope={{ clusterName }}
      topics={mirroredTopics("Node", clusterName)}
      filters={[readinessFilter]}
      empty={noneYet("nodes", clusterName)}
      columns={[
        objectName,
        !clusterName && cluster,
        {
          title: "Status",
          cell: ({ spec, status }) => (
            <>
              {status?.isReady ? (
                <Badge tone="good">Ready</Badge>
              ) : (
                <Badge tone="bad">Not ready</Badge>
              )}{" "}
              {spec?.unschedulable && <Badge tone="idle">Cordoned</Badge>}
            </>
          ),
        },
        {
          title: "Role",
          look: "minor",
          cell: ({ role, poolName }) =>
            role === "worker" ? ["Worker", poolName].filter(Boolean).join(", ") : "Control plane",
        },
        {
          title: "CPU",
          look: "minor",
          cell: ({ status }) => formatCount((status?.cpuMillicores ?? 0) / 1000),
        },
        { title: "Memory", look: "minor", cell: ({ status }) => formatBytes(status?.memoryBytes) },
        { title: "Type", look: "minor", cell: ({ instanceType }) => instanceType },
        { title: "Zone", look: "minor", cell: ({ zone }) => zone },
        { title: "Version", look: "minor", cell: ({ status }) => status?.nodeInfo?.kubeletVersion },
      ]}
    />
  );
}
