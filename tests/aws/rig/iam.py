"""What IAM would ask of an AWS request, and whether a policy grants it."""

import json
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

_SCOPE = re.compile(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/")
_TRANSACTED = {"Put": "PutItem", "ConditionCheck": "ConditionCheckItem"}


class Need(NamedTuple):
    action: str
    resource: str = "*"
    partition_key: str = ""


@dataclass
class Call:
    access_key: str
    region: str
    service: str
    operation: str
    path: str
    arguments: dict
    principal: str | None = None
    status: int = 0

    @classmethod
    def of(cls, request):
        access_key, region, service = _SCOPE.search(request.headers["Authorization"]).groups()
        path, arguments = unquote(urlsplit(request.path).path), {}
        if target := request.headers["X-Amz-Target"]:
            operation, arguments = target.rpartition(".")[2], json.loads(request.body)
        elif service == "s3":
            operation = f"{request.method.title()}Object"
        elif service == "eks":
            operation = "DescribeNodegroup" if "/node-groups/" in path else "DescribeCluster"
            operation = operation if request.method == "GET" else f"{request.method} {path}"
        elif service == "savingsplans":
            operation, arguments = path.rpartition("/")[2], json.loads(request.body)
        elif service == "lambda":
            operation = path.rpartition("/")[2]
        else:
            arguments = dict(parse_qsl(request.body.decode()))
            operation = arguments["Action"]
        return cls(access_key, region, service, operation, path, arguments)

    @property
    def name(self):
        return f"{self.service}:{self.operation}"

    def needs(self):
        arn = f"arn:aws:{self.service}:{self.region}:{self.principal.split(':')[4]}"
        given, parts = self.arguments, self.path.split("/")
        match self.service:
            case "dynamodb" if "TransactItems" in given:
                items = (pair for item in given["TransactItems"] for pair in item.items())
                return [_table_need(arn, _TRANSACTED[kind], item) for kind, item in items]
            case "dynamodb":
                return [_table_need(arn, self.operation, given)]
            case "s3":
                listing = [Need("s3:ListBucket", f"arn:aws:s3:::{parts[1]}")]
                own = Need(self.name, f"arn:aws:s3:::{self.path[1:]}")
                return [own, *listing * (self.status == 404)]
            case "eks" if self.operation == "DescribeNodegroup":
                return [Need(self.name, f"{arn}:nodegroup/{parts[2]}/{parts[4]}/id")]
            case "eks":
                return [Need(self.name, f"{arn}:cluster/{parts[2]}")]
            case "sqs":
                return [Need(self.name, f"{arn}:{given['QueueUrl'].rpartition('/')[2]}")]
            case "secretsmanager":
                return [Need(self.name, f"{arn}:secret:{given['SecretId']}-a1B2c3")]
        return [Need(self.name, given.get("TopicArn") or given.get("RoleArn") or "*")]


def _table_need(arn, operation, arguments):
    key = arguments.get("Item") or arguments.get("Key") or {"pk": {"S": ""}}
    return Need(f"dynamodb:{operation}", f"{arn}:table/{arguments['TableName']}", key["pk"]["S"])


def listed(value):
    return value if isinstance(value, list) else [value]


def allows(statements, need):
    return any(_grants(statement, need) for statement in statements)


def _grants(statement, need):
    keys = ["*"]
    if condition := statement.get("Condition"):
        keys = condition["ForAllValues:StringLike"]["dynamodb:LeadingKeys"]
    return (
        statement["Effect"] == "Allow"
        and need.action in listed(statement["Action"])
        and any(fnmatchcase(need.resource, pattern) for pattern in listed(statement["Resource"]))
        and any(fnmatchcase(need.partition_key, pattern) for pattern in keys)
    )
