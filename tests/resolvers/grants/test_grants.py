from tests.support.api import grants
from tests.support.api.manifests import apply, attached, manifest, outcomes


async def test_a_grant_is_applied_with_the_cluster_that_it_names(api, backend):
    spec = {"subjects": ["shop-team"], "role": "member", "clusterNames": ["prod"]}
    given = manifest("Grant", "shop", spec=spec), attached("prod")

    assert outcomes(await apply(api, *given)) == {"prod": "created", "shop": "created"}
    assert outcomes(await apply(api, *given)) == {"prod": "unchanged", "shop": "unchanged"}
    guest = await grants.guest_with(api, clusterSelector="*")
    assert (await backend.authenticator.authenticate(guest.token, None, "")).rights
