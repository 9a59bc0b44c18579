"""The values of a template's release, whether they are stored as a map or as YAML text."""

from functools import reduce

from entities.base import Document
from entities.errors import BadInput
from entities.releases.spec import ReleaseSecrets
from entities.releases.values import values_file
from entities.templates.template import MsvcTemplateEntry
from entities.templates.values import carried_over, merged
from entities.yaml.helm import read_documents


def current_values(secrets: ReleaseSecrets) -> Document:
    documents = (document.value for document in read_documents(secrets.values_yaml))
    return reduce(merged, documents, secrets.values)


def overlaid(secrets: ReleaseSecrets, overlay: Document) -> ReleaseSecrets:
    """Keeps a caller's YAML unchanged and appends a document, which Helm merges over it."""
    if not secrets.values_yaml or not overlay:
        return secrets.model_copy(update={"values": merged(secrets.values, overlay)})
    end = "" if secrets.values_yaml.endswith("\n") else "\n"
    text = f"{secrets.values_yaml}{end}---\n{values_file(overlay, None).decode()}"
    return secrets.model_copy(update={"values_yaml": text})


def with_lasting_values(
    template: MsvcTemplateEntry | None, stored: ReleaseSecrets, wanted: ReleaseSecrets
) -> ReleaseSecrets:
    """New values for a release, with the passwords and fixed fields that they leave out."""
    if template is None:
        return wanted
    try:
        overlay = carried_over(template, current_values(stored), current_values(wanted))
    except BadInput as error:
        form = "valuesYaml" if wanted.values_yaml else "values"
        raise error.under(f"release.spec.{form}") from None
    return overlaid(wanted, overlay)
