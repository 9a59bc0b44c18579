import type { ApiError } from "../api/errors";

export interface Faults {
  byField: Record<string, string>;
  /** The messages that belong to no field of the form. */
  general: string[];
}

export const NO_FAULTS: Faults = { byField: {}, general: [] };

const NAME_FIELDS = ["metadata.name", "domainName", "name"];

/** A field is named by its path below the mutation's argument, such as `spec.chartName`. */
export function placeViolations(error: ApiError, fields: string[]): Faults {
  const nameField = NAME_FIELDS.find((name) => fields.includes(name));
  if (error.code === "ALREADY_EXISTS" && nameField) {
    return { byField: { [nameField]: error.message }, general: [] };
  }
  if (error.violations.length === 0) return { byField: {}, general: [error.message] };

  const faults: Faults = { byField: {}, general: [] };
  for (const { path, message } of error.violations) {
    const field = fieldAt(path, fields);
    const sentence = message.charAt(0).toUpperCase() + message.slice(1);
    if (field) faults.byField[field] = [faults.byField[field], sentence].join(" ").trim();
    else faults.general.push(path ? `${path}: ${message}` : message);
  }
  return faults;
}

function fieldAt(path: string, fields: string[]) {
  const inner = path.replace(/^(records\.\d+|[^.]+)\./, "");
  return (
    fields.find((field) => field === inner || inner.startsWith(`${field}.`)) ??
    fields.find((field) => field.startsWith(`${inner}.`))
  );
}
