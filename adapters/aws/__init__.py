"""Amazon Web Services. Importing this package does not import the SDK."""

from adapters.aws.cloud import AwsCloud
from adapters.aws.secrets import stack_template

__all__ = ["AwsCloud", "stack_template"]
