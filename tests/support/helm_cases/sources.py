"""Charts, repositories and registries of every kind that Helm takes."""


async def case_a_range_in_a_public_repository(pair):
    for version in ("1.0.0", "1.1.0", "2.0.0"):
        pair.publish(version)

    await pair.install(chartVersion="^1", values={"turn": 1})
