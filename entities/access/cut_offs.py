"""Cut-offs: sign-in subjects who are refused, whatever their issuer and the rules say."""

from datetime import datetime
from typing import Annotated

from entities.base import Internal, Model
from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.visibility import Hidden


class CutOff(Record):
    """A sign-in subject whose JWTs, sessions and kubeconfigs are refused."""

    subject: str
    """Its `userId`."""
    every_account: bool
    """True for an operator's cut-off. An admin's holds in that account, and not for operators."""
    lifted_at: Annotated[datetime | None, Internal] = None
    """The record stays, so that what was issued before this time does not work again."""

    def refuses(self, issued_at: float | None) -> bool:
        if self.lifted_at is None:
            return True
        # Issuers count in whole seconds.
        return issued_at is not None and issued_at < int(self.lifted_at.timestamp())


class CutOffResult(Model):
    """A cut-off, and what the subject made in this account that still works."""

    cut_off: CutOff
    """The record."""
    token_ids: list[str]
    """The API tokens that it created. Revoke those whose secret it may have kept."""
    device_names: list[str]
    """Its VPN devices. Delete them to end its access to the networks."""


CUT_OFFS = Kind(
    CutOff,
    "cut-off",
    "cutOffs",
    name_path="subject",
    key=("subject",),
    orders={},
    visibility=Hidden.FROM_GUESTS,
)
