"""What the stack talks to besides AWS: a cluster's API server, EKS's sign-in, and Slack."""

import base64
import hmac
import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlencode, urlsplit

from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from kube_sunset.kube.kinds import KINDS, METRIC_KINDS
from tests.aws.rig.loopback import Reply, Server

SECRET_KEY = "a-secret-access-key"
TOKEN_PREFIX = "k8s-aws-v1."
_LISTS = {kind.path: (kind.name, kind.plural) for kind in (*KINDS, *METRIC_KINDS)}
_LISTS["/api/v1/configmaps"] = ("ConfigMap", "configmaps")


def token_signer(token, cluster):
    """Return the access key that signed a token for this cluster, by EKS's rules, or None."""
    if not token.startswith(TOKEN_PREFIX) or token.endswith("="):
        return None
    url = urlsplit(base64.urlsafe_b64decode(token[len(TOKEN_PREFIX) :] + "==").decode())
    query = dict(parse_qsl(url.query))
    signature, signed_at = query.pop("X-Amz-Signature"), query["X-Amz-Date"]
    access_key, _, region, *_ = query["X-Amz-Credential"].split("/")
    unsigned = url._replace(query=urlencode(query)).geturl()
    request = AWSRequest("GET", unsigned, headers={"x-k8s-aws-id": cluster}, params=query)
    request.context["timestamp"] = signed_at
    signer = SigV4QueryAuth(Credentials(access_key, SECRET_KEY), "sts", region)
    text = signer.string_to_sign(request, signer.canonical_request(request))
    # moto chooses the secret of an assumed role, so only the claims of its tokens are checked.
    genuine = "X-Amz-Security-Token" in query or hmac.compare_digest(
        signer.signature(text, request), signature
    )
    valid = (
        genuine
        and query["Action"] == "GetCallerIdentity"
        and "x-k8s-aws-id" in query["X-Amz-SignedHeaders"]
        and int(query["X-Amz-Expires"]) <= 900
        and datetime.now(UTC) - datetime.fromisoformat(signed_at) < timedelta(minutes=15)
    )
    return access_key if valid else None


class PagedCluster(Server):
    """Lists objects in pages. `script[plural]` has a status, "empty" or None for each request."""

    def __init__(self, certificate):
        super().__init__(certificate)
        self.serve([])

    def serve(self, items, page=4):
        self.page, self.tokens, self.script = page, [], defaultdict(list)
        self.encoded = defaultdict(list)
        for item in items:
            self.encoded[item["kind"]].append(json.dumps(item).encode())

    def reply(self, request):
        url = urlsplit(request.path)
        name, plural = _LISTS[url.path]
        self.tokens.append(request.headers["Authorization"].removeprefix("Bearer "))
        planned = self.script[plural].pop(0) if self.script[plural] else None
        if isinstance(planned, int):
            return Reply(planned, b'{"message": "refused by the test"}', (("Retry-After", "1"),))
        query, items = dict(parse_qsl(url.query)), self.encoded[name]
        start = int(query.get("continue", "0:").partition(":")[0])
        end = (
            start
            if planned == "empty"
            else start + min(self.page, int(query.get("limit", self.page)))
        )
        token = f"{end}:{len(self.tokens)}" if end < len(items) else ""
        body = b'{"metadata":{"continue":"%s"},"items":[%s]}'
        return Reply(200, body % (token.encode(), b",".join(items[start:end])))


class Webhook(Server):
    """`script` has a reply for each coming post. Only those answered with 200 are in `posts`."""

    PATH = "/services/T0/B0/a-secret-webhook-path"

    def __init__(self, certificate):
        super().__init__(certificate)
        self.posts, self.script = [], []

    def reply(self, request):
        if self.script:
            return self.script.pop(0)
        if request.path != self.PATH:
            return Reply(404, b"no_service")
        self.posts.append(json.loads(request.body))
        return Reply(200, b"ok")
