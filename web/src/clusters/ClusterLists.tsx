import { AttachedClustersDocument, ManagedClustersDocument } from "../api/generated";
import { topicsOf } from "../api/live";
import { created, expires, readinessFilter } from "../lists/columns";
import { RecordList } from "../lists/RecordList";
import type { Column } from "../lists/Table";
import { equalTo } from "../lists/useListState";
import { pathTo } from "../shell/router";
import { formatProvider } from "../ui/format";
import { RecordName } from "../ui/RecordName";
import { Time } from "../ui/Time";
import { AttachCluster } from "./AttachCluster";
import { ClusterHealth } from "./ClusterHealth";
import { CreateCluster, PROVIDERS } from "./CreateCluster";

// Includes other users' clusters, to match the overview's counts.
const EVERY_OWNER = { search: { allClusters: equalTo(true) } };

const name: Column<{ displayName: string; metadata: { name: string } }> = {
  title: "Name",
  orderBy: "metadata.name",
  cell: (row) => <RecordName record={row} to={pathTo("clusters", row.metadata.name)} />,
};

export function ClusterLists() {
  return (
    <>
      <RecordList
        title="Managed and hosted"
        id="managed"
        operation={ManagedClustersDocument}
        scope={EVERY_OWNER}
        topics={topicsOf(["Cluster"])}
        filters={[
          readinessFilter,
          { name: "cloudProviderName", label: "Provider", options: PROVIDERS },
        ]}
        actions={<CreateCluster />}
        empty="None yet. Members can have one built on AWS or Google Cloud, or hosted without a cloud."
        columns={[
          name,
          { title: "Status", cell: (row) => <ClusterHealth cluster={row} /> },
          {
            title: "Provider",
            look: "minor",
            cell: ({ spec }) => formatProvider(spec.cloudProvider),
          },
          { title: "Region", look: "minor", cell: ({ spec }) => (spec.aws ?? spec.gcp)?.region },
          { title: "Version", look: "minor", cell: (row) => row.kubernetesVersion },
          { ...expires, cell: (row) => (row.deletionProtection ? "Protected" : expires.cell(row)) },
          created,
        ]}
      />
      <RecordList
        title="Attached"
        id="attached"
        operation={AttachedClustersDocument}
        scope={EVERY_OWNER}
        topics={topicsOf(["BYOKCluster"])}
        filters={[readinessFilter]}
        actions={<AttachCluster />}
        empty="None yet. Members can attach any cluster, with a kubeconfig or through an agent."
        columns={[
          name,
          { title: "Status", cell: (row) => <ClusterHealth cluster={row} /> },
          { title: "Endpoint", look: "minor", cell: (row) => row.endpoint },
          { title: "Version", look: "minor", cell: (row) => row.kubernetesVersion },
          {
            title: "Last answer",
            look: "minor",
            cell: (row) => (row.lastOnlineAt ? <Time at={row.lastOnlineAt} /> : "Never"),
          },
          created,
        ]}
      />
    </>
  );
}
