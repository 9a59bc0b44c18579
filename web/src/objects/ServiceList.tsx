import { ServicesDocument, type ServiceType } from "../api/generated";
import { cluster, namespace, namespaceFilter, objectName } from "../lists/columns";
import { RecordList } from "../lists/RecordList";
import { age, mirroredTopics, noneYet, type Scope } from "./mirrored";

const TYPES: ServiceType[] = ["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"];

export function ServiceList({ clusterName }: Scope) {
  return (
    <RecordList
      title="Services"
      id="services"
      operation={ServicesDocument}
      scope={{ clusterName }}
      topics={mirroredTopics("Service", clusterName)}
      filters={[namespaceFilter, { name: "type", label: "Type", options: TYPES }]}
      empty={noneYet("services", clusterName)}
      columns={[
        objectName,
        namespace,
        !clusterName && cluster,
        { title: "Type", look: "minor", cell: ({ spec }) => spec?.type },
        {
          title: "Ports",
          cell: ({ spec }) =>
            spec?.ports
              ?.map(
                ({ port, nodePort, protocol }) =>
                  `${port}${nodePort ? `:${nodePort}` : ""}/${protocol ?? "TCP"}`,
              )
              .join(", "),
        },
        { title: "Cluster IP", look: "minor", cell: ({ spec }) => spec?.clusterIP },
        {
          title: "External",
          look: "minor",
          cell: ({ spec, status }) =>
            spec?.externalName ??
            status?.loadBalancer?.ingress?.map(({ ip, hostname }) => ip ?? hostname).join(", "),
        },
        { title: "VPN address", look: "minor", cell: ({ vpnAddress }) => vpnAddress },
        age,
      ]}
    />
  );
}
