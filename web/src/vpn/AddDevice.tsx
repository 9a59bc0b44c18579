import { useState } from "react";
import { mutate } from "../api/client";
import { AddDeviceDocument } from "../api/generated";
import { DialogButton } from "../forms/Dialog";
import { ExpiryField, NameFields, TextField } from "../forms/fields";
import { Form } from "../forms/Form";
import type { FormValues } from "../forms/FormValues";
import { DeviceConfig } from "./DeviceConfig";

export function AddDevice({ vpn }: { vpn: string }) {
  return (
    <DialogButton label="Add device" look="primary">
      <DeviceForm vpn={vpn} />
    </DialogButton>
  );
}

function DeviceForm({ vpn }: { vpn: string }) {
  const [added, setAdded] = useState<string>();
  if (added) return <DeviceConfig vpn={vpn} name={added} />;

  async function add(values: FormValues) {
    const device = {
      ...values.names(),
      globalVPNName: vpn,
      publicKey: values.optional("publicKey"),
      expiresInSeconds: values.number("expiresInSeconds"),
    };
    await mutate(AddDeviceDocument, { device });
    setAdded(device.metadata.name);
  }

  return (
    <Form submit="Add" action={add} staysOpen>
      <p>
        It joins the VPN <strong>{vpn}</strong>.
      </p>
      <NameFields />
      <ExpiryField name="expiresInSeconds" />
      <TextField
        name="publicKey"
        label="Public key"
        hint="Optional. Without one, the server makes the keys and shows a QR code."
      />
    </Form>
  );
}
