import { mutate } from "../api/client";
import {
  InstallChartDocument,
  ReleaseSpecDocument,
  UpgradeReleaseDocument,
  type HelmChartSpecIn,
  type ReleaseSpecQuery,
} from "../api/generated";
import { useQuery } from "../api/useQuery";
import { DialogButton } from "../forms/Dialog";
import { CheckboxField, FileTextField, SecretField, TextField } from "../forms/fields";
import { Form } from "../forms/Form";
import type { FormValues } from "../forms/FormValues";
import { Loaded } from "../ui/states";
import { PlacementFields, placementOf, type ReleaseKey } from "./placement";
import { SourceOptions, sourceOptionsOf } from "./SourceOptions";

type StoredSpec = NonNullable<ReleaseSpecQuery["release"]>["spec"];

/** JSON is YAML, so values that were stored as a map can be edited as a values file. */
function valuesText(spec?: StoredSpec) {
  const hasMap = Object.keys(spec?.values ?? {}).length > 0;
  return spec?.valuesYaml || (hasMap ? JSON.stringify(spec?.values, null, 2) : "");
}

function ChartFields({ stored }: { stored?: StoredSpec }) {
  return (
    <>
      <TextField
        name="spec.chartRepoURL"
        label="Repository"
        placeholder="https://… or oci://…"
        defaultValue={stored?.chartRepoURL}
        required
      />
      <div className="field-row">
        <TextField name="spec.chartName" label="Chart" defaultValue={stored?.chartName} required />
        <TextField
          name="spec.chartVersion"
          label="Version"
          placeholder="The newest"
          defaultValue={stored?.chartVersion}
        />
      </div>
      <FileTextField
        name="spec.valuesYaml"
        label="Values"
        defaultValue={valuesText(stored)}
        hint="YAML or JSON."
      />
      <CheckboxField
        name="spec.wait"
        label="Be ready only once the workloads are"
        defaultChecked={stored?.wait}
      />
      {stored && (
        <CheckboxField
          name="spec.forceConflicts"
          label="Overwrite fields that others have set"
          defaultChecked={stored.forceConflicts}
        />
      )}
      <details>
        <summary>Repository login</summary>
        <div className="field-row">
          <TextField name="spec.repoCredentials.username" label="User name" />
          <SecretField
            name="spec.repoCredentials.password"
            label="Password"
            autoComplete="new-password"
          />
        </div>
      </details>
      <SourceOptions stored={stored} />
    </>
  );
}

function specOf(values: FormValues, stored?: StoredSpec): HelmChartSpecIn {
  const username = values.text("spec.repoCredentials.username");
  const password = values.raw("spec.repoCredentials.password");
  const text = values.raw("spec.valuesYaml");
  // A text area has only one kind of line end.
  const isEdited = text !== valuesText(stored).replaceAll("\r\n", "\n");
  const noValues = stored?.valuesYaml ? { valuesYaml: "" } : { values: {} };
  return {
    chartRepoURL: values.text("spec.chartRepoURL"),
    chartName: values.text("spec.chartName"),
    chartVersion: values.text("spec.chartVersion"),
    wait: values.flag("spec.wait"),
    forceConflicts: stored && values.flag("spec.forceConflicts"),
    repoCredentials: username || password ? { username, password } : undefined,
    ...sourceOptionsOf(values),
    ...(isEdited && (text.trim() ? { valuesYaml: text } : noValues)),
  };
}

export function InstallChart(props: { clusterName?: string }) {
  async function install(values: FormValues) {
    const { clusterName, metadata, show } = placementOf(values, props.clusterName);
    await mutate(InstallChartDocument, {
      clusterName,
      release: { metadata, spec: specOf(values) },
    });
    show();
  }
  return (
    <DialogButton label="Install chart" look="primary">
      <Form submit="Install" action={install}>
        <PlacementFields clusterName={props.clusterName} />
        <ChartFields />
      </Form>
    </DialogButton>
  );
}

export function UpgradeRelease(key: ReleaseKey) {
  return (
    <DialogButton label="Upgrade" subject={key.name}>
      <UpgradeForm {...key} />
    </DialogButton>
  );
}

function UpgradeForm({ clusterName, name }: ReleaseKey) {
  return (
    <Loaded query={useQuery(ReleaseSpecDocument, { clusterName, name })}>
      {({ release }) =>
        release && (
          <Form
            submit="Upgrade"
            action={(values) =>
              mutate(UpgradeReleaseDocument, {
                clusterName,
                version: release.recordVersion,
                release: { metadata: { name }, spec: specOf(values, release.spec) },
              })
            }
          >
            <ChartFields stored={release.spec} />
          </Form>
        )
      }
    </Loaded>
  );
}
