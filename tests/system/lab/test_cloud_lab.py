import pytest

pytestmark = [pytest.mark.slow, pytest.mark.full]


async def test_a_server_in_the_lab_answers_the_test_and_reaches_the_clouds(cloud_lab, tmp_path):
    async with cloud_lab.server(tmp_path) as server:
        assert await server.api.new_account()
    for url in (cloud_lab.aws.url, cloud_lab.gcp.url):
        status = await cloud_lab.lab.network.run("curl", "-so/dev/null", "-w%{http_code}", url)
        assert int(status) >= 200
