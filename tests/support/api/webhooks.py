"""Webhooks through the API, and a receiver on loopback that checks what it gets."""

import base64
import json
from contextlib import contextmanager

from tests.support.components.canned_http import Answer, serving
from tests.support.waiting import eventually

SECRET = "whsec_" + base64.b64encode(b"a signing key of 32 bytes, known").decode()
WEBHOOK = """{
  id recordVersion spec { url secret format actions kinds clusterSelector }
  status { isReady retryAt } syncStatus { error }
}"""
DELIVERY = "{ id displayName state attempts responseStatus error event { id name } }"
CREATE = f"mutation ($w: WebhookIn!) {{ infra_createWebhook(webhook: $w) {WEBHOOK} }}"
UPDATE = f"mutation ($w: WebhookIn!) {{ infra_updateWebhook(webhook: $w) {WEBHOOK} }}"
GET = f"query ($name: String!) {{ infra_getWebhook(name: $name) {WEBHOOK} }}"
DELETE = "mutation ($name: String!) { infra_deleteWebhook(name: $name) }"
TEST = f"mutation ($name: String!) {{ infra_testWebhook(name: $name) {DELIVERY} }}"
RESEND = """mutation ($name: String!, $id: ID) {
  infra_resendWebhookDeliveries(name: $name, deliveryId: $id)
}"""
DELIVERIES = f"""query ($name: String!, $search: SearchWebhookDeliveries) {{
  infra_listWebhookDeliveries(
    name: $name, search: $search, pagination: {{first: 1000, sortDirection: ASC}}
  ) {{ edges {{ node {DELIVERY} }} }}
}}"""
QUICK = {"webhook_first_retry": 0.02, "webhook_longest_retry": 0.1, "webhook_after_refusal": 0}


def spec_for(url, **spec):
    """By default for new tokens, which are quick to make and need no cluster."""
    return {"url": url, "secret": SECRET, "actions": ["create"], "kinds": ["Token"]} | spec


def webhook_input(url, name="hook", **spec):
    return {"displayName": name, "metadata": {"name": name}, "spec": spec_for(url, **spec)}


async def create_webhook(api, url, name="hook", **spec):
    return await api.one(CREATE, w=webhook_input(url, name, **spec))


async def make_events(api, *names):
    for name in names:
        await api.with_role("viewer", name)


async def deliveries(api, name="hook", **variables):
    """Oldest first."""
    return await api.nodes(DELIVERIES, name=name, **variables)


async def deliveries_when(api, condition, name="hook"):
    async def probe():
        found = await deliveries(api, name)
        assert found, "there is none"
        assert condition(found), found
        return found

    return await eventually(probe)


async def settled(api, name="hook"):
    return await deliveries_when(api, lambda all_: "PENDING" not in states(all_), name)


def states(found):
    return [each["state"] for each in found]


class Receiver:
    def __init__(self, answer):
        self.url, self.requests, self.taken = None, [], []
        self.answer = answer

    def respond(self, request):
        self.requests.append(request)
        answer = self.answer(json.loads(request.body))
        if answer.status < 300:
            self.taken.append(request)
        return answer

    def answers(self, status, **headers):
        self.answer = lambda _body: Answer(status, headers=headers)

    def bodies(self, secret=SECRET):
        """Of those that it took, as the specification's own library verifies them."""
        import standardwebhooks

        verifier = standardwebhooks.Webhook(secret)
        return [verifier.verify(each.body, each.headers) for each in self.taken]

    @property
    def names(self):
        return [each["data"]["name"] for each in self.bodies()]


def ids_of(requests):
    return [each.headers["webhook-id"] for each in requests]


@contextmanager
def receiving(tls=None, port=0, answer=lambda _body: Answer(204)):
    receiver = Receiver(answer)
    with serving(receiver.respond, tls, port) as origin:
        receiver.url = f"{origin}/services/marker-secret?key=a%2Fb"
        yield receiver
