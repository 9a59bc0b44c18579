import { useState } from "react";
import { mutate } from "../api/client";
import {
  CreateTokenDocument,
  RevokeTokenDocument,
  TokensDocument,
  type Role,
} from "../api/generated";
import { topicsOf } from "../api/live";
import { useHasRole } from "../api/session";
import { DestructiveButton } from "../forms/DestructiveButton";
import { DialogButton } from "../forms/Dialog";
import { ExpiryField, SelectField, TextField } from "../forms/fields";
import { Form } from "../forms/Form";
import type { FormValues } from "../forms/FormValues";
import { created, expires } from "../lists/columns";
import { RecordList } from "../lists/RecordList";
import { Copyable } from "../ui/Copyable";
import { Empty, Notice } from "../ui/states";

const ROLES: Role[] = ["viewer", "member", "admin"];

export function TokenList() {
  if (!useHasRole("admin"))
    return <Empty>Only admins see tokens. Ask one if you need another.</Empty>;
  return (
    <RecordList
      title="Tokens"
      id="tokens"
      operation={TokensDocument}
      scope={{}}
      topics={topicsOf(["Event"])}
      defaultSort="displayName"
      filters={[{ name: "role", label: "Role", options: ROLES }]}
      empty="No tokens yet. Create one for each person or pipeline."
      actions={
        <DialogButton label="Create token" look="primary">
          <TokenForm />
        </DialogButton>
      }
      columns={[
        { title: "Name", orderBy: "displayName", cell: ({ name }) => name },
        { title: "Role", cell: ({ role, isOperator }) => (isOperator ? "operator" : role) },
        expires,
        { title: "Created by", look: "minor", cell: ({ createdBy }) => createdBy.userName },
        created,
        {
          title: "Actions",
          look: "controls",
          cell: ({ id, name }) => (
            <DestructiveButton
              label="Revoke"
              name={name}
              consequence="Whoever uses this token loses access at once."
              action={() => mutate(RevokeTokenDocument, { id })}
            />
          ),
        },
      ]}
    />
  );
}

function TokenForm() {
  const [secret, setSecret] = useState<string>();

  async function create(values: FormValues) {
    const token = {
      name: values.text("name"),
      role: values.text("role") as Role,
      expiresInSeconds: values.number("expiresInSeconds"),
    };
    setSecret((await mutate(CreateTokenDocument, { token })).token?.secret);
  }

  if (secret) {
    return (
      <>
        <Notice tone="warning">Copy it now. It is shown only once.</Notice>
        <Copyable label="Token" text={secret} />
      </>
    );
  }
  return (
    <Form submit="Create" action={create} staysOpen>
      <TextField name="name" label="Name" required hint="Its changes appear under this name." />
      <div className="field-row">
        <SelectField
          name="role"
          label="Role"
          options={ROLES}
          hint="Viewers read, members also change, admins also manage tokens."
        />
        <ExpiryField name="expiresInSeconds" />
      </div>
    </Form>
  );
}
