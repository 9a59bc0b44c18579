import { mutate } from "../api/client";
import {
  DeleteClusterDocument,
  DetachClusterDocument,
  IssueKubeconfigDocument,
  ProtectAttachedClusterDocument,
  RetryClusterDocument,
  UpdateClusterDocument,
  type ClusterDetailsFragment,
} from "../api/generated";
import { ROOT } from "../api/serverRoot";
import { ANY_NAMESPACE, GrantedIn } from "../api/session";
import { ActionButton } from "../forms/ActionButton";
import { DestructiveButton } from "../forms/DestructiveButton";
import { DialogButton } from "../forms/Dialog";
import { CheckboxField, LIFETIMES, SelectField } from "../forms/fields";
import { Form } from "../forms/Form";
import type { FormValues } from "../forms/FormValues";
import { navigate, pathTo } from "../shell/router";
import { saveFile } from "../ui/files";
import { AgentSetup, ReplaceKubeconfig } from "./AttachCluster";

export function ClusterActions({ cluster }: { cluster: ClusterDetailsFragment }) {
  const { name } = cluster.metadata;
  if (cluster.spec.cloudProvider === "byok") {
    return (
      <>
        <DownloadKubeconfig cluster={cluster} />
        {cluster.endpoint ? <ReplaceKubeconfig name={name} /> : <AgentSetup name={name} />}
        <Protection cluster={cluster} />
        <DestructiveButton
          label="Detach"
          look="destructive"
          name={name}
          consequence="Its records and role bindings go; its workloads keep running. To also remove the ServiceAccount or the agent, use “fleetgraph cluster detach”."
          action={(values) =>
            mutate(DetachClusterDocument, { name, cascade: values.flag("cascade") }).then(
              showClusters,
            )
          }
        >
          <CheckboxField
            name="cascade"
            label="Also forget its releases and plugins"
            hint="They keep running, but the releases’ stored values cannot be got back."
          />
        </DestructiveButton>
      </>
    );
  }
  return (
    <>
      {cluster.status.phase === "Failed" && (
        <GrantedIn value={{ clusterName: name }}>
          <ActionButton label="Retry" action={() => mutate(RetryClusterDocument, { name })} />
        </GrantedIn>
      )}
      <DownloadKubeconfig cluster={cluster} />
      {!cluster.markedForDeletion && <ChangeExpiry cluster={cluster} />}
      {!cluster.markedForDeletion && <Protection cluster={cluster} />}
      <DestructiveButton
        label="Delete"
        look="destructive"
        name={name}
        consequence="The cluster is taken down with its pools, machines and all data in it. This cannot be undone."
        action={(values) =>
          mutate(DeleteClusterDocument, { name, force: values.flag("force") }).then(showClusters)
        }
      >
        {cluster.markedForDeletion && (
          <CheckboxField
            name="force"
            label="Only forget it"
            hint="Whatever is still in the cloud stays there, and goes on costing money."
          />
        )}
      </DestructiveButton>
    </>
  );
}

function showClusters() {
  navigate(pathTo("clusters"));
}

function DownloadKubeconfig({ cluster }: { cluster: ClusterDetailsFragment }) {
  const { name } = cluster.metadata;
  async function download() {
    // The server cannot tell which mapped port or reverse proxy the browser came through.
    const serverUrl = location.origin + ROOT;
    const { issued } = await mutate(IssueKubeconfigDocument, { name, serverUrl });
    if (issued) saveFile(`${name}.kubeconfig`, issued.text);
  }
  if (!cluster.lastOnlineAt) return null;
  return (
    <GrantedIn value={{ clusterName: name, namespace: ANY_NAMESPACE, byAnyGrant: true }}>
      <ActionButton label="Download kubeconfig" action={download} />
    </GrantedIn>
  );
}

function update(
  { displayName, metadata, spec }: ClusterDetailsFragment,
  changes: { ttlSeconds?: number; deletionProtection?: boolean },
) {
  return mutate(UpdateClusterDocument, {
    cluster: {
      displayName,
      metadata: { name: metadata.name },
      spec: { cloudProvider: spec.cloudProvider, availabilityMode: spec.availabilityMode },
      ...changes,
    },
  });
}

function Protection({ cluster }: { cluster: ClusterDetailsFragment }) {
  const deletionProtection = !cluster.deletionProtection;
  const save = () =>
    cluster.spec.cloudProvider === "byok"
      ? mutate(ProtectAttachedClusterDocument, { name: cluster.metadata.name, deletionProtection })
      : update(cluster, { deletionProtection });
  return <ActionButton label={deletionProtection ? "Protect" : "Lift protection"} action={save} />;
}

function ChangeExpiry({ cluster }: { cluster: ClusterDetailsFragment }) {
  const { metadata } = cluster;
  const save = (values: FormValues) => update(cluster, { ttlSeconds: values.number("ttlSeconds") });
  const consequence = "When it expires, the server deletes the cluster with all its data.";
  const field = { name: "ttlSeconds", label: "Expires", required: true };
  if (!cluster.expiresAt) {
    return (
      <DestructiveButton
        label="Set expiry"
        look="destructive"
        name={metadata.name}
        consequence={consequence}
        action={save}
      >
        <SelectField {...field} options={[["", "Choose…"], ...LIFETIMES]} />
      </DestructiveButton>
    );
  }
  return (
    <DialogButton label="Change expiry">
      <Form submit="Save" action={save}>
        <SelectField
          {...field}
          options={[["", "Choose…"], ["0", "Never"], ...LIFETIMES]}
          hint={consequence}
        />
      </Form>
    </DialogButton>
  );
}
