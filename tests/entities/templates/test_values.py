import pytest

from adapters.catalogue import Catalogue
from entities.errors import BadInput
from entities.releases.spec import ReleaseSecrets
from entities.templates.template import CatalogueFile
from entities.templates.values import current_values, install_values, outputs, with_lasting_values
from entities.yaml.text import read_yaml
from tests.support.api.templates import CATALOGUE

BROKER = CatalogueFile.model_validate(read_yaml(CATALOGUE)).categories[0].items[0]
POSTGRESQL = Catalogue().template("databases", "postgresql")


def faults(function, *args):
    with pytest.raises(BadInput) as caught:
        function(*args)
    return {each.path: each.message for each in caught.value.violations}


@pytest.mark.parametrize(
    ("sent", "value"),
    [
        (2, "2000m"),
        ("2", "2000m"),
        (" 1.1 ", "1100m"),
        (4.35, "4350m"),
        (".25", "250m"),
        ("", "500m"),
    ],
)
def test_a_number_is_multiplied_exactly_and_gets_its_unit(sent, value):
    assert install_values(BROKER, {"greeting": "hi", "cpu": sent}, {})["resources"]["cpu"] == value


@pytest.mark.parametrize(
    "sent", ["500m", "1,5", "nan", float("inf"), True, [1], "1e99", 10**400, "٣"]
)
def test_what_is_not_plainly_a_number_is_refused(sent):
    found = faults(install_values, BROKER, {"greeting": "hi", "cpu": sent}, {})
    assert found == {"cpu": "must be a number of vCPU, with no unit and no comma"}


def test_required_fields_and_choices_are_enforced():
    assert faults(install_values, BROKER, {"greeting": "", "replicas": "2"}, {}) == {
        "greeting": "is required",
        "replicas": "must be one of 1, 3",
    }


def test_a_callers_text_stays_text_in_values_and_outputs():
    values = install_values(BROKER, {"greeting": "${auth.password}/é: yes", "replicas": "3"}, {})
    password = values["auth"]["password"]
    assert values == {
        "auth": {"enabled": True, "password": password},
        "greeting": "${auth.password}/é: yes",
        "resources": {"cpu": "500m"},
        "replicas": 3,
    }
    (uri,) = outputs(BROKER, "mq", "apps", values)
    assert uri.value == f"amqp://:{password}@mq.apps.svc/%24%7Bauth.password%7D%2F%C3%A9%3A%20yes"
    assert install_values(BROKER, {"greeting": "hi"}, {})["auth"]["password"] != password


def test_an_output_is_left_out_when_a_part_of_it_is_unknown():
    shown = outputs(POSTGRESQL, "db", "apps", {"auth": {"username": "app"}})
    assert [each.name for each in shown] == ["host", "port", "username", "secret"]


@pytest.mark.parametrize(
    "wanted",
    [
        ReleaseSecrets(values={"image": "postgres:17.2"}),
        ReleaseSecrets(values={"image": "postgres:17.2", "auth": None}),
        ReleaseSecrets(values_yaml="image: postgres:17.2 # pinned"),
    ],
)
def test_new_values_keep_the_passwords_and_fixed_fields_that_they_leave_out(wanted):
    stored = ReleaseSecrets(values=install_values(POSTGRESQL, {"storage": 20}, {}))
    result = with_lasting_values(POSTGRESQL, stored, wanted)
    assert current_values(result) == {
        "image": "postgres:17.2",
        "auth": stored.values["auth"],
        "storage": {"size": "20Gi"},
    }
    assert result.values_yaml.startswith(wanted.values_yaml)
    assert with_lasting_values(POSTGRESQL, result, result) == result


def test_new_values_may_not_change_what_the_data_was_set_up_with():
    stored = ReleaseSecrets(values=install_values(POSTGRESQL, {}, {}))
    values = {"auth": {"password": "mine", "username": "me"}, "storage": {"size": "1Gi"}}
    assert faults(
        with_lasting_values, POSTGRESQL, stored, ReleaseSecrets(values=values)
    ).keys() == {
        "release.spec.values.auth.password",
        "release.spec.values.auth.username",
        "release.spec.values.storage.size",
    }
