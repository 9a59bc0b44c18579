import type { ChartSourceOptionsFragment, HelmChartSpecIn } from "../api/generated";
import { CheckboxField, TextField } from "../forms/fields";
import type { FormValues } from "../forms/FormValues";

export function SourceOptions({ stored }: { stored?: ChartSourceOptionsFragment }) {
  return (
    <details>
      <summary>Cloud login, digest and schema</summary>
      <TextField
        name="spec.providerSecretName"
        label="Provider secret"
        hint="Logs in to ECR or Artifact Registry."
        defaultValue={stored?.providerSecretName ?? ""}
      />
      <TextField
        name="spec.chartDigest"
        label="Digest"
        placeholder="sha256:…"
        hint="Any other archive is refused."
        defaultValue={stored?.chartDigest ?? ""}
      />
      <CheckboxField
        name="spec.passCredentials"
        label="Send the login to other hosts that the index lists"
        defaultChecked={stored?.passCredentials}
      />
      <CheckboxField
        name="spec.skipSchemaValidation"
        label="Skip schema validation"
        defaultChecked={stored?.skipSchemaValidation}
      />
    </details>
  );
}

export function sourceOptionsOf(values: FormValues): HelmChartSpecIn {
  return {
    providerSecretName: values.text("spec.providerSecretName"),
    chartDigest: values.text("spec.chartDigest"),
    passCredentials: values.flag("spec.passCredentials"),
    skipSchemaValidation: values.flag("spec.skipSchemaValidation"),
  };
}
