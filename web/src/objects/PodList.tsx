import { PodsDocument, type PodPhase } from "../api/generated";
import { cluster, namespace, namespaceFilter, objectName } from "../lists/columns";
import { RecordList } from "../lists/RecordList";
import { Badge, Phase } from "../ui/Badge";
import { age, mirroredTopics, noneYet, type Scope } from "./mirrored";

const PHASES: PodPhase[] = ["Pending", "Running", "Succeeded", "Failed", "Unknown"];
const STARTING = ["ContainerCreating", "PodInitializing"];

export function PodList({ clusterName }: Scope) {
  return (
    <RecordList
      title="Pods"
      id="pods"
      operation={PodsDocument}
      scope={{ clusterName }}
      topics={mirroredTopics("Pod", clusterName)}
      filters={[namespaceFilter, { name: "phase", label: "Phase", options: PHASES }]}
      empty={noneYet("pods", clusterName)}
      columns={[
        objectName,
        namespace,
        !clusterName && cluster,
        {
          title: "Status",
          cell: ({ status }) => {
            // A pod that crashes in a loop is still in the phase Running.
            const reason = status?.containerStatuses
              ?.map(({ state }) => state?.waiting?.reason)
              .find(Boolean);
            if (!reason) return <Phase phase={status?.phase} />;
            return <Badge tone={STARTING.includes(reason) ? "busy" : "bad"}>{reason}</Badge>;
          },
        },
        {
          title: "Ready",
          look: "minor",
          cell: ({ status }) => {
            const containers = status?.containerStatuses;
            return (
              containers && `${containers.filter(({ ready }) => ready).length}/${containers.length}`
            );
          },
        },
        { title: "Restarts", look: "minor", cell: ({ status }) => status?.restarts },
        { title: "Node", look: "minor", cell: ({ spec }) => spec?.nodeName },
        { title: "Address", look: "minor", cell: ({ status }) => status?.podIP },
        age,
      ]}
    />
  );
}
