import type { ComponentType } from "react";
import type { Role } from "../api/generated";
import { ClusterPage } from "../clusters/ClusterPage";
import { ClusterLists } from "../clusters/ClusterLists";
import { DomainList } from "../domains/DomainList";
import { NodeList } from "../objects/NodeList";
import { PodList } from "../objects/PodList";
import { ServiceList } from "../objects/ServiceList";
import { VolumeLists } from "../objects/VolumeLists";
import { Overview } from "../overview/Overview";
import { ReleaseList } from "../releases/ReleaseList";
import { ReleasePage } from "../releases/ReleasePage";
import { SecretList } from "../secrets/SecretList";
import { Timeline } from "../timeline/Timeline";
import { TokenList } from "../tokens/TokenList";
import { PageHeader } from "../ui/PageHeader";
import { Empty } from "../ui/states";
import { VpnLists } from "../vpn/VpnLists";
import { Link, pathTo } from "./router";

export interface Section {
  path: string;
  title: string;
  Content: ComponentType;
  /** The account-wide role without which it has nothing to show. */
  needs?: Role;
}

export const SECTIONS: Record<string, Section[]> = {
  Fleet: [
    { path: "", title: "Overview", Content: Overview },
    { path: "clusters", title: "Clusters", Content: ClusterLists },
    { path: "releases", title: "Releases", Content: ReleaseList },
    { path: "timeline", title: "Timeline", Content: Timeline },
  ],
  Kubernetes: [
    { path: "nodes", title: "Nodes", Content: NodeList },
    { path: "pods", title: "Pods", Content: PodList },
    { path: "services", title: "Services", Content: ServiceList },
    { path: "volumes", title: "Volumes", Content: VolumeLists },
  ],
  Account: [
    { path: "secrets", title: "Provider secrets", Content: SecretList, needs: "viewer" },
    { path: "vpn", title: "VPN", Content: VpnLists, needs: "viewer" },
    { path: "domains", title: "Domains", Content: DomainList },
    { path: "tokens", title: "Tokens", Content: TokenList, needs: "admin" },
  ],
};

export function Routes({ route }: { route: string[] }) {
  const [path = "", clusterName, tab, releaseName] = route;
  if (path === "clusters" && clusterName) {
    return tab === "releases" && releaseName ? (
      <ReleasePage key={releaseName} clusterName={clusterName} name={releaseName} />
    ) : (
      <ClusterPage name={clusterName} tab={tab ?? ""} />
    );
  }
  const section = Object.values(SECTIONS)
    .flat()
    .find((each) => each.path === path);
  return (
    <>
      <PageHeader title={section?.title ?? "No such page"} />
      {section ? (
        <section.Content />
      ) : (
        <Empty>
          Check the address, or go to the <Link to={pathTo()}>overview</Link>.
        </Empty>
      )}
    </>
  );
}
