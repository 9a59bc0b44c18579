"""Logins to Elastic Container Registry."""

import base64

from adapters.aws.api import Api
from entities.charts.chart import RepoCredentials
from entities.clouds.cloud import CloudError, CloudFailure


async def ecr_login(api: Api) -> RepoCredentials:
    """It lasts 12 hours."""
    answer = await api.call("ecr", "get_authorization_token")
    try:
        pair = base64.b64decode(answer["authorizationData"][0]["authorizationToken"]).decode()
        username, password = pair.split(":", 1)
    except (LookupError, ValueError):
        raise CloudError(CloudFailure.TRANSIENT, "ECR answered without a login") from None
    return RepoCredentials(username, password, is_confined=True)
