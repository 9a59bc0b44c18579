"""What `fleetgraph webhook` asks and prints."""

import time
from itertools import islice

from app.cli.client import api as transport
from app.cli.client.api import ApiClient
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.terminal import emit, note, say, table
from app.cli.exit_codes import TimedOut
from app.cli.kinds.columns import AGE, Column
from app.cli.options import Format
from app.cli.records.lookup import exactly, nodes, paged
from entities.errors import Unavailable

_FIELDS = """{
  id displayName creationTime state attempts lastAttemptAt responseStatus error
  event { id time action kind name clusterName namespace message }
}"""
_LIST = f"""query ($page: CursorPaginationIn, $name: String!, $search: SearchWebhookDeliveries) {{
  infra_listWebhookDeliveries(name: $name, pagination: $page, search: $search) {paged(_FIELDS)}
}}"""
_TEST = "mutation ($name: String!) { infra_testWebhook(name: $name) { id } }"
_GET = f"query ($id: ID!) {{ node(id: $id) {{ ... on WebhookDelivery {_FIELDS} }} }}"
_RESEND = """mutation ($name: String!, $id: ID) {
  infra_resendWebhookDeliveries(name: $name, deliveryId: $id)
}"""
_COLUMNS = (
    Column("ID", "id"),
    Column("EVENT", "displayName"),
    Column("NAME", "event.name"),
    Column("CLUSTER", "event.clusterName"),
    Column("STATE", "state", str.capitalize),
    Column("ATTEMPTS", "attempts"),
    AGE,
    Column("ERROR", "error"),
)
_POLL_SECONDS = 0.25
_TEST_SECONDS = 60


def print_deliveries(
    api: ApiClient, name: str, state: str | None, limit: int, output: Format
) -> None:
    variables = {"name": name, "search": {"state": exactly(state)} if state else None}
    newest = list(islice(nodes(api, _LIST, variables, limit + 1), limit + 1))
    found = newest[:limit][::-1]
    if output is Format.JSON:
        emit(as_json(found))
    elif not found:
        note("No deliveries found.")
    elif output is Format.YAML:
        emit(as_yaml(found))
    elif output is Format.NAME:
        say("\n".join(each["id"] for each in found))
    else:
        rows = [[column.cell(each) for column in _COLUMNS] for each in found]
        say(table([[column.header for column in _COLUMNS], *rows]))
    if newest[limit:]:
        note(f"These are the newest {limit}. --limit shows more.")


def try_out(api: ApiClient, name: str) -> None:
    delivery_id, deadline = api.one(_TEST, name=name)["id"], time.monotonic() + _TEST_SECONDS
    while (delivery := api.one(_GET, id=delivery_id))["state"] == "PENDING":
        if time.monotonic() > deadline:
            raise TimedOut(
                f"The test is still queued after {_TEST_SECONDS} s. Check with `fleetgraph doctor` "
                "that reconcilers are running."
            )
        transport.pause(_POLL_SECONDS)
    if delivery["state"] == "FAILED":
        raise Unavailable(f"The test of webhook/{name} failed. {delivery['error']}")
    say(f"webhook/{name} took the test: HTTP {delivery['responseStatus']}")


def queue_again(api: ApiClient, name: str, delivery_id: str | None) -> None:
    count = api.one(_RESEND, name=name, id=delivery_id)
    say(f"webhook/{name}: {count} {'delivery' if count == 1 else 'deliveries'} queued again")
