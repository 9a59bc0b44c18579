import { useState } from "react";
import { mutate } from "../api/client";
import {
  CreateSecretDocument,
  UpdateSecretDocument,
  type AwsAuthMechanism,
  type CloudProviderSecretIn,
  type SecretFragment,
} from "../api/generated";
import { FileTextField, NameFields, SecretField, SelectField, TextField } from "../forms/fields";
import { Form } from "../forms/Form";
import type { FormValues } from "../forms/FormValues";
import { AccessCheck } from "./AccessCheck";

type Kind = AwsAuthMechanism | "gcp";

const KINDS: [Kind, string][] = [
  ["secret_keys", "AWS access keys"],
  ["assume_role", "An AWS role"],
  ["gcp", "A Google Cloud service account"],
];
const ACCESS_KEY = "aws.authSecretKeys.accessKey";
const SECRET_KEY = "aws.authSecretKeys.secretKey";
const ACCOUNT_ID = "aws.assumeRoleParams.awsAccountId";
const KEY_FILE = "gcp.serviceAccountJSON";

function credentialsOf(
  kind: Kind,
  values: FormValues,
): Omit<CloudProviderSecretIn, "displayName" | "metadata"> {
  if (kind === "gcp")
    return { cloudProviderName: "gcp", gcp: { serviceAccountJSON: values.text(KEY_FILE) } };
  const keys = { accessKey: values.text(ACCESS_KEY), secretKey: values.text(SECRET_KEY) };
  const proof =
    kind === "assume_role"
      ? { assumeRoleParams: { awsAccountId: values.text(ACCOUNT_ID) } }
      : { authSecretKeys: keys.accessKey || keys.secretKey ? keys : undefined };
  return { cloudProviderName: "aws", aws: { authMechanism: kind, ...proof } };
}

/** Adds a secret or replaces the credentials of a `stored` one, and then checks them. */
export function SecretForm({ stored }: { stored?: SecretFragment }) {
  const [kind, setKind] = useState<Kind>(
    stored ? (stored.aws?.authMechanism ?? "gcp") : "secret_keys",
  );
  const [savedName, setSavedName] = useState<string>();
  if (savedName)
    return <AccessCheck name={savedName} provider={kind === "gcp" ? "gcp" : "aws"} isNew />;

  async function save(values: FormValues) {
    const { displayName, metadata } = stored ?? values.names();
    const secret = { displayName, metadata, ...credentialsOf(kind, values) };
    if (stored) await mutate(UpdateSecretDocument, { secret });
    else await mutate(CreateSecretDocument, { secret });
    setSavedName(metadata.name);
  }

  return (
    <Form submit="Save and check" action={save} staysOpen>
      {!stored && (
        <>
          <NameFields />
          <SelectField
            name="aws.authMechanism"
            label="Kind"
            options={KINDS}
            value={kind}
            onChange={(event) => setKind(event.target.value as Kind)}
          />
        </>
      )}
      {kind === "secret_keys" && (
        <>
          <TextField
            name={ACCESS_KEY}
            label="Access key ID"
            required={Boolean(stored)}
            hint={!stored && "Leave both empty to get a CloudFormation stack that makes them."}
          />
          <SecretField
            name={SECRET_KEY}
            label="Secret access key"
            autoComplete="new-password"
            required={Boolean(stored)}
          />
        </>
      )}
      {kind === "assume_role" && (
        <TextField
          name={ACCOUNT_ID}
          label="AWS account ID"
          required
          hint="A CloudFormation stack that makes the role comes next."
        />
      )}
      {kind === "gcp" && (
        <FileTextField
          name={KEY_FILE}
          label="Key file"
          required
          hint="The service account’s JSON key."
        />
      )}
    </Form>
  );
}
