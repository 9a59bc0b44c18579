import { mutate } from "../api/client";
import { UpdateVpnDocument, VpnsDocument, type VpnFragment } from "../api/generated";
import { topicsOf } from "../api/live";
import { useQuery } from "../api/useQuery";
import { DialogButton } from "../forms/Dialog";
import { TextField } from "../forms/fields";
import { Form } from "../forms/Form";
import type { FormValues } from "../forms/FormValues";
import { RecordList } from "../lists/RecordList";
import { useSearchParams } from "../shell/router";
import { Badge } from "../ui/Badge";
import { RecordName } from "../ui/RecordName";
import { DeviceList } from "./DeviceList";

const TOPICS = topicsOf(["GlobalVPN", "GlobalVPNDevice"]);

export function VpnLists() {
  const chosen = useSearchParams().get("vpn");
  const oldest = useQuery(VpnsDocument, { pagination: { first: 1 } }, TOPICS).data?.list;
  // The first device creates `default`.
  const vpn = chosen ?? (oldest && (oldest.edges[0]?.node.metadata.name ?? "default"));
  return (
    <>
      <RecordList
        title="Networks"
        id="vpns"
        operation={VpnsDocument}
        scope={{}}
        topics={TOPICS}
        empty="No VPN yet. The first cluster or device creates one."
        columns={[
          {
            title: "Name",
            orderBy: "metadata.name",
            cell: (row) => <RecordName record={row} to={`?vpn=${row.metadata.name}`} />,
          },
          { title: "Gateway", look: "prose", cell: ({ gateway }) => <Gateway gateway={gateway} /> },
          { title: "Endpoint", look: "minor", cell: (row) => row.endpoint ?? row.reportedEndpoint },
          { title: "Network", look: "minor", cell: (row) => row.CIDR },
          { title: "Devices", look: "minor", cell: (row) => row.numAllocatedDevices },
          { title: "Actions", look: "controls", cell: (row) => <SetEndpoint vpn={row} /> },
        ]}
      />
      {vpn && <DeviceList key={vpn} vpn={vpn} />}
    </>
  );
}

function Gateway({ gateway }: Pick<VpnFragment, "gateway">) {
  if (!gateway)
    return (
      <span className="muted">
        None; run <code>fleetgraph gateway</code>
      </span>
    );
  return gateway.online ? <Badge tone="good">Online</Badge> : <Badge tone="bad">Offline</Badge>;
}

/** In an update, zero and empty text keep what is stored. */
const UNCHANGED = {
  CIDR: "",
  wgInterface: "",
  allocatableCIDRSuffix: 0,
  numReservedIPsForNonClusterUse: 0,
  numAllocatedClusterCIDRs: 0,
  numAllocatedDevices: 0,
};

function SetEndpoint({ vpn }: { vpn: VpnFragment }) {
  const { displayName, metadata, nonClusterUseAllowedIPs } = vpn;
  const save = (values: FormValues) =>
    mutate(UpdateVpnDocument, {
      vpn: {
        ...UNCHANGED,
        displayName,
        metadata,
        nonClusterUseAllowedIPs,
        endpoint: values.text("endpoint"),
      },
    });
  return (
    <DialogButton label="Set endpoint" subject={`of ${metadata.name}`} look="link">
      <Form submit="Save" action={save}>
        <TextField
          name="endpoint"
          label="Endpoint"
          placeholder="HOST:PORT"
          defaultValue={vpn.endpoint ?? ""}
          hint="Where devices reach the gateway. Empty means the address that it reports."
        />
      </Form>
    </DialogButton>
  );
}
