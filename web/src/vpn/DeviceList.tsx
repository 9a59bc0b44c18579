import { mutate } from "../api/client";
import { DeleteDeviceDocument, DevicesDocument } from "../api/generated";
import { topicsOf } from "../api/live";
import { useMe } from "../api/session";
import { DestructiveButton } from "../forms/DestructiveButton";
import { DialogButton } from "../forms/Dialog";
import { expires } from "../lists/columns";
import { RecordList } from "../lists/RecordList";
import { Badge } from "../ui/Badge";
import { RecordName } from "../ui/RecordName";
import { Time } from "../ui/Time";
import { AddDevice } from "./AddDevice";
import { DeviceConfig } from "./DeviceConfig";

export function DeviceList({ vpn }: { vpn: string }) {
  const userId = useMe()?.userId;
  return (
    <RecordList
      title={`Devices in ${vpn}`}
      id={`devices-${vpn}`}
      operation={DevicesDocument}
      scope={{ vpn }}
      topics={topicsOf(["GlobalVPNDevice"])}
      actions={<AddDevice vpn={vpn} />}
      empty="No devices yet. Members can add a laptop or a phone to reach the clusters’ services."
      columns={[
        {
          title: "Name",
          orderBy: "metadata.name",
          cell: (row) => (
            <>
              <RecordName record={row} /> {row.expired && <Badge tone="warning">Expired</Badge>}
            </>
          ),
        },
        { title: "Address", cell: ({ ipAddr }) => ipAddr },
        { title: "Owner", look: "minor", cell: ({ createdBy }) => createdBy.userName },
        {
          title: "Last handshake",
          look: "minor",
          cell: ({ lastHandshakeAt }) =>
            lastHandshakeAt ? <Time at={lastHandshakeAt} /> : "Never",
        },
        expires,
        {
          title: "Actions",
          look: "controls",
          cell: ({ metadata: { name }, createdBy }) => (
            <>
              {createdBy.userId === userId && (
                <DialogButton label="Connect" subject={name} look="link">
                  <DeviceConfig vpn={vpn} name={name} />
                </DialogButton>
              )}
              <DestructiveButton
                label="Delete"
                name={name}
                needs={createdBy.userId === userId ? "member" : "admin"}
                consequence="The device is cut off, and its address is given to the next one."
                action={() => mutate(DeleteDeviceDocument, { vpn, name })}
              />
            </>
          ),
        },
      ]}
    />
  );
}
