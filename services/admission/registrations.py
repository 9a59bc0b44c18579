"""Noting which admission plugins have to hear of a cluster's end."""

import orjson

from adapters.admission import AdmissionPlugins
from adapters.mongo.store import Store
from entities.admission.definition import Definition
from entities.admission.registration import REGISTRATIONS, Registration
from entities.records.record import SYSTEM
from services.built_clusters.builder import C, ClusterBuilder


async def register(
    tx: Store, plugins: AdmissionPlugins, builder: ClusterBuilder[C], cluster: C
) -> None:
    """Call it in the transaction that writes the cluster."""
    if not cluster.spec.plugins:
        return
    definition = Definition.stored(cluster, builder.as_input(cluster))
    # It would be out of date by the time it is sent.
    del definition.envelope["status"]
    registrations = tx.records(REGISTRATIONS, cluster.account_name)
    known = {each.plugin_name: each for each in await registrations.all({"clusterId": cluster.id})}
    for use in cluster.spec.plugins:
        if (plugin := plugins.registered.get(use.name)) is None:
            continue
        text = orjson.dumps(definition.document_for(plugin)).decode()
        if (before := known.get(use.name)) is None:
            registration = Registration(
                account_name=cluster.account_name,
                display_name=use.name,
                created_by=SYSTEM,
                cluster_name=cluster.metadata.name,
                cluster_id=cluster.id,
                plugin_name=use.name,
                definition=text,
            )
            await registrations.insert(registration)
        elif before.definition != text:
            after = before.model_copy(update={"definition": text}).revised(SYSTEM)
            await registrations.save(before, after)
