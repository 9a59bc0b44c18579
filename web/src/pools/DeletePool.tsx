import { mutate } from "../api/client";
import { DeletePoolDocument, PoolVolumesDocument, type PoolFragment } from "../api/generated";
import { topicsOf } from "../api/live";
import { useQuery } from "../api/useQuery";
import { DestructiveButton } from "../forms/DestructiveButton";
import { CheckboxField } from "../forms/fields";

export function DeletePool({ pool }: { pool: PoolFragment }) {
  const key = { clusterName: pool.clusterName, name: pool.metadata.name };
  return (
    <DestructiveButton
      label="Delete"
      name={key.name}
      consequence="Its machines are drained and terminated, except those that hold local volumes."
      action={(values) =>
        mutate(DeletePoolDocument, { ...key, destroyVolumes: values.flag("destroyVolumes") })
      }
    >
      <VolumeConsent {...key} />
    </DestructiveButton>
  );
}

/** Consent is offered only beside the volumes that it would destroy. */
function VolumeConsent(pool: { clusterName: string; name: string }) {
  const topics = topicsOf(["PersistentVolume"], pool.clusterName);
  const volumes = useQuery(PoolVolumesDocument, pool, topics).data?.pool?.localVolumes;
  if (!volumes?.length) return null;
  return (
    <>
      <ul aria-label="Local volumes">
        {volumes.map(({ name, claim, machineName }) => (
          <li key={`${machineName}/${name}`}>
            {name} {claim && `(claim ${claim})`} on {machineName}
          </li>
        ))}
      </ul>
      <CheckboxField
        name="destroyVolumes"
        label="Destroy these volumes"
        hint="Their data is lost for good. Otherwise their machines stay, and go on costing money."
      />
    </>
  );
}
