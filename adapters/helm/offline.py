"""Rendering a chart without a cluster."""

import io
import re
import tarfile

from adapters.helm.errors import HelmError

_ASKS_THE_CLUSTER = re.compile(rb"\blookup\b|\.Capabilities\b")
_NEVER_THE_CLUSTERS_DOING = re.compile(r"parse error at|values don't meet the specifications")


def may_differ_in_a_cluster(error: HelmError, archive: bytes) -> bool:
    """Whether a render that failed without a cluster could succeed with one."""
    if not error.permanent or "chart requires kubeVersion" in str(error):
        return True
    return not _NEVER_THE_CLUSTERS_DOING.search(str(error)) and _asks_the_cluster(archive)


def _asks_the_cluster(archive: bytes) -> bool:
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for entry in files:
            if not (entry.isfile() and (file := files.extractfile(entry))):
                continue
            if re.search(r"/charts/[^/_.][^/]*\.tgz$", entry.name):
                if _asks_the_cluster(file.read()):
                    return True
            elif "/templates/" in entry.name and _ASKS_THE_CLUSTER.search(file.read()):
                return True
    return False
