import { ClusterDocument, type ClusterDetailsFragment } from "../api/generated";
import { topicsOf } from "../api/live";
import { GrantedIn } from "../api/session";
import { useQuery } from "../api/useQuery";
import { NodeList } from "../objects/NodeList";
import { PodList } from "../objects/PodList";
import { ServiceList } from "../objects/ServiceList";
import { VolumeLists } from "../objects/VolumeLists";
import { MachineList } from "../pools/MachineList";
import { PoolList } from "../pools/PoolList";
import { ReleaseList } from "../releases/ReleaseList";
import { Link, pathTo } from "../shell/router";
import { Timeline } from "../timeline/Timeline";
import { Badge } from "../ui/Badge";
import { PageHeader } from "../ui/PageHeader";
import { Loaded } from "../ui/states";
import { ClusterActions } from "./ClusterActions";
import { ClusterHealth, LastContact } from "./ClusterHealth";
import { ClusterOverview } from "./ClusterOverview";

const TABS = ["Overview", "Nodes", "Pods", "Services", "Volumes", "Releases", "Timeline"];

export function ClusterPage({ name, tab }: { name: string; tab: string }) {
  const query = useQuery(ClusterDocument, { name }, topicsOf(["Cluster", "BYOKCluster"], name));
  const cluster = query.data?.cluster;
  const current = TABS.find((each) => each.toLowerCase() === tab) ?? "Overview";
  return (
    <>
      <PageHeader
        title={cluster?.displayName ?? name}
        trail={[["Clusters", pathTo("clusters")]]}
        badges={
          cluster && (
            <>
              <ClusterHealth cluster={cluster} />
              {cluster.paused && <Badge tone="idle">Paused</Badge>}
            </>
          )
        }
        actions={cluster && <ClusterActions cluster={cluster} />}
      />
      <Loaded query={query}>
        {() =>
          cluster && (
            <>
              <nav className="tabs" aria-label="Cluster">
                {TABS.map((each) => (
                  <Link
                    key={each}
                    to={pathTo(
                      "clusters",
                      name,
                      ...(each === "Overview" ? [] : [each.toLowerCase()]),
                    )}
                    aria-current={each === current ? "page" : undefined}
                  >
                    {each}
                  </Link>
                ))}
              </nav>
              <TabContent tab={current} cluster={cluster} />
            </>
          )
        }
      </Loaded>
    </>
  );
}

function TabContent({ tab, cluster }: { tab: string; cluster: ClusterDetailsFragment }) {
  const clusterName = cluster.metadata.name;
  const cloud = cluster.spec.cloudProvider;
  const isInCloud = cloud === "aws" || cloud === "gcp";
  switch (tab) {
    case "Nodes":
      return (
        <GrantedIn value={{ clusterName }}>
          {isInCloud && <PoolList clusterName={clusterName} cloud={cloud} />}
          <NodeList clusterName={clusterName} />
          {isInCloud && <MachineList clusterName={clusterName} />}
        </GrantedIn>
      );
    case "Pods":
      return <PodList clusterName={clusterName} />;
    case "Services":
      return <ServiceList clusterName={clusterName} />;
    case "Volumes":
      return <VolumeLists clusterName={clusterName} />;
    case "Releases":
      return (
        <>
          <LastContact {...cluster} />
          <ReleaseList clusterName={clusterName} />
        </>
      );
    case "Timeline":
      return <Timeline clusterName={clusterName} />;
    default:
      return <ClusterOverview cluster={cluster} />;
  }
}
