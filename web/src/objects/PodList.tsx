import { PodsDocument, type PodPhase } from "../api/generated";
import { cluster, namespace, namespaceFilter, objectName } from "../lists/columns";
import { RecordList } from "../lists/RecordList";
import { age, displayStatus, mirroredTopics, noneYet, statusFilter, type Scope } from "./mirrored";

const PHASES: PodPhase[] = ["Pending", "Running", "Succeeded", "Failed", "Unknown"];
const STATUSES = [
  "Running",
  "Pending",
  "ContainerCreating",
  "Terminating",
  "Completed",
  "CrashLoopBackOff",
  "Init:CrashLoopBackOff",
  "ImagePullBackOff",
  "ErrImagePull",
  "CreateContainerConfigError",
  "OOMKilled",
  "Error",
  "Evicted",
];

export function PodList({ clusterName }: Scope) {
  return (
    <RecordList
      title="Pods"
      id="pods"
      operation={PodsDocument}
      scope={{ clusterName }}
      topics={mirroredTopics("Pod", clusterName)}
      filters={[
        namespaceFilter,
        statusFilter(STATUSES),
        { name: "phase", label: "Phase", options: PHASES },
      ]}
      empty={noneYet("pods", clusterName)}
      columns={[
        objectName,
        namespace,
        !clusterName && cluster,
        displayStatus,
        {
          title: "Ready",
          look: "minor",
          cell: ({ status }) =>
            status?.totalContainers && `${status.readyContainers}/${status.totalContainers}`,
        },
        { title: "Restarts", look: "minor", cell: ({ status }) => status?.displayRestarts },
        { title: "Node", look: "minor", cell: ({ spec }) => spec?.nodeName },
        { title: "Address", look: "minor", cell: ({ status }) => status?.podIP },
        age,
      ]}
    />
  );
}
