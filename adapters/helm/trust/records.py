"""Which of Helm's records a release may act on."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from adapters.helm.errors import HelmError, cluster_errors
from adapters.helm.state import Revision
from adapters.helm.storage import Record, Storage, no_revision, secret_prefix
from adapters.helm.targets import targets_of, with_metadata
from adapters.helm.trust.relay import CheckedRecords, annotations_of, is_marked_as_its
from adapters.kubernetes import KubeClient

_POLICY = "helm.sh/resource-policy"


@dataclass(frozen=True)
class Trust:
    digests: list[str]
    """Of the revisions that are known to be genuine. It is added to, for the caller to keep."""
    is_shared: Callable[[], Awaitable[bool]]
    """Whether somebody with fewer rights may have written to the namespace by now."""


class Untrusted(HelmError):
    def __init__(self, revision: int, consequence: str) -> None:
        super().__init__(
            f"The server cannot vouch for revision {revision}: members of the namespace, who have "
            f"fewer rights than the release, may have written Helm's record of it. {consequence}"
        )


class RecordGuard:
    """Without a `Trust`, it takes each record as genuine."""

    def __init__(
        self, client: KubeClient, storage: Storage, namespace: str, name: str, trust: Trust | None
    ) -> None:
        self._client, self._storage, self._trust = client, storage, trust
        self._namespace, self._name = namespace, name

    def vouch_for(self, digest: str) -> None:
        if self._trust and digest not in self._trust.digests:
            self._trust.digests.append(digest)

    async def trusts(self, revision: Revision) -> bool:
        if self._trust and revision.digest not in self._trust.digests:
            if await self._trust.is_shared():
                return False
            self.vouch_for(revision.digest)
        return True

    async def require_trusted(self, revision: Revision) -> None:
        if not await self.trusts(revision):
            raise Untrusted(revision.revision, "Repair the release to deploy it again.")

    async def for_deploy(self) -> CheckedRecords | None:
        """None if Helm may read whatever it finds."""
        if not await self.is_shared():
            return None
        return await self._checked(await self._storage.every_record())

    async def for_rollback(self, revision: int) -> tuple[Record, CheckedRecords | None]:
        """Helm reads the target by its Secret's name."""
        records = await self._storage.every_record()
        name = f"{secret_prefix(self._name)}{revision}"
        if (target := next((it for it in records if it.secret_name == name), None)) is None:
            raise no_revision(revision)
        if not await self.trusts(target.summary):
            raise Untrusted(revision, "Update the release instead of going back to it.")
        return target, await self._checked(records) if await self.is_shared() else None

    async def for_uninstall(self, *, may_skip_hooks: bool) -> tuple[CheckedRecords | None, bool]:
        """With whether the chart's hooks have to be left out."""
        if not await self.is_shared():
            return None, False
        records = await self._storage.every_record()
        checked = await self._checked(records)
        last = max((it.summary.revision for it in records), default=0)
        for each in records:
            runs_hooks = each.summary.revision == last and each.has_uninstall_hooks
            if runs_hooks and not await self.trusts(each.summary):
                if not may_skip_hooks:
                    raise Untrusted(
                        last, "Its hooks were not run; skipHooks: true leaves them out."
                    )
                return checked, True
        return checked, False

    async def is_shared(self) -> bool:
        return self._trust is not None and await self._trust.is_shared()

    async def _checked(self, records: list[Record]) -> CheckedRecords:
        checksums = {each.secret_name: each.checksum for each in records}
        checked = CheckedRecords(self._namespace, self._name, checksums, self.vouch_for)
        for each in records:
            if await self.trusts(each.summary):
                checked.hook_names |= each.hook_names
            elif fault := await self._fault(each):
                remedy = f"Delete the Secret {each.secret_name!r}, and try again."
                raise Untrusted(each.summary.revision, f"{fault} {remedy}")
            else:
                checked.has_untrusted = True
        return checked

    async def _fault(self, record: Record) -> str:
        """Helm may delete what an untrusted record names only if it is marked as the release's."""
        namespace, name = self._namespace, self._name
        # An upgrade renders the chart for the namespace that its last revision names.
        if (record.text("namespace"), record.text("name")) != (namespace, name):
            return "It is that of another release."
        with cluster_errors():
            for target in await targets_of(self._client, record.text("manifest"), namespace):
                if live := await target.read():
                    declared = with_metadata(target.body, annotations={})["metadata"]["annotations"]
                    policy = annotations_of(live).get(_POLICY)
                    loses_policy = policy not in (None, declared.get(_POLICY))
                    if loses_policy or not is_marked_as_its(live, namespace, name):
                        return "It names an object that is not the release's to delete."
        return ""
