"""Admission plugins."""

from typing import Any

from entities.admission.plugin import AdmissionPlugin
from entities.base import Document
from entities.built_clusters.cluster import ClusterStatus
from resolvers.request.context import Call
from schema.fields import Fields
from services.admission import review

fields = Fields()


@fields.query("infra_listAdmissionPlugins", list[AdmissionPlugin])
def list_admission_plugins(call: Call) -> list[Document]:
    """The admission plugins that operators have registered, for a cluster's `spec.plugins`."""
    return review.list_plugins(call.backend.admission, call.caller)


@fields.on(ClusterStatus, "pluginErrors", dict[str, Any] | None)
def plugin_errors(call: Call) -> Document | None:
    """Why an admission plugin's entry in `plugins` is missing or old, by its name."""
    return call.parent.get("pluginErrors")
