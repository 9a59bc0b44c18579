import { ReleasesDocument } from "../api/generated";
import { topicsOf } from "../api/live";
import { ANY_NAMESPACE, GrantedIn } from "../api/session";
import { cluster, namespace, namespaceFilter, readinessFilter } from "../lists/columns";
import { RecordList } from "../lists/RecordList";
import { pathTo } from "../shell/router";
import { RecordName } from "../ui/RecordName";
import { Time } from "../ui/Time";
import { InstallChart } from "./ChartForms";
import { InstallTemplate } from "./InstallTemplate";
import { ReleaseHealth } from "./ReleaseHealth";

export function ReleaseList({ clusterName }: { clusterName?: string }) {
  return (
    <RecordList
      title="Helm releases"
      id="releases"
      operation={ReleasesDocument}
      scope={{ clusterName }}
      topics={topicsOf(["HelmRelease"], clusterName)}
      filters={[namespaceFilter, readinessFilter]}
      empty="No releases yet. Members can install a Helm chart, or a database from a template."
      actions={
        <GrantedIn value={{ clusterName, namespace: ANY_NAMESPACE }}>
          <InstallTemplate clusterName={clusterName} />
          <InstallChart clusterName={clusterName} />
        </GrantedIn>
      }
      columns={[
        {
          title: "Name",
          orderBy: "metadata.name",
          cell: (row) => (
            <RecordName
              record={row}
              to={pathTo("clusters", row.clusterName, "releases", row.metadata.name)}
            />
          ),
        },
        namespace,
        !clusterName && cluster,
        { title: "Status", cell: (row) => <ReleaseHealth release={row} /> },
        {
          title: "Chart",
          look: "minor",
          cell: ({ spec, status }) => `${spec.chartName} ${status.deployedVersion ?? ""}`,
        },
        { title: "Revision", look: "minor", cell: ({ status }) => status.revision },
        {
          title: "Changed",
          orderBy: "updateTime",
          look: "minor",
          cell: ({ updateTime }) => <Time at={updateTime} />,
        },
      ]}
    />
  );
}
