import { mutate } from "../api/client";
import {
  MoveToNewerVersionDocument,
  ReleaseDocument,
  ReleaseOutputsDocument,
  RepairReleaseDocument,
  UninstallReleaseDocument,
  type ReleaseDetailsFragment,
} from "../api/generated";
import { topicsOf } from "../api/live";
import { GrantedIn } from "../api/session";
import { useQuery } from "../api/useQuery";
import { LastContact } from "../clusters/ClusterHealth";
import { ActionButton } from "../forms/ActionButton";
import { DestructiveButton } from "../forms/DestructiveButton";
import { DialogButton } from "../forms/Dialog";
import { CheckboxField } from "../forms/fields";
import type { FormValues } from "../forms/FormValues";
import { navigate, pathTo } from "../shell/router";
import { Card, Facts } from "../ui/Card";
import { Copyable } from "../ui/Copyable";
import { PageHeader } from "../ui/PageHeader";
import { Empty, Loaded } from "../ui/states";
import { Steps } from "../ui/Steps";
import { Time } from "../ui/Time";
import { UpgradeRelease } from "./ChartForms";
import { ReleaseHealth } from "./ReleaseHealth";
import { ReleaseHistory } from "./ReleaseHistory";
import type { ReleaseKey } from "./placement";

export function ReleasePage({ clusterName, name }: ReleaseKey) {
  const topics = topicsOf(["HelmRelease", "Cluster", "BYOKCluster"], clusterName);
  const query = useQuery(ReleaseDocument, { clusterName, name }, topics);
  const release = query.data?.release;
  const list = pathTo("clusters", clusterName, "releases");

  async function uninstall(values: FormValues) {
    await mutate(UninstallReleaseDocument, { clusterName, name, force: values.flag("force") });
    navigate(list);
  }

  return (
    <GrantedIn value={{ clusterName, namespace: release?.metadata.namespace }}>
      <PageHeader
        title={release?.displayName ?? name}
        trail={[
          ["Clusters", pathTo("clusters")],
          [clusterName, pathTo("clusters", clusterName)],
          ["Releases", list],
        ]}
        badges={release && <ReleaseHealth release={release} />}
        actions={
          release && (
            <>
              {release.template && (
                <DialogButton label="Connection details">
                  <Outputs clusterName={clusterName} name={name} />
                </DialogButton>
              )}
              {release.status.drifted && (
                <DestructiveButton
                  label="Repair"
                  look="destructive"
                  name={name}
                  consequence="What was edited or deleted in the cluster is put back as the chart has it."
                  action={() => mutate(RepairReleaseDocument, { clusterName, name })}
                />
              )}
              {release.status.availableVersion && (
                <ActionButton
                  label={`Move to ${release.status.availableVersion}`}
                  action={() => mutate(MoveToNewerVersionDocument, { clusterName, name })}
                />
              )}
              <UpgradeRelease clusterName={clusterName} name={name} />
              <DestructiveButton
                label="Uninstall"
                look="destructive"
                name={name}
                consequence="Helm removes the release’s objects from the cluster."
                action={uninstall}
              >
                {release.markedForDeletion && (
                  <CheckboxField
                    name="force"
                    label="Only forget it"
                    hint="The cluster is left as it is."
                  />
                )}
              </DestructiveButton>
            </>
          )
        }
      />
      <Loaded query={query}>{() => release && <Details release={release} />}</Loaded>
    </GrantedIn>
  );
}

function Details({ release }: { release: ReleaseDetailsFragment }) {
  const { metadata, spec, status } = release;
  return (
    <>
      {release.cluster && <LastContact {...release.cluster} />}
      <div className="columns">
        <Card title="Steps">
          <Steps {...status} />
        </Card>
        <Card title="Details">
          <Facts
            facts={{
              Name: metadata.name,
              Namespace: metadata.namespace,
              Chart: `${spec.chartName} ${status.deployedVersion ?? ""}`,
              ...(status.resolvedVersion !== status.deployedVersion && {
                "Wanted version": status.resolvedVersion,
              }),
              ...(status.outdatedCrds.length > 0 && {
                "Outdated CRDs": status.outdatedCrds.join(", "),
              }),
              ...(release.runsAs && { "Runs as": release.runsAs.groups.join(", ") }),
              Repository: spec.chartRepoURL,
              Objects: status.resources?.map(({ kind, name }, place) => (
                <code key={place}>{`${kind}/${name}`}</code>
              )),
              Changed: (
                <>
                  <Time at={release.updateTime} /> by {release.lastUpdatedBy.userName}
                </>
              ),
            }}
          />
        </Card>
      </div>
      <ReleaseHistory release={release} />
      {status.releaseNotes && (
        <Card title="Notes">
          <pre className="notes">{status.releaseNotes}</pre>
        </Card>
      )}
    </>
  );
}

function Outputs(key: ReleaseKey) {
  return (
    <Loaded query={useQuery(ReleaseOutputsDocument, key)}>
      {({ release }) =>
        release?.outputs?.map(({ name, label, value }) => (
          <Copyable key={name} label={label} text={value} />
        )) ?? <Empty>They exist once the first deployment is done. Come back then.</Empty>
      }
    </Loaded>
  );
}
