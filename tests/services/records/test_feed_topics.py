from adapters.mongo.reconciling.changes import Write
from entities.access.accounts import Role
from entities.access.rules import Scope
from entities.mirror.kinds import PODS
from entities.records.changes import RecordChangeType
from services.records.feed_topics import Audience, Audiences, Listener, Topic


def write(type_, identity=None):
    return Write(PODS.collection, "an-id", type_, True, identity, False)


async def test_a_write_is_offered_only_to_those_whom_it_may_concern(monkeypatch):
    audiences, offered, hear = Audiences(), [], Audience.hear
    monkeypatch.setattr(Audience, "hear", lambda *a: offered.append(hear(*a)))
    listeners = {
        Topic(PODS, Scope(account, Role.VIEWER), (("clusterName", f"c{number}"),)): Listener()
        for account in ("ours", "theirs")
        for number in range(100)
    }
    for topic, listener in listeners.items():
        audiences.join(topic, listener)
    concerned = listeners[Topic(PODS, Scope("ours", Role.VIEWER), (("clusterName", "c7"),))]

    identity = {"accountName": "ours", "clusterName": "c7", "metadata": {"name": "web"}}
    for each in (write(RecordChangeType.CREATED, identity), write(RecordChangeType.UPDATED)):
        audiences.offer(each)
        [change] = await concerned.take()
        assert (change.type, change.identity) == (each.type, identity)
    assert len(offered) == 2

    for topic, listener in listeners.items():
        audiences.leave(topic, listener)
    assert vars(audiences) == vars(Audiences())
