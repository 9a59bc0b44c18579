from dataclasses import fields, replace


async def test_every_collaborator_follows_the_backend_into_a_transaction(backend):
    async def stores(tx):
        inside = replace(backend, store=tx)
        parts = [getattr(inside, each.name) for each in fields(inside)]
        return {type(each).__name__: each.store is tx for each in parts if hasattr(each, "store")}

    assert await backend.store.transaction(stores) == dict.fromkeys(
        ["ClusterConnector", "CloudSites", "Charts", "Authenticator", "BackupStorage"], True
    )
    assert backend.connector.store is backend.store
