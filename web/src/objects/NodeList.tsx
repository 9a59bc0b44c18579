import { NodesDocument } from "../api/generated";
import { cluster, objectName, readinessFilter } from "../lists/columns";
import { RecordList } from "../lists/RecordList";
import { formatBytes, formatCount } from "../ui/format";
import { displayStatus, mirroredTopics, noneYet, type Scope } from "./mirrored";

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
        displayStatus,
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
