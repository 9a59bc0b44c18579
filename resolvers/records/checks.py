"""The typed list of checks, for every status that has them."""

from entities.base import Document
from entities.records.check_results import CheckResult, check_results
from entities.records.status import Status
from resolvers.request.context import Call
from schema.fields import Fields

fields = Fields()


@fields.on(Status, "checkResults", list[CheckResult])
def results(call: Call) -> list[Document]:
    """What `checkList` and `checks` say, as one typed list in the steps' order."""
    return check_results(call.parent)
