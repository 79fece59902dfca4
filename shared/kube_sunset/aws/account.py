"""Clients for one account and region, and the translation of their errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from kube_sunset.model.errors import BadInputError, UnreachableError

# A missing VPC endpoint shows as a connection that never opens, so that wait is short.
_CONFIG = Config(
    connect_timeout=5, read_timeout=30, retries={"mode": "standard", "total_max_attempts": 5}
)


class AwsError(UnreachableError):
    """`code` is AWS's own, and empty where no answer came."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(" ".join(message.split()))
        self.code = code

    @property
    def denied(self) -> bool:
        return self.code.startswith(("AccessDenied", "Unauthorized", "AuthorizationError"))

    @property
    def throttled(self) -> bool:
        return self.code.startswith(("Throttling", "RequestLimitExceeded"))


@contextmanager
def aws_errors() -> Iterator[None]:
    """Also a decorator."""
    try:
        yield
    except ClientError as error:
        code, message = (error.response["Error"].get(key, "") for key in ("Code", "Message"))
        raise AwsError(
            f"AWS refused {error.operation_name}: {code}: {message}", str(code)
        ) from error
    except BotoCoreError as error:
        raise AwsError(f"Cannot reach AWS: {error}") from error


class Account:
    def __init__(
        self, session: boto3.Session, region: str, credentials: dict[str, str] | None = None
    ) -> None:
        self.region = region
        self._session = session
        self._credentials = credentials or {}
        self._clients: dict[str, Any] = {}

    @classmethod
    @aws_errors()
    def from_environment(cls, region: str | None = None, profile: str | None = None) -> "Account":
        session = boto3.Session(region_name=region, profile_name=profile)
        if not session.region_name:
            raise BadInputError("No AWS region is set: pass --region.")
        return cls(session, session.region_name)

    @aws_errors()
    def partition(self) -> str:
        return self._session.get_partition_for_region(self.region)

    def role_arn(self, account_id: str, role_name: str) -> str:
        """For a role with no path, as ours are."""
        return f"arn:{self.partition()}:iam::{account_id}:role/{role_name}"

    @aws_errors()
    def look_up_role(self, role_name: str) -> str:
        """Return the role's ARN with its path, which the ARN of a session leaves out."""
        return str(self.client("iam").get_role(RoleName=role_name)["Role"]["Arn"])

    def client(self, service: str) -> Any:
        if service not in self._clients:
            config = _CONFIG.merge(Config(read_timeout=900)) if service == "lambda" else _CONFIG
            self._clients[service] = self._session.client(  # type: ignore[call-overload]
                service, self.region, config=config, **self._credentials
            )
        return self._clients[service]

    def pages(self, service: str, operation: str, field: str, **arguments: Any) -> Iterator[Any]:
        """Yield the items of a paged call."""
        for page in self.client(service).get_paginator(operation).paginate(**arguments):
            yield from page[field]

    def in_region(self, region: str) -> "Account":
        return self if region == self.region else Account(self._session, region, self._credentials)

    @aws_errors()
    def assume(self, account_id: str, role_name: str) -> "Account":
        """The credentials last an hour, which is longer than any run."""
        granted = self.client("sts").assume_role(
            RoleArn=self.role_arn(account_id, role_name),
            RoleSessionName="kube-sunset",
        )["Credentials"]
        credentials = {
            "aws_access_key_id": granted["AccessKeyId"],
            "aws_secret_access_key": granted["SecretAccessKey"],
            "aws_session_token": granted["SessionToken"],
        }
        return Account(self._session, self.region, credentials)

    @aws_errors()
    def signed_headers(
        self, service: str, url: str, body: bytes, headers: dict[str, str]
    ) -> dict[str, str]:
        """Sign a POST, locally, for an API that boto3 has no client of."""
        assumed = self._credentials
        credentials = Credentials(*assumed.values()) if assumed else self._session.get_credentials()
        if credentials is None:
            raise NoCredentialsError
        request = AWSRequest("POST", url, headers, body)
        SigV4Auth(credentials.get_frozen_credentials(), service, self.region).add_auth(request)
        return dict(request.headers.items())

    @aws_errors()
    def caller(self) -> str:
        return str(self.client("sts").get_caller_identity()["Arn"])

    @aws_errors()
    def stack_output(self, stack: str, key: str) -> str:
        (found,) = self.client("cloudformation").describe_stacks(StackName=stack)["Stacks"]
        outputs = {each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", ())}
        if key not in outputs:
            raise BadInputError(f"The stack {stack} has no output {key}: is it kube-sunset's?")
        return str(outputs[key])

    @aws_errors()
    def secret(self, name: str) -> str:
        reply = self.client("secretsmanager").get_secret_value(SecretId=name)
        if "SecretString" not in reply:
            raise BadInputError(f"The secret {name} is binary. Store it with --secret-string.")
        return str(reply["SecretString"])
