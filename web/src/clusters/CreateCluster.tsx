import { useRef, useState } from "react";
import { mutate } from "../api/client";
import {
  CreateClusterDocument,
  type AvailabilityMode,
  type CloudProvider,
  type ClusterIn,
  type ClusterSpecIn,
  type Distribution,
  type PlannedRecordFragment,
} from "../api/generated";
import { DialogButton } from "../forms/Dialog";
import { ExpiryField, NameFields, SelectField, TextField, type Options } from "../forms/fields";
import { Form } from "../forms/Form";
import type { FormValues } from "../forms/FormValues";
import { navigate, pathTo } from "../shell/router";
import { formatProvider } from "../ui/format";
import { CloudFields, cloudSpec } from "./CloudFields";
import { ClusterField } from "./ClusterField";
import { Plan, planCluster } from "./Plan";

export const PROVIDERS: Options = ["hosted", "aws", "gcp"].map((each) => [
  each,
  formatProvider(each),
]);

export function CreateCluster() {
  return (
    <DialogButton label="Create cluster" look="primary">
      <CreateForm />
    </DialogButton>
  );
}

function clusterOf(values: FormValues): ClusterIn {
  const cloudProvider = values.text("spec.cloudProvider") as CloudProvider;
  const hostCluster = values.optional("spec.hosted.hostCluster");
  const spec: ClusterSpecIn = {
    cloudProvider,
    availabilityMode: values.text("spec.availabilityMode") as AvailabilityMode,
    distribution: values.optional("spec.distribution") as Distribution | undefined,
    version: values.optional("spec.version"),
    ...(cloudProvider === "hosted"
      ? hostCluster && { hosted: { hostCluster } }
      : cloudSpec(values)),
  };
  return { ...values.names(), ttlSeconds: values.number("ttlSeconds"), spec };
}

function CreateForm() {
  const [provider, setProvider] = useState("hosted");
  const [reviewed, setReviewed] = useState<{ cluster: ClusterIn; plan: PlannedRecordFragment }>();
  const edits = useRef(0);

  async function advance(values: FormValues) {
    if (reviewed) {
      await mutate(CreateClusterDocument, { cluster: reviewed.cluster });
      return navigate(pathTo("clusters", reviewed.cluster.metadata.name));
    }
    const cluster = clusterOf(values);
    const editsBefore = edits.current;
    const plan = await planCluster(cluster);
    if (edits.current === editsBefore) setReviewed({ cluster, plan });
  }

  function dropPlan() {
    edits.current += 1;
    setReviewed(undefined);
  }

  return (
    <Form submit={reviewed ? "Create" : "Show plan"} action={advance} onChange={dropPlan} staysOpen>
      <NameFields />
      <div className="field-row">
        <SelectField
          name="spec.cloudProvider"
          label="Provider"
          options={PROVIDERS}
          value={provider}
          onChange={(event) => setProvider(event.target.value)}
        />
        <ExpiryField name="ttlSeconds" />
      </div>
      {provider === "aws" || provider === "gcp" ? (
        <CloudFields key={provider} cloud={provider} />
      ) : (
        <ClusterField
          name="spec.hosted.hostCluster"
          label="Runs on"
          none="The server’s own machine"
          hint="On the server’s machine it has no nodes, and only operators may create it."
        />
      )}
      <div className="field-row">
        <SelectField
          name="spec.availabilityMode"
          label="Control plane"
          options={[
            ["dev", "Single"],
            ["HA", "Highly available"],
          ]}
        />
        <SelectField
          name="spec.distribution"
          label="Distribution"
          options={[["", "Default"], "k3s", "kubeadm"]}
        />
        <TextField name="spec.version" label="Version" placeholder="Default" />
      </div>
      {reviewed && <Plan plan={reviewed.plan} />}
    </Form>
  );
}
