import { use, useId, useRef, type ComponentProps, type ReactNode } from "react";
import { Message } from "../ui/Message";
import { FieldFaults } from "./Form";

interface FieldProps {
  /** The input's path below the mutation's argument, by which violations find it. */
  name: string;
  label: string;
  hint?: ReactNode;
}

/** Values alone, or values with their labels. */
export type Options = (string | [string, string])[];

function useField({ name, label, hint }: FieldProps) {
  const id = useId();
  const fault = use(FieldFaults)[name];
  return {
    control: { id, name, "aria-invalid": Boolean(fault), "aria-describedby": `${id}-note` },
    caption: <label htmlFor={id}>{label}</label>,
    note: (
      <p id={`${id}-note`} className={fault ? "fault" : "hint"}>
        {fault ? <Message text={fault} /> : hint}
      </p>
    ),
  };
}

export function TextField({ name, label, hint, ...rest }: FieldProps & ComponentProps<"input">) {
  const { control, caption, note } = useField({ name, label, hint });
  return (
    <div className={rest.type === "checkbox" ? "field checkbox" : "field"}>
      {caption}
      <input autoCapitalize="none" {...control} {...rest} />
      {note}
    </div>
  );
}

export function SecretField(props: FieldProps & ComponentProps<"input">) {
  return <TextField type="password" autoComplete="off" {...props} />;
}

export function NumberField(props: FieldProps & ComponentProps<"input">) {
  return <TextField type="number" {...props} />;
}

export function CheckboxField(props: FieldProps & ComponentProps<"input">) {
  return <TextField type="checkbox" {...props} />;
}

export function OptionList({ options }: { options: Options }) {
  return options.map((option) => {
    const [value, label] = typeof option === "string" ? [option, option] : option;
    return (
      <option key={value} value={value}>
        {label}
      </option>
    );
  });
}

export type SelectProps = FieldProps & ComponentProps<"select">;

export function SelectField({
  name,
  label,
  hint,
  options,
  ...rest
}: SelectProps & { options: Options }) {
  const { control, caption, note } = useField({ name, label, hint });
  return (
    <div className="field">
      {caption}
      <select {...control} {...rest}>
        <OptionList options={options} />
      </select>
      {note}
    </div>
  );
}

/** Text that is pasted, or read from a file in the browser. */
export function FileTextField({
  name,
  label,
  hint,
  ...rest
}: FieldProps & ComponentProps<"textarea">) {
  const { control, caption, note } = useField({ name, label, hint });
  const area = useRef<HTMLTextAreaElement>(null);

  async function read(file?: File) {
    const text = await file?.text();
    if (text !== undefined && area.current) area.current.value = text;
  }

  return (
    <div className="field">
      {caption}
      <label className="file-choice">
        Read a file
        <input type="file" onChange={(event) => void read(event.target.files?.[0])} />
      </label>
      <textarea ref={area} rows={6} autoCapitalize="none" {...control} {...rest} />
      {note}
    </div>
  );
}

export function NameFields() {
  return (
    <div className="field-row">
      <TextField name="metadata.name" label="Name" required hint="Lowercase, digits and dashes." />
      <TextField name="displayName" label="Display name" hint="Optional." />
    </div>
  );
}

const HOUR = 3600;
export const LIFETIMES: Options = [
  [`${HOUR}`, "In 1 hour"],
  [`${8 * HOUR}`, "In 8 hours"],
  [`${24 * HOUR}`, "In 1 day"],
  [`${7 * 24 * HOUR}`, "In 7 days"],
  [`${30 * 24 * HOUR}`, "In 30 days"],
  [`${365 * 24 * HOUR}`, "In 1 year"],
];

/** Its value is in seconds. */
export function ExpiryField(props: Omit<SelectProps, "label">) {
  return <SelectField label="Expires" options={[["", "Never"], ...LIFETIMES]} {...props} />;
}
