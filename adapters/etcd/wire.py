"""The messages of `etcdserverpb`, as far as they are used. They are alike in etcd 3.4 to 3.6."""

from adapters.protobuf_messages import message_classes

MESSAGES = message_classes(
    {
        "Nothing": (),
        "MemberId": ("uint64 id",),
        "Header": ("uint64 cluster_id", "uint64 member_id", "int64 revision"),
        "Status": (
            *("Header header", "string version", "int64 size", "uint64 leader"),
            *("uint64 raft_index", "uint64 raft_term", "uint64 applied_index"),
            *("repeated string errors", "int64 size_in_use", "bool is_learner"),
        ),
        "Member": (
            *("uint64 id", "string name", "repeated string peer_urls"),
            *("repeated string client_urls", "bool is_learner"),
        ),
        "Members": ("Header header", "repeated Member members"),
        "SnapshotPart": ("Header header", "uint64 remaining_bytes", "bytes blob"),
        "RangeRequest": (
            *("bytes key", "bytes range_end", "int64 limit", "int64 revision", "enum sort_order"),
            *("enum sort_target", "bool serializable", "bool keys_only", "bool count_only"),
        ),
        "KeyValue": (
            *("bytes key", "int64 create_revision", "int64 mod_revision", "int64 version"),
            "bytes value",
        ),
        "Range": ("Header header", "repeated KeyValue entries", "bool more", "int64 count"),
    }
)
