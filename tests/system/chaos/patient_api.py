"""A client for experiments that are not about availability, and may run on a loaded machine."""

from tests.support.api.in_process import Api
from tests.support.waiting import eventually

PATIENCE = 300
"""Seconds. They only end a run that would hang."""


class PatientApi(Api):
    """Repeats a request whose error says to."""

    async def post(self, query, /, **variables):
        return await self.send({"query": query, "variables": variables})

    async def send(self, body, headers=None):
        async def attempt():
            sent = self.headers | (headers or {})
            answer = await self.http.post("/graphql", json=body, headers=sent, timeout=PATIENCE)
            errors = answer.json().get("errors", ())
            assert not any(each["extensions"]["retryable"] for each in errors), errors
            return answer

        return await eventually(attempt, PATIENCE, 0.5)
