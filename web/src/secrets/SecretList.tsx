import { mutate } from "../api/client";
import { DeleteSecretDocument, SecretsDocument, type SecretFragment } from "../api/generated";
import { topicsOf } from "../api/live";
import { DestructiveButton } from "../forms/DestructiveButton";
import { DialogButton } from "../forms/Dialog";
import { created } from "../lists/columns";
import { RecordList } from "../lists/RecordList";
import { formatProvider } from "../ui/format";
import { RecordName } from "../ui/RecordName";
import { AccessCheck } from "./AccessCheck";
import { SecretForm } from "./SecretForm";

export function SecretList() {
  return (
    <RecordList
      title="Secrets"
      id="secrets"
      operation={SecretsDocument}
      scope={{}}
      topics={topicsOf(["CloudProviderSecret"])}
      empty="No secrets yet. Members add one for each cloud account in which clusters are to be built."
      actions={
        <DialogButton label="Add secret" look="primary">
          <SecretForm />
        </DialogButton>
      }
      columns={[
        { title: "Name", orderBy: "metadata.name", cell: (row) => <RecordName record={row} /> },
        { title: "Provider", cell: (row) => formatProvider(row.cloudProviderName) },
        {
          title: "Signs in with",
          look: "minor",
          cell: ({ aws, gcp }) =>
            gcp?.clientEmail ?? aws?.assumeRoleParams?.roleARN ?? "Access keys",
        },
        created,
        { title: "Actions", look: "controls", cell: (row) => <SecretActions secret={row} /> },
      ]}
    />
  );
}

function SecretActions({ secret }: { secret: SecretFragment }) {
  const { name } = secret.metadata;
  return (
    <>
      <DialogButton label="Check" subject={name} look="link">
        <AccessCheck name={name} provider={secret.cloudProviderName} />
      </DialogButton>
      <DialogButton label="Replace" subject={name} look="link">
        <SecretForm stored={secret} />
      </DialogButton>
      <DestructiveButton
        label="Delete"
        name={name}
        consequence="The server forgets these credentials. They stay valid in the cloud."
        action={() => mutate(DeleteSecretDocument, { name })}
      />
    </>
  );
}
