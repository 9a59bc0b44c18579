import pytest

from entities.workloads.image_names import digest_in, parse_image, search_term

DIGEST = "sha256:" + "ab" * 32


@pytest.mark.parametrize(
    ("given", "pulled"),
    [
        ("nginx", "docker.io/library/nginx:latest"),
        ("nginx:1.27", "docker.io/library/nginx:1.27"),
        ("library/nginx", "docker.io/library/nginx:latest"),
        ("index.docker.io/nginx", "docker.io/library/nginx:latest"),
        ("acme/api:V1_b", "docker.io/acme/api:V1_b"),
        ("localhost/api", "localhost/api:latest"),
        ("localhost:5000", "docker.io/library/localhost:5000"),
        ("registry:5000/api", "registry:5000/api:latest"),
        ("[::1]:5000/a/b__c--d", "[::1]:5000/a/b__c--d:latest"),
        ("GHCR.io/acme/api", "ghcr.io/acme/api:latest"),
        (f"nginx@{DIGEST}", f"docker.io/library/nginx@{DIGEST}"),
        (f"nginx:1@{DIGEST}", f"docker.io/library/nginx:1@{DIGEST}"),
    ],
)
def test_a_name_is_completed_as_a_runtime_completes_it(given, pulled):
    assert str(parse_image(given).as_pulled()) == pulled
    assert str(parse_image(pulled)) == pulled


@pytest.mark.parametrize(
    "given",
    ["", "Nginx", "nginx:", "a b", "a//b", "nginx\n", "a=b", "ann:pw@host.test/a", "a" * 513],
)
def test_an_invalid_name_is_no_image_and_no_search(given):
    assert parse_image(given) is None
    with pytest.raises(ValueError, match="such as nginx"):
        search_term(given)


@pytest.mark.parametrize("given", ["sha256:abab", "nginx@sha256:abab", DIGEST + "a"])
def test_part_of_a_digest_is_refused_instead_of_read_as_a_tag(given):
    with pytest.raises(ValueError, match="whole digest"):
        search_term(given)


@pytest.mark.parametrize("start", ["", "docker://", "docker-pullable://nginx@", "ghcr.io/a/b@"])
def test_each_runtimes_image_id_gives_its_digest(start):
    assert digest_in(start + DIGEST) == DIGEST
