import { useState, type ReactNode } from "react";
import { DialogButton, type DialogButtonProps } from "./Dialog";
import { TextField } from "./fields";
import { Form } from "./Form";
import type { FormValues } from "./FormValues";

interface Props extends Omit<DialogButtonProps, "children"> {
  /** The text that the user must type to confirm. */
  name: string;
  consequence: string;
  action: (values: FormValues) => Promise<unknown>;
  /** Further fields. */
  children?: ReactNode;
}

export function DestructiveButton(props: Props) {
  const { label, name, subject = name, look = "link destructive", needs } = props;
  return (
    <DialogButton label={label} subject={subject} look={look} needs={needs}>
      <Confirmation {...props} />
    </DialogButton>
  );
}

function Confirmation({ label, name, consequence, action, children }: Props) {
  const [typed, setTyped] = useState("");
  return (
    <Form submit={label} action={action} isDangerous isDisabled={typed.trim() !== name}>
      <p>{consequence}</p>
      <TextField
        name="confirmation"
        label={`Type ${name} to confirm`}
        onChange={(event) => setTyped(event.target.value)}
      />
      {children}
    </Form>
  );
}
