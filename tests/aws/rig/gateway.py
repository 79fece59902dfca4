"""The functions' door to moto's server. It records calls, enforces roles and injects failures."""

import base64
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlencode

import urllib3

from tests.aws.rig.billing import Billing
from tests.aws.rig.iam import Call, allows
from tests.aws.rig.loopback import Reply, Server, passed_on
from tests.support.data import ROOT

# moto takes seconds over these, and they never change.
_CONSTANT = ("ec2:DescribeInstanceTypes", "ec2:DescribeInstanceTypeOfferings")


@contextmanager
def moto_server():
    command = [sys.executable, "-m", "tests.aws.rig.moto_server"]
    environment = os.environ | {"MOTO_EC2_LOAD_DEFAULT_AMIS": "false"}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, cwd=ROOT, env=environment, **streams) as process:
        try:
            url = process.stdout.readline().strip()
            assert url, "moto's server did not start"
            yield url
        finally:
            process.kill()


class Gateway(Server):
    """Delays of SQS messages are recorded and not waited for."""

    def __init__(self, moto_url):
        super().__init__()
        self.moto_url = moto_url
        # Role ARNs by access key, and their statements. Any other key may do anything.
        self.principals, self.policies = {}, {}
        # (URL, path of the certificate) by cluster name, since moto makes both up.
        self.endpoints = {}
        self.functions = {}
        # The only types that EC2 has, or None for all of moto's, which are slow to describe.
        self.instance_types = None
        self._pool = urllib3.PoolManager(maxsize=8, retries=False)
        self._constant = {}
        self.reset()

    def reset(self):
        self.calls = []
        self.billing = Billing()
        # Each takes a call and returns an error code or None. `after` loses AWS's answer.
        self.before = self.after = lambda call: None

    def reply(self, request):
        call = Call.of(request)
        call.principal = self.principals.get(call.access_key)
        self.calls.append(call)
        reply = self._refusal(call) or self._answer(call, request)
        call.status = reply.status
        code = self.after(call) if self._allowed(call) else "AccessDenied"
        return _error(call, code) if code else reply

    def _allowed(self, call):
        statements = self.policies.get(call.principal)
        return statements is None or all(allows(statements, need) for need in call.needs())

    def _refusal(self, call):
        code = self.before(call) if self._allowed(call) else "AccessDenied"
        return code and _error(call, code)

    def _answer(self, call, request):
        if call.service == "lambda":
            return self._invoke(call.path.split("/")[3], json.loads(request.body))
        if call.name in _CONSTANT:
            request = request._replace(body=request.body + self._only_our_types(call))
            key = call.region, request.body
            self._constant[key] = self._constant.get(key) or self._forward(request)
            return self._constant[key]
        if call.name == "sqs:SendMessage" and call.arguments["DelaySeconds"] <= 900:
            at_once = json.dumps(call.arguments | {"DelaySeconds": 0})
            request = request._replace(body=at_once.encode())
        reply = self.billing.reply(call) or self._forward(request)
        if call.name == "eks:DescribeCluster" and reply.status == 200:
            return self._with_endpoint(reply)
        if call.name == "sts:AssumeRole":
            key = re.search(r"<AccessKeyId>(\w+)", reply.body.decode())[1]
            self.principals[key] = call.arguments["RoleArn"]
        return reply

    def _only_our_types(self, call):
        if self.instance_types is None:
            return b""
        prefix, extra = "InstanceType", {}
        if call.operation == "DescribeInstanceTypeOfferings":
            prefix, extra = "Filter.2.Value", {"Filter.2.Name": "instance-type"}
        extra |= {f"{prefix}.{n}": name for n, name in enumerate(self.instance_types, 1)}
        return f"&{urlencode(extra)}".encode()

    def _forward(self, request):
        headers = dict(passed_on(request.headers.items()))
        response = self._pool.request(
            request.method, self.moto_url + request.path, request.body, headers=headers
        )
        return Reply(response.status, response.data, passed_on(response.headers.items()))

    def _with_endpoint(self, reply):
        cluster = json.loads(reply.body)["cluster"]
        url, certificate = self.endpoints[cluster["name"]]
        authority = {"data": base64.b64encode(certificate.read_bytes()).decode()}
        cluster |= {"endpoint": url, "certificateAuthority": authority}
        return reply._replace(body=json.dumps({"cluster": cluster}).encode())

    def _invoke(self, name, event):
        if name not in self.functions:
            missing = (("x-amzn-ErrorType", "ResourceNotFoundException"),)
            return Reply(404, b'{"Message": "Function not found"}', missing)
        outcome = self.functions[name].invoke(event)
        headers = (("X-Amz-Function-Error", "Unhandled"),) * outcome.failed
        return Reply(200, json.dumps(outcome.result).encode(), headers)


def _error(call, code):
    """A list stands for a cancelled transaction, and has the reason of each action."""
    if isinstance(code, list):
        reasons = [{"Code": reason} for reason in code]
        cancelled = {"__type": "TransactionCanceledException", "CancellationReasons": reasons}
        return Reply(400, json.dumps(cancelled).encode())
    error = f"<Error><Code>{code}</Code><Message>Refused by the test.</Message></Error>"
    body = {
        "s3": error,
        "ec2": f"<Response><Errors>{error}</Errors></Response>",
        **dict.fromkeys(
            ("autoscaling", "iam", "sns", "sts"), f"<ErrorResponse>{error}</ErrorResponse>"
        ),
    }.get(call.service, json.dumps({"__type": code, "message": "Refused by the test."}))
    return Reply(400, body.encode())
