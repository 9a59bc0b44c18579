"""The `image` filter of pods and workloads."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator

from entities.names import Line
from entities.records.search import Condition, MatchFilterIn, MatchType, Search
from entities.workloads.image_names import search_term
from entities.workloads.images import IMAGE_TERMS


def _is_searchable(text: str) -> str:
    search_term(text)
    return text


ImageText = Annotated[Line, AfterValidator(_is_searchable)]


class ByImage(Search):
    image: ImageText | None = None
    """Any container has this image: a repository with any tag (`nginx`), one tag (`nginx:1.27`),
    or a digest that is pinned or running (`sha256:…`, `nginx@sha256:…`)."""

    def conditions(self) -> Iterator[Condition]:
        yield from super().conditions()
        if self.image is not None:
            match = MatchFilterIn(match_type=MatchType.EXACT, exact=search_term(self.image))
            yield Condition("image", IMAGE_TERMS, match)
