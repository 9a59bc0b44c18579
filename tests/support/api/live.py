"""Logs and live manifests."""


def _field(name, selection="", **types):
    types = {"clusterName": "String!", "name": "String!"} | types
    declared = ", ".join(f"${each}: {type_}" for each, type_ in types.items())
    passed = ", ".join(f"{each}: ${each}" for each in types)
    return f"({declared}) {{ {name}({passed}) {selection} }}"


_LOG = {"namespace": "String!", "container": "String", "previous": "Boolean", "tailLines": "Int"}
_LOG |= {"sinceSeconds": "Int", "sinceTime": "Date"}
_OBJECT = {"kind": "String!", "namespace": "String", "apiVersion": "String", "group": "String"}

LOG = "query " + _field("infra_getPodLogs", "{ container text base64 truncated }", **_LOG)
FOLLOW = "subscription " + _field("infra_podLogs", "{ text }", **_LOG, follow="Boolean")
MANIFEST = "query " + _field("infra_getLiveManifest", **_OBJECT, managedFields="Boolean")
