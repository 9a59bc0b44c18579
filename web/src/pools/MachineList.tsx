import { MachinesDocument } from "../api/generated";
import { topicsOf } from "../api/live";
import { created } from "../lists/columns";
import { RecordList } from "../lists/RecordList";
import { Phase } from "../ui/Badge";

export function MachineList({ clusterName }: { clusterName: string }) {
  return (
    <RecordList
      title="Machines"
      id="machines"
      operation={MachinesDocument}
      scope={{ clusterName }}
      topics={topicsOf(["Machine"], clusterName)}
      empty="No machines yet. The first is launched once the network is built."
      columns={[
        { title: "Name", orderBy: "metadata.name", cell: ({ metadata }) => metadata.name },
        { title: "Status", cell: ({ phase }) => <Phase phase={phase} /> },
        { title: "Pool", look: "minor", cell: ({ poolName }) => poolName ?? "Control plane" },
        { title: "Type", look: "minor", cell: ({ spec }) => spec.instanceType },
        { title: "Zone", look: "minor", cell: ({ spec }) => spec.zone },
        { title: "Address", look: "minor", cell: ({ publicAddress }) => publicAddress },
        created,
      ]}
    />
  );
}
