/** The part of a new cluster's spec that depends on its cloud. */
import { useState } from "react";
import {
  RegionsDocument,
  SecretsDocument,
  type AwsAuthMechanism,
  type ClusterSpecIn,
} from "../api/generated";
import { useQuery } from "../api/useQuery";
import { SelectField, TextField } from "../forms/fields";
import type { FormValues } from "../forms/FormValues";
import { equalTo } from "../lists/useListState";
import { Link, pathTo } from "../shell/router";
import { formatProvider } from "../ui/format";
import { Failure, Loaded, Notice } from "../ui/states";

export type Cloud = "aws" | "gcp";

const PATHS = {
  aws: {
    secret: "spec.aws.credentials",
    region: "spec.aws.region",
    machine: "spec.aws.k3sMasters",
  },
  gcp: {
    secret: "spec.gcp.credentialsRef",
    region: "spec.gcp.region",
    machine: "spec.gcp.masterNodes",
  },
};

export function cloudSpec(values: FormValues): Partial<ClusterSpecIn> {
  const cloud = values.text("spec.cloudProvider") as Cloud;
  const secretRef = { name: values.text(PATHS[cloud].secret) };
  const region = values.text(PATHS[cloud].region);
  const type = values.optional(PATHS[cloud].machine);
  const apiCIDRs = values
    .optional("spec.apiCIDRs")
    ?.split(/[\s,]+/)
    .filter(Boolean);
  if (cloud === "gcp") {
    const masterNodes = type ? { machineType: type } : undefined;
    return { apiCIDRs, gcp: { region, credentialsRef: secretRef, masterNodes } };
  }
  const authMechanism = values.text("authMechanism") as AwsAuthMechanism;
  const k3sMasters = type ? { instanceType: type, nvidiaGpuEnabled: false } : undefined;
  return { apiCIDRs, aws: { region, credentials: { authMechanism, secretRef }, k3sMasters } };
}

export function CloudFields({ cloud }: { cloud: Cloud }) {
  const [chosen, setChosen] = useState<string>();
  const query = useQuery(SecretsDocument, {
    search: { cloudProviderName: equalTo(cloud) },
    pagination: { first: 1000, orderBy: "metadata.name" },
  });
  const secrets = query.data?.list?.edges.map(({ node }) => node) ?? [];
  const secret = secrets.find(({ metadata }) => metadata.name === chosen) ?? secrets[0];
  return (
    <Loaded query={query}>
      {() =>
        secret ? (
          <>
            <input type="hidden" name="authMechanism" value={secret.aws?.authMechanism ?? ""} />
            <div className="field-row">
              <SelectField
                name={PATHS[cloud].secret}
                label="Provider secret"
                options={secrets.map(({ metadata }) => metadata.name)}
                value={secret.metadata.name}
                onChange={(event) => setChosen(event.target.value)}
              />
              <RegionField
                key={secret.id}
                name={PATHS[cloud].region}
                secretName={secret.metadata.name}
              />
            </div>
            <div className="field-row">
              <TextField
                name={PATHS[cloud].machine}
                label="Machine type"
                placeholder="Default"
                hint="Of the control plane."
              />
              <TextField
                name="spec.apiCIDRs"
                label="API reachable from"
                placeholder="0.0.0.0/0"
                hint="Include the server’s own address."
              />
            </div>
          </>
        ) : (
          <Notice tone="warning">
            <Link to={pathTo("secrets")}>Add a provider secret</Link> for {formatProvider(cloud)}{" "}
            first.
          </Notice>
        )
      }
    </Loaded>
  );
}

function RegionField({ name, secretName }: { name: string; secretName: string }) {
  const { data, error, retry } = useQuery(RegionsDocument, { secretName });
  if (error) return <Failure error={error} retry={retry} />;
  const regions = data?.regions?.map((region) => region.name) ?? [];
  return (
    <SelectField
      name={name}
      label="Region"
      required
      options={[["", data ? "Choose…" : "Loading…"], ...regions]}
    />
  );
}
