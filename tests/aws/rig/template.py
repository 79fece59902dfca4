"""A CloudFormation template with its parameters, conditions and references worked out.

moto's own CloudFormation silently skips subscriptions, access entries and more.
"""

import re
from pathlib import Path

import yaml

ACCOUNT = "123456789012"
REGION = "us-east-1"
STACK = "sunset"

_ABSENT = object()
_ARNS = {
    "AWS::DynamoDB::Table": "arn:aws:dynamodb:{region}:{account}:table/{name}",
    "AWS::IAM::Role": "arn:aws:iam::{account}:role/{name}",
    "AWS::Logs::LogGroup": "arn:aws:logs:{region}:{account}:log-group:{name}:*",
    "AWS::S3::Bucket": "arn:aws:s3:::{name}",
    "AWS::SNS::Topic": "arn:aws:sns:{region}:{account}:{name}",
    "AWS::SQS::Queue": "arn:aws:sqs:{region}:{account}:{name}",
}


class _Loader(yaml.SafeLoader):
    pass


def _intrinsic(loader, name, node):
    is_list = isinstance(node, yaml.SequenceNode)
    value = loader.construct_sequence(node, deep=True) if is_list else node.value
    return {name if name == "Ref" else f"Fn::{name}": value}


_Loader.add_multi_constructor("!", _intrinsic)


class Template:
    def __init__(self, path, account=ACCOUNT, **parameters):
        self.path, self.account = Path(path), account
        self.raw = yaml.load(self.path.read_text(), _Loader)
        self._values = {
            "AWS::AccountId": account,
            "AWS::NoValue": _ABSENT,
            "AWS::Partition": "aws",
            "AWS::Region": REGION,
            "AWS::StackName": STACK,
        }
        for name, declared in self.raw["Parameters"].items():
            value = str(parameters.pop(name) if name in parameters else declared["Default"])
            self._values[name] = value.split(",") if "List" in declared["Type"] else value
        assert not parameters, f"not parameters of {path}: {parameters}"

    def resources(self, kind):
        """Return the properties of the resources that would be made, by logical ID."""
        return {
            name: self.resolve(resource["Properties"])
            for name, resource in self.raw["Resources"].items()
            if resource["Type"] == kind and self._holds(resource.get("Condition"))
        }

    def functions(self):
        shared = self.resolve(self.raw["Globals"]["Function"])
        return {
            name: shared
            | own
            | {"Layers": shared["Layers"] + own.get("Layers", [])}
            | {"Variables": shared["Environment"]["Variables"] | own["Environment"]["Variables"]}
            for name, own in self.resources("AWS::Serverless::Function").items()
        }

    def statements(self):
        """Return each role's policy statements, by its ARN."""
        return {
            self.arn(name): [s for p in role["Policies"] for s in p["PolicyDocument"]["Statement"]]
            for name, role in self.resources("AWS::IAM::Role").items()
        }

    def name(self, logical):
        stated = self.raw["Resources"][logical]["Properties"].get("RoleName")
        return stated or f"{STACK}-{logical.lower()}"

    def arn(self, logical):
        form = _ARNS[self.raw["Resources"][logical]["Type"]]
        return form.format(region=REGION, account=self.account, name=self.name(logical))

    def ref(self, name):
        if name in self._values:
            return self._values[name]
        return {
            "AWS::SNS::Topic": lambda: self.arn(name),
            "AWS::SQS::Queue": lambda: f"http://127.0.0.1/{self.account}/{self.name(name)}",
            "AWS::Serverless::LayerVersion": lambda: name,
        }.get(self.raw["Resources"][name]["Type"], lambda: self.name(name))()

    def resolve(self, value):
        match value:
            case {"Ref": name}:
                return self.ref(name)
            case {"Fn::GetAtt": target}:
                name, attribute = target.split(".") if isinstance(target, str) else target
                return self.arn(name) if attribute == "Arn" else self.name(name)
            case {"Fn::Sub": text}:
                return re.sub(r"\$\{(.+?)\}", lambda found: self._variable(found[1]), text)
            case {"Fn::If": [condition, then, otherwise]}:
                return self.resolve(then if self._holds(condition) else otherwise)
            case {"Fn::Not": [inner]}:
                return not self.resolve(inner)
            case {"Fn::Equals": [left, right]}:
                return self.resolve(left) == self.resolve(right)
            case {"Fn::Join": [glue, parts]}:
                return glue.join(self.resolve(parts))
            case dict():
                pairs = ((key, self.resolve(inner)) for key, inner in value.items())
                return {key: inner for key, inner in pairs if inner is not _ABSENT}
            case list():
                return [inner for inner in map(self.resolve, value) if inner is not _ABSENT]
        return value

    def _variable(self, name):
        return self.resolve({"Fn::GetAtt" if "." in name else "Ref": name})

    def _holds(self, condition):
        return condition is None or self.resolve(self.raw["Conditions"][condition])
