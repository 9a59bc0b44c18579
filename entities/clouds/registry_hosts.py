"""The hosts of the clouds' own registries, which alone get a login made from a provider secret."""

import re
from urllib.parse import urlsplit

from entities.clouds.provider_secret import CloudProvider

_AWS_REGION = r"[a-z]{2,4}(?:-[a-z]{2,12}){1,2}-[0-9]{1,2}"
_ECR = re.compile(
    rf"[0-9]{{12}}\.(?:dkr\.ecr(?:-fips)?\.({_AWS_REGION})\.amazonaws\.com(?:\.cn)?"
    rf"|dkr-ecr(?:-fips)?\.({_AWS_REGION})\.on\.aws)"
)
_ARTIFACT_REGISTRY = re.compile(r"[a-z0-9-]+-docker\.pkg\.dev|((us|eu|asia)\.)?gcr\.io")

EXAMPLES = {
    CloudProvider.AWS: "oci://ACCOUNT.dkr.ecr.REGION.amazonaws.com/PATH",
    CloudProvider.GCP: "oci://LOCATION-docker.pkg.dev/PROJECT/REPOSITORY",
}


def cloud_of(repo_url: str) -> CloudProvider | None:
    if ecr_region(repo_url):
        return CloudProvider.AWS
    return CloudProvider.GCP if _ARTIFACT_REGISTRY.fullmatch(_registry(repo_url)) else None


def ecr_region(repo_url: str) -> str | None:
    found = _ECR.fullmatch(_registry(repo_url))
    return (found[1] or found[2]) if found else None


def _registry(repo_url: str) -> str:
    url = urlsplit(repo_url)
    return url.netloc.lower() if url.scheme == "oci" else ""
