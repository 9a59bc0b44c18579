"""How large a chart and its repository may be, and how long they may take."""

MIB = 1024 * 1024

INDEX_BYTES = 128 * MIB
INDEX_VERSIONS = 300_000
ARCHIVE_BYTES = 20 * MIB
REGISTRY_ANSWER_BYTES = 4 * MIB
TAGS = 100_000
TAG_PAGES = 1000
REDIRECTS = 10
MANIFESTS = 32
"""Under one OCI index."""

UNPACKED_BYTES = 100 * MIB
"""Helm's own limit. Here it covers a chart together with its packed subcharts."""
ARCHIVE_ENTRIES = 20_000
ARCHIVE_NESTING = 10
SCHEMA_BYTES = 10 * MIB
SCHEMA_DOCUMENTS = 1000
FETCHED_SCHEMA_BYTES = 30 * MIB
SCHEMAS_AT_ONCE = 8

RESOLVE_SECONDS = 10
CONNECT_SECONDS = 15
