"""An EKS cluster's address, and the tokens that it accepts."""

import base64
from dataclasses import dataclass
from typing import Any

from kube_sunset.aws.account import Account, aws_errors
from kube_sunset.model.errors import UnreachableError

_CLUSTER_HEADER = "x-k8s-aws-id"


@dataclass(frozen=True)
class Endpoint:
    url: str
    ca_pem: bytes


@aws_errors()
def describe_endpoint(account: Account, name: str) -> Endpoint:
    cluster = account.client("eks").describe_cluster(name=name)["cluster"]
    if not cluster.get("endpoint"):
        raise UnreachableError(f"The cluster {name} has no endpoint: it is {cluster['status']}.")
    return Endpoint(
        url=cluster["endpoint"],
        ca_pem=base64.b64decode(cluster["certificateAuthority"]["data"]),
    )


@aws_errors()
def sign_token(account: Account, name: str) -> str:
    """Sign a token, locally. EKS accepts it for 15 minutes, whatever expiry it states."""

    def name_cluster(request: Any, **_: Any) -> None:
        request.headers[_CLUSTER_HEADER] = name

    sts = account.client("sts")
    event = "before-sign.sts.GetCallerIdentity"
    sts.meta.events.register(event, name_cluster)
    try:
        # EKS refuses the default expiry of an hour.
        url = sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")
    finally:
        sts.meta.events.unregister(event, name_cluster)
    return "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")
