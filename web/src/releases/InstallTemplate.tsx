import { useState } from "react";
import { mutate } from "../api/client";
import {
  InstallTemplateDocument,
  TemplatesDocument,
  type TemplateFieldFragment,
} from "../api/generated";
import { useQuery } from "../api/useQuery";
import { DialogButton } from "../forms/Dialog";
import { CheckboxField, NumberField, SelectField, TextField } from "../forms/fields";
import { Form } from "../forms/Form";
import type { FormValues } from "../forms/FormValues";
import { formatValue } from "../ui/format";
import { Empty, Loaded } from "../ui/states";
import { PlacementFields, placementOf } from "./placement";

export function InstallTemplate({ clusterName }: { clusterName?: string }) {
  return (
    <DialogButton label="Install template">
      <TemplateForm clusterName={clusterName} />
    </DialogButton>
  );
}

function TemplateForm(props: { clusterName?: string }) {
  const query = useQuery(TemplatesDocument, {});
  const [chosen, setChosen] = useState<string>();
  const templates = (query.data?.categories ?? []).flatMap(({ category, items }) =>
    items
      .filter(({ active }) => active)
      .map((item) => ({ ...item, category, id: `${category}/${item.name}` })),
  );
  const template = templates.find(({ id }) => id === chosen) ?? templates[0];
  if (!template) {
    return (
      <Loaded query={query}>
        {() => <Empty>This server has no templates. Install a chart.</Empty>}
      </Loaded>
    );
  }

  const install = async (values: FormValues) => {
    const { clusterName, metadata, show } = placementOf(values, props.clusterName);
    // The server reads numbers from text, and takes empty text as the default.
    const answers = template.fields.map(({ name, inputType }) => {
      const path = `fields.${name}`;
      return [name, inputType === "Boolean" ? values.flag(path) : values.text(path)] as const;
    });
    await mutate(InstallTemplateDocument, {
      clusterName,
      service: {
        category: template.category,
        template: template.name,
        metadata,
        fields: Object.fromEntries(answers),
      },
    });
    show();
  };

  return (
    <Form submit="Install" action={install}>
      <SelectField
        name="template"
        label="Template"
        options={templates.map(({ id, displayName }) => [id, displayName])}
        value={template.id}
        onChange={(event) => setChosen(event.target.value)}
        hint={template.description}
      />
      <PlacementFields clusterName={props.clusterName} />
      <div className="field-grid" key={template.id}>
        {template.fields.map((field) => (
          <Question key={field.name} field={field} />
        ))}
      </div>
    </Form>
  );
}

function Question({ field }: { field: TemplateFieldFragment }) {
  const shared = {
    name: `fields.${field.name}`,
    label: field.displayUnit ? `${field.label} (${field.displayUnit})` : field.label,
    hint: field.description,
  };
  if (field.inputType === "Boolean") {
    return <CheckboxField {...shared} defaultChecked={field.defaultValue === true} />;
  }
  const defaultValue = formatValue(field.defaultValue ?? "");
  const typed = { ...shared, defaultValue, required: field.required && !defaultValue };
  if (field.choices) {
    const choices = field.choices.map(formatValue);
    return <SelectField {...typed} options={defaultValue ? choices : ["", ...choices]} />;
  }
  return field.inputType === "String" ? (
    <TextField {...typed} />
  ) : (
    <NumberField {...typed} step="any" />
  );
}
