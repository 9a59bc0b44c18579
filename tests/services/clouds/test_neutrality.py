import re
from pathlib import Path

import pytest

import services
from adapters.cloud import Clouds
from adapters.gcp import GcpCloud
from entities.clouds.providers import PROVIDERS
from entities.egress import EgressPolicy
from entities.errors import Unsupported

_WORDS = {*PROVIDERS, "amazon", "ec2", "ecr", "gce", "google"}


def clouds_named_in(text):
    words = re.findall(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*", text)
    return _WORDS & {each.lower() for each in words}


@pytest.mark.parametrize("text", ["spec.aws", "gcp_key", "AwsKeys", "AWSPoolType", "on_EC2"])
def test_a_cloud_is_found_in_any_style_of_name(text):
    assert clouds_named_in(text)


def test_no_module_in_services_names_a_cloud():
    modules = list(Path(services.__file__).parent.rglob("*.py"))
    assert modules
    named = {str(each): clouds_named_in(each.read_text()) for each in modules}
    assert {path: words for path, words in named.items() if words} == {}


@pytest.mark.parametrize("provider", ["azure", "hosted", "byok", "unheard-of"])
def test_a_provider_without_an_adapter_is_refused(backend, provider):
    with pytest.raises(Unsupported, match=f"{provider} is not supported"):
        backend.cloud_sites.clouds[provider]


def test_a_listed_cloud_must_be_given_its_adapter(backend):
    with pytest.raises(ValueError, match="no adapter is given for aws"):
        Clouds(backend.keys, [GcpCloud(None, EgressPolicy())], "")
