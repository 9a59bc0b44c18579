/** Where a new release goes, whether it comes from a chart or a template. */
import { ClusterField } from "../clusters/ClusterField";
import { TextField } from "../forms/fields";
import type { FormValues } from "../forms/FormValues";
import { navigate, pathTo } from "../shell/router";

export interface ReleaseKey {
  clusterName: string;
  name: string;
}

export function PlacementFields({ clusterName }: { clusterName?: string }) {
  return (
    <>
      {!clusterName && <ClusterField name="clusterName" label="Cluster" />}
      <div className="field-row">
        <TextField
          name="metadata.name"
          label="Name"
          required
          hint="Lowercase, digits and dashes."
        />
        <TextField
          name="metadata.namespace"
          label="Namespace"
          placeholder="default"
          hint="Created if it is missing."
        />
      </div>
    </>
  );
}

export function placementOf(values: FormValues, clusterName = values.text("clusterName")) {
  const name = values.text("metadata.name");
  return {
    clusterName,
    metadata: { name, namespace: values.optional("metadata.namespace") },
    show: () => navigate(pathTo("clusters", clusterName, "releases", name)),
  };
}
