"""Keeps dry runs from searching for a repository's password, which members may not read.

A dry run must say whether the password would change, and that answers a guess. Other write-only
credentials are keys, which are too long to guess. A real apply replaces what it guesses wrong.
"""

from collections.abc import Iterator
from datetime import timedelta
from hmac import compare_digest

from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import take_lock
from entities.access.accounts import secret_digest
from entities.access.rules import Caller
from entities.base import now
from entities.charts.change import whole_url
from entities.charts.repo_url import masked_url
from entities.errors import LimitExceeded
from entities.events.event import AUDIT, AuditAction
from entities.records.conditions import Above
from entities.records.record import MASK
from entities.releases.release import RELEASES, HelmRelease, HelmReleaseIn
from entities.releases.spec import ReleaseSecrets
from services.backend import Backend
from services.records import records
from services.releases.secrets import secrets_of

MAX_GUESSES_PER_HOUR = 10
"""For each release. Past it the right password is refused too, or the refusal would answer."""


def _guesses(
    release: HelmRelease, secrets: ReleaseSecrets, wanted: HelmReleaseIn
) -> Iterator[tuple[str, str]]:
    """Each with the stored secret. One in the repository's URL is a password too."""
    login, url = wanted.spec.repo_credentials, wanted.spec.chart_repo_url
    if login and secrets.repo_password and login.password not in ("", MASK):
        yield login.password, secrets.repo_password
    if url and url != masked_url(url) == release.spec.chart_repo_url:
        yield url, whole_url(release.spec, secrets)


async def count_guess(
    backend: Backend, caller: Caller, release: HelmRelease, wanted: HelmReleaseIn
) -> None:
    """`backend.store` is the dry run's transaction."""
    if not (pairs := list(_guesses(release, secrets_of(backend, release), wanted))):
        return
    guess, stored = (secret_digest(repr(side)) for side in zip(*pairs, strict=True))

    async def count(tx: Store) -> None:
        await take_lock(tx, f"password-guess/{release.id}")
        recent = {
            "subjectId": release.id,
            "action": AuditAction.COMPARE_CREDENTIAL,
            "creationTime": Above(now() - timedelta(hours=1)),
        }
        earlier = await tx.records(AUDIT, caller.whole_account).documents(recent, ["_id"])
        if len(earlier) >= MAX_GUESSES_PER_HOUR:
            raise LimitExceeded(
                f"Dry runs have sent {MAX_GUESSES_PER_HOUR} repository passwords other than this "
                f"release's within an hour. Send {MASK} as the password, or try again later."
            )
        if not compare_digest(guess, stored):
            message = "A dry run sent a repository password that is not the stored one."
            await records.audit(
                tx,
                caller,
                AuditAction.COMPARE_CREDENTIAL,
                RELEASES,
                release.document(),
                message=message,
            )

    # The dry run's own transaction is discarded, so the event needs another.
    apart = backend.store.apart()
    await backend.store.slow_call(("guess", release.id, guess), lambda: apart.transaction(count))
