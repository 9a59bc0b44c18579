"""The fleet's images, which are added up from its pods and workloads and have no records."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from entities.base import Document, Model
from entities.records.paging import Page, Window
from entities.workloads.image_names import parse_image
from entities.workloads.images import images_in


class ImageInCluster(Model):
    """How much one cluster uses an image."""

    cluster_name: str
    """The cluster's name."""
    pod_count: int
    """How many of its pods have the image, in any phase."""
    workload_count: int
    """How many of its workloads have the image in their template."""
    stale: bool
    """True when these counts are as last seen, because the cluster is not being mirrored."""


class Image(Model):
    """An image that a pod or a workload names, for a container of any sort."""

    reference: str
    """Its full name: `nginx` is `docker.io/library/nginx:latest`."""
    repository: str
    """The full name without its tag and digest."""
    tag: str | None = None
    """Null for an image that is named by its digest alone."""
    digest: str | None = None
    """The digest that the name pins, if any."""
    running_digests: list[str]
    """The digests that its pods' nodes report. Several can mean that the tag has moved."""
    pod_count: int
    """How many pods have it, in any phase."""
    workload_count: int
    """How many workloads have it in their template."""
    clusters: list[ImageInCluster]
    """Those counts for each cluster that has it, by name."""


@dataclass(frozen=True)
class _ImageList:
    name: str = "Image"
    orders: Mapping[str, str] = field(default_factory=lambda: {"_id": "_id", "reference": "_id"})


IMAGES = _ImageList()


class ImageUse:
    """The images of one kind of record."""

    def __init__(self, groups: Iterable[tuple[Any, ...]], term: str | None) -> None:
        """Each group is an image set, a cluster and a count. With a `search_term`, the other
        images of a set are left out."""
        self._counts: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
        for image_set, cluster, count in groups:
            self._counts[image_set or ""].append((cluster, count))
        self.sets: defaultdict[str, set[str]] = defaultdict(set)
        self.digests: defaultdict[str, set[str]] = defaultdict(set)
        for image_set in self._counts:
            for reference, running in images_in(image_set):
                if term is None or term == running or term in _terms(reference):
                    self.sets[reference].add(image_set)
                    self.digests[reference].add(running)

    def by_cluster(self, reference: str) -> Counter[str]:
        counts: Counter[str] = Counter()
        for image_set in self.sets.get(reference, ()):
            for cluster, count in self._counts[image_set]:
                counts[cluster] += count
        return counts


def page_of_images(
    pods: ImageUse, workloads: ImageUse, stale: Collection[str], window: Window
) -> Page:
    references = sorted(pods.sets.keys() | workloads.sets.keys())
    descending = window.order.descending
    below, above = (window.before, window.after) if descending else (window.after, window.before)
    start = bisect_right(references, below.id) if below else 0
    end = max(start, bisect_left(references, above.id) if above else len(references))
    if window.from_end != descending:
        start = max(start, end - window.size)
    else:
        end = min(end, start + window.size)
    step = -1 if descending else 1
    images = [_image(each, pods, workloads, stale) for each in references[start:end][::step]]
    has_previous, has_next = (start > 0, end < len(references))[::step]
    return Page(images, has_previous, has_next, len(references))


def _terms(reference: str) -> list[str]:
    name = parse_image(reference)
    return name.terms() if name else []


def _image(reference: str, pods: ImageUse, workloads: ImageUse, stale: Collection[str]) -> Document:
    of_pods, of_workloads = pods.by_cluster(reference), workloads.by_cluster(reference)
    name = parse_image(reference)
    return (vars(name) if name else {"repository": reference}) | {
        "_id": reference,
        "reference": reference,
        "runningDigests": sorted(filter(None, pods.digests.get(reference, ()))),
        "podCount": of_pods.total(),
        "workloadCount": of_workloads.total(),
        "clusters": [
            {
                "clusterName": cluster,
                "podCount": of_pods[cluster],
                "workloadCount": of_workloads[cluster],
                "stale": cluster in stale,
            }
            for cluster in sorted(of_pods.keys() | of_workloads.keys())
        ],
    }
