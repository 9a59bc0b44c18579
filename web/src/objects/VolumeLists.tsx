import { mutate } from "../api/client";
import { ClaimsDocument, DeleteVolumeDocument, VolumesDocument } from "../api/generated";
import { GrantedIn } from "../api/session";
import { DestructiveButton } from "../forms/DestructiveButton";
import { cluster, namespace, namespaceFilter, objectName } from "../lists/columns";
import { RecordList } from "../lists/RecordList";
import { Link } from "../shell/router";
import { formatBytes } from "../ui/format";
import { age, displayStatus, mirroredTopics, noneYet, statusFilter, type Scope } from "./mirrored";

const VOLUME_PHASES = ["Available", "Bound", "Released", "Failed", "Pending"];
const CLAIM_PHASES = ["Bound", "Pending", "Lost"];

export function VolumeLists({ clusterName }: Scope) {
  return (
    <>
      <Volumes clusterName={clusterName} />
      <Claims clusterName={clusterName} />
    </>
  );
}

/** Narrows both lists to a volume and its claim. */
function pair(volume: string, claim: { name: string | null; namespace: string | null }) {
  const search = {
    "volumes.q": volume,
    "claims.q": claim.name ?? "",
    "claims.namespace": claim.namespace ?? "",
  };
  return `?${new URLSearchParams(search)}`;
}

function Volumes({ clusterName }: Scope) {
  return (
    <RecordList
      title="Volumes"
      id="volumes"
      operation={VolumesDocument}
      scope={{ clusterName }}
      topics={mirroredTopics("PersistentVolume", clusterName)}
      filters={[
        statusFilter([...VOLUME_PHASES, "Terminating"]),
        { name: "phase", label: "Phase", options: VOLUME_PHASES },
      ]}
      empty={noneYet("persistent volumes", clusterName)}
      columns={[
        objectName,
        !clusterName && cluster,
        displayStatus,
        { title: "Size", look: "minor", cell: ({ spec }) => formatBytes(spec?.capacityBytes) },
        {
          title: "Claim",
          look: "minor",
          cell: ({ metadata, spec }) =>
            spec?.claimRef && (
              <Link
                to={pair(metadata.name, spec.claimRef)}
              >{`${spec.claimRef.namespace}/${spec.claimRef.name}`}</Link>
            ),
        },
        { title: "Class", look: "minor", cell: ({ spec }) => spec?.storageClassName },
        {
          title: "Reclaim",
          look: "minor",
          cell: ({ spec }) => spec?.persistentVolumeReclaimPolicy,
        },
        {
          title: "Actions",
          look: "controls",
          cell: ({ clusterName, metadata: { name }, status }) =>
            status?.phase !== "Bound" && (
              <GrantedIn value={{ clusterName }}>
                <DestructiveButton
                  label="Delete"
                  name={name}
                  consequence={`The volume is deleted in ${clusterName}. Its data may go with it.`}
                  action={() => mutate(DeleteVolumeDocument, { clusterName, name })}
                />
              </GrantedIn>
            ),
        },
      ]}
    />
  );
}

function Claims({ clusterName }: Scope) {
  return (
    <RecordList
      title="Claims"
      id="claims"
      operation={ClaimsDocument}
      scope={{ clusterName }}
      topics={mirroredTopics("PersistentVolumeClaim", clusterName)}
      filters={[
        namespaceFilter,
        statusFilter([...CLAIM_PHASES, "Terminating"]),
        { name: "phase", label: "Phase", options: CLAIM_PHASES },
      ]}
      empty={noneYet("claims", clusterName)}
      columns={[
        objectName,
        namespace,
        !clusterName && cluster,
        displayStatus,
        {
          title: "Size",
          cell: ({ spec, status }) => formatBytes(status?.capacityBytes ?? spec?.requestedBytes),
        },
        {
          title: "Volume",
          look: "minor",
          cell: ({ metadata, spec }) =>
            spec?.volumeName && <Link to={pair(spec.volumeName, metadata)}>{spec.volumeName}</Link>,
        },
        { title: "Class", look: "minor", cell: ({ spec }) => spec?.storageClassName },
        age,
      ]}
    />
  );
}
