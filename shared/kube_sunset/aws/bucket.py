"""The stack's S3 bucket."""

from dataclasses import dataclass
from typing import IO
from urllib.parse import urlencode

from kube_sunset.aws.account import Account, AwsError, aws_errors

_CONTENT_TYPES = {
    "json": "application/json",
    "html": "text/html; charset=utf-8",
    "zip": "application/zip",
    "history": "application/zip",
    "gz": "application/gzip",
}
# The isolated partitions publish no address for theirs.
_CONSOLES = {
    "aws": "console.aws.amazon.com",
    "aws-cn": "console.amazonaws.cn",
    "aws-us-gov": "console.amazonaws-us-gov.com",
    "aws-eusc": "console.amazonaws-eusc.eu",
}


@dataclass(frozen=True)
class Bucket:
    account: Account
    name: str

    def get(self, key: str) -> bytes | None:
        """S3 tells a missing key from a forbidden one only to a role with `s3:ListBucket`."""
        try:
            with aws_errors():
                reply = self.account.client("s3").get_object(Bucket=self.name, Key=key)
                return bytes(reply["Body"].read())
        except AwsError as error:
            if error.code != "NoSuchKey":
                raise
            return None

    @aws_errors()
    def put(self, key: str, body: bytes | IO[bytes]) -> None:
        content_type = _CONTENT_TYPES.get(key.rpartition(".")[2], "text/plain; charset=utf-8")
        self.account.client("s3").put_object(
            Bucket=self.name, Key=key, Body=body, ContentType=content_type
        )

    def uri(self, key: str) -> str:
        return f"s3://{self.name}/{key}"

    def console_link(self, key: str) -> str:
        """A presigned link would die with the function's role session."""
        if (console := _CONSOLES.get(self.account.partition())) is None:
            return self.uri(key)
        query = urlencode({"region": self.account.region, "prefix": key}, safe="/")
        return f"https://{console}/s3/object/{self.name}?{query}"
