import { useState } from "react";
import { mutate } from "../api/client";
import {
  CreateTokenDocument,
  RevokeTokenDocument,
  TokensDocument,
  type CreateTokenMutation,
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
import { Badge } from "../ui/Badge";
import { Copyable } from "../ui/Copyable";
import { Empty, Notice } from "../ui/states";
import { Time } from "../ui/Time";

const ROLES: Role[] = ["viewer", "member", "admin", "guest"];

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
        { title: "ID", look: "minor", cell: ({ id }) => <code>{id}</code> },
        { title: "Role", cell: ({ role, isOperator }) => (isOperator ? "operator" : role) },
        {
          ...expires,
          cell: (token) => (
            <>
              {expires.cell(token)}{" "}
              {token.createdByToken?.cappedExpiry && <Badge tone="warning">Capped</Badge>}
            </>
          ),
        },
        {
          title: "Created by",
          look: "minor",
          cell: ({ createdBy, createdByToken }) => (
            <>
              {createdBy.userName}
              {createdByToken && (
                <div>
                  with <code>{createdByToken.recordId}</code>
                </div>
              )}
            </>
          ),
        },
        created,
        {
          title: "Actions",
          look: "controls",
          cell: ({ id, name }) => (
            <DestructiveButton
              label="Revoke"
              name={name}
              consequence="Whoever uses this token loses access at once. Tokens that it created keep working."
              action={() => mutate(RevokeTokenDocument, { id })}
            />
          ),
        },
      ]}
    />
  );
}

function TokenForm() {
  const [issued, setIssued] = useState<CreateTokenMutation["token"]>();

  async function create(values: FormValues) {
    const token = {
      name: values.text("name"),
      role: values.text("role") as Role,
      expiresInSeconds: values.number("expiresInSeconds"),
    };
    setIssued((await mutate(CreateTokenDocument, { token })).token);
  }

  if (issued) {
    const { secret, expiresAt, createdByToken } = issued;
    return (
      <>
        <Notice tone="warning">Copy it now. It is shown only once.</Notice>
        {expiresAt && createdByToken?.cappedExpiry && (
          <Notice tone="warning">
            It expires <Time at={expiresAt} isDeadline />, sooner than you asked: it cannot outlast
            the token {createdByToken.name}, which you signed in with.
          </Notice>
        )}
        <Copyable label="Token" text={secret ?? ""} />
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
          hint="Viewers read, members also change, admins also manage tokens. Guests have only their grants."
        />
        <ExpiryField name="expiresInSeconds" />
      </div>
    </Form>
  );
}
