import { PoolsDocument, type PoolFragment } from "../api/generated";
import { topicsOf } from "../api/live";
import type { Cloud } from "../clusters/CloudFields";
import { RecordList } from "../lists/RecordList";
import { Readiness } from "../ui/Badge";
import { Message } from "../ui/Message";
import { RecordName } from "../ui/RecordName";
import { DeletePool } from "./DeletePool";
import { AddPool, ScalePool } from "./PoolForms";

function machinesOf({ spec: { aws, gcp } }: PoolFragment) {
  const isSpot = aws?.poolType === "spot" || gcp?.poolType === "SPOT";
  return [aws?.ec2Pool?.instanceType ?? gcp?.machineType, isSpot && "spot"]
    .filter(Boolean)
    .join(", ");
}

export function PoolList({ clusterName, cloud }: { clusterName: string; cloud: Cloud }) {
  return (
    <RecordList
      title="Pools"
      id="pools"
      operation={PoolsDocument}
      scope={{ clusterName }}
      topics={topicsOf(["NodePool", "Machine"], clusterName)}
      actions={<AddPool clusterName={clusterName} cloud={cloud} />}
      empty="No pools yet. Workloads need one, since the control plane takes none."
      columns={[
        { title: "Name", orderBy: "metadata.name", cell: (pool) => <RecordName record={pool} /> },
        {
          title: "Status",
          look: "prose",
          cell: (pool) => (
            <>
              <Readiness record={pool} working="Scaling" /> <Message text={pool.syncStatus.error} />
            </>
          ),
        },
        { title: "Machines", cell: (pool) => pool.machines?.totalCount },
        { title: "Size", cell: ({ spec }) => `${spec.minCount} to ${spec.maxCount}` },
        { title: "Type", look: "minor", cell: machinesOf },
        {
          title: "Zone",
          look: "minor",
          cell: ({ spec }) => (spec.aws ?? spec.gcp)?.availabilityZone,
        },
        {
          title: "Actions",
          look: "controls",
          cell: (pool) => (
            <>
              <ScalePool pool={pool} />
              <DeletePool pool={pool} />
            </>
          ),
        },
      ]}
    />
  );
}
