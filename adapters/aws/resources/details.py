"""The keys of `Network.details`. Each holds an id or an ARN."""

NODE_GROUP = "nodeGroup"
API_GROUP = "apiGroup"
ADDRESS = "address"
TARGET_GROUP = "targetGroup"
