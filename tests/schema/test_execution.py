from resolvers.registry import build_schema
from schema import execution
from schema.execution import Executor
from schema.limits import QueryLimits


async def test_checked_queries_are_kept_up_to_a_total_length(monkeypatch):
    monkeypatch.setattr(execution, "_CHARACTERS_KEPT", 30_000)
    executor = Executor(build_schema(), QueryLimits())

    async def checked(number, length):
        query = f"query Q{number} {{ __typename }}".ljust(length)
        return (await executor.prepare(query, None, {}, anonymous=True)).checked

    short = [await checked(number, 30) for number in range(10)]
    assert [await checked(number, 30) for number in range(10)] == short
    long = [await checked(number, 10_000) for number in range(3)]
    assert await checked(2, 10_000) is long[2]
    assert await checked(0, 10_000) is not long[0]
