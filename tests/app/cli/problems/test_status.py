import json

from tests.support.problems import Mirror, crashing


async def test_the_exit_code_tells_well_from_unwell_and_unknown(cli, api, backend):
    prod = await Mirror.of(api, backend)
    well = await cli("status")
    assert (well.code, well.out) == (0, "Nothing is wrong.\n")

    await prod.report("warnings", reason="PERMISSION")
    unknown = await cli("status")
    assert (unknown.code, unknown.lines[0]) == (7, "No problem is known.")
    assert unknown.rows[-1][:4] == ["prod", "It", "withholds", "warnings."]

    await prod.put(crashing("api", namespace="shop"))
    unwell = await cli("status", "-c", "prod", "-n", "shop")
    assert (unwell.code, unwell.rows[1][:4]) == (6, ["prod", "shop", "pod/api", "CRASH_LOOP"])
    assert unwell.lines[1].endswith("exit code 3; 57 restarts.")
    assert (await cli("status", "-n", "default")).code == 7

    await prod.report("pods", reason="CATCHING_UP")
    assert "(last known) Container main" in (await cli("status")).out
    as_json = await cli("status", "-o", "json")
    (item,) = json.loads(as_json.out)["items"]
    assert (as_json.code, item["category"], item["stale"]) == (6, "CRASH_LOOP", True)


async def test_a_mistyped_or_empty_place_is_an_error(cli):
    missing = await cli("status", "--cluster", "prdo")
    assert (missing.code, missing.out) == (1, "")
    assert "'prdo'" in missing.err
    assert (await cli("status", "--namespace", "")).code == 2
