import { useState } from "react";
import { mutate } from "../api/client";
import {
  AgentSetupDocument,
  AttachClusterDocument,
  ReplaceKubeconfigDocument,
} from "../api/generated";
import { useQuery } from "../api/useQuery";
import { DialogButton } from "../forms/Dialog";
import { FileTextField, NameFields, SelectField, TextField } from "../forms/fields";
import { Form } from "../forms/Form";
import type { FormValues } from "../forms/FormValues";
import { navigate, pathTo } from "../shell/router";
import { Copyable } from "../ui/Copyable";
import { Loaded } from "../ui/states";

export function AttachCluster() {
  return (
    <DialogButton label="Attach cluster" look="primary">
      <AttachForm />
    </DialogButton>
  );
}

async function attach(values: FormValues) {
  const names = values.names();
  await mutate(AttachClusterDocument, {
    cluster: {
      ...names,
      visibility: { mode: "private" },
      kubeconfig: values.raw("kubeconfig") || undefined,
      kubeconfigContext: values.optional("kubeconfigContext"),
    },
  });
  navigate(pathTo("clusters", names.metadata.name));
}

function AttachForm() {
  const [way, setWay] = useState("kubeconfig");
  return (
    <Form submit="Attach" action={attach}>
      <NameFields />
      <SelectField
        name="way"
        label="Connection"
        value={way}
        onChange={(event) => setWay(event.target.value)}
        options={[
          ["kubeconfig", "The server dials the cluster"],
          ["agent", "An agent in the cluster dials the server"],
        ]}
        hint={
          way === "agent"
            ? "For clusters behind NAT. The server needs an https address. The commands to run come next."
            : "Attaching changes nothing in the cluster."
        }
      />
      {way === "kubeconfig" && <KubeconfigFields />}
    </Form>
  );
}

function KubeconfigFields() {
  return (
    <>
      <FileTextField
        name="kubeconfig"
        label="Kubeconfig"
        required
        hint={
          <>
            It must embed a token or a certificate. If yours runs a plugin, use{" "}
            <code>fleetgraph cluster attach</code>.
          </>
        }
      />
      <TextField name="kubeconfigContext" label="Context" placeholder="The current one" />
    </>
  );
}

export function ReplaceKubeconfig({ name }: { name: string }) {
  const replace = (values: FormValues) =>
    mutate(ReplaceKubeconfigDocument, {
      name,
      kubeconfig: values.raw("kubeconfig"),
      context: values.optional("kubeconfigContext"),
    });
  return (
    <DialogButton label="Replace credentials">
      <Form submit="Replace" action={replace}>
        <KubeconfigFields />
      </Form>
    </DialogButton>
  );
}

export function AgentSetup({ name }: { name: string }) {
  return (
    <DialogButton label="Agent setup">
      <AgentCommands name={name} />
    </DialogButton>
  );
}

function AgentCommands({ name }: { name: string }) {
  return (
    <Loaded query={useQuery(AgentSetupDocument, { name })}>
      {({ steps }) => (
        <>
          <p>Run these where kubectl is an admin of the cluster. The first holds a secret.</p>
          {steps?.map(({ title, command }) => (
            <Copyable key={title} label={title} text={command} />
          ))}
        </>
      )}
    </Loaded>
  );
}
