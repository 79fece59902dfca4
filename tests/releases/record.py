"""Records what a release offers and stores: `python -m tests.releases.record NAME`.

Run it on the release's commit, and commit the new folder. A folder is never edited afterwards.
"""

import csv
import inspect
import json
import subprocess
import sys
import tempfile
from base64 import b64encode
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter
from typer.main import get_command

import kube_sunset
from kube_sunset.cli.app import app
from kube_sunset.model.explanation import Explanation
from kube_sunset.model.messages import MESSAGE
from kube_sunset.model.policy import Policy
from kube_sunset.model.reasons import Code
from kube_sunset.report.csv import render_csv
from tests.aws.rig.template import _Loader as TemplateLoader
from tests.support.data import ROOT

RELEASES = Path(__file__).parent
TEMPLATES = ("template.yaml", "deploy/forward-events.yaml", "deploy/reader-role.yaml")


def interface(plan):
    """Return one line for each thing that a user's script or stack may depend on."""
    columns = next(csv.reader(render_csv(plan).splitlines()))
    lines = {
        *_command("kube-sunset", get_command(app)),
        *_fields("setting config", Policy.model_json_schema()),
        *(f"reason {code}" for code in Code),
        *(f"csv column {number} {name}" for number, name in enumerate(columns, 1)),
        *_python_names(),
        *_templates(),
    }
    documents = get_type_hints(kube_sunset.Advice) | {"explanation": Explanation}
    for name, model in documents.items():
        lines.update(_fields(f"json {name}", TypeAdapter(model).json_schema(mode="serialization")))
    messages = MESSAGE.json_schema(mode="serialization")
    for kind, reference in messages["discriminator"]["mapping"].items():
        lines.update(_fields(f"message {kind}", {"$ref": reference}, messages["$defs"]))
    return lines


def _command(path, command):
    yield f"command {path}"
    for parameter in command.params:
        for flag in (*parameter.opts, *parameter.secondary_opts):
            yield f"flag {path} {flag}"
            for choice in _choices(parameter.type_descriptor.annotation):
                yield f"flag {path} {flag} = {choice}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{path} {name}", inner)


def _choices(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


def _fields(path, schema, definitions=None):
    definitions = definitions or schema.get("$defs")
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if schema.get("type", "null") != "null":
        yield f"{path}: {schema['type']}"
    # Reason codes are listed once, and not at every field that holds one.
    if schema.get("title") != Code.__name__:
        values = [schema["const"]] if "const" in schema else schema.get("enum", ())
        yield from (f"{path} = {value}" for value in values)
    inner = [(f".{name}", each) for name, each in schema.get("properties", {}).items()]
    inner += [("", each) for each in schema.get("anyOf", ())]
    inner += [("[]", schema.get("items")), (".*", schema.get("additionalProperties"))]
    for step, each in inner:
        if isinstance(each, dict):
            yield from _fields(path + step, each, definitions)


def _python_names():
    for name in kube_sunset.__all__:
        value = getattr(kube_sunset, name)
        yield f"python {name}"
        if inspect.isfunction(value):
            for each in inspect.signature(value).parameters.values():
                yield f"python {name}({each.name}), {each.kind.description}"
        elif issubclass(value, Exception):
            yield from (f"python {name} is {base.__name__}" for base in value.__mro__[1:-2])


def _templates():
    for name in TEMPLATES:
        template = TemplateLoader((ROOT / name).read_text()).get_single_data()
        yield from (f"{name} output {output}" for output in template.get("Outputs", ()))
        for parameter, declared in template["Parameters"].items():
            line = f"{name} parameter {parameter}"
            yield line
            yield from (f"{line} = {value}" for value in declared.get("AllowedValues", ()))
            if "Default" in declared:
                yield f"{line} is optional"


def _store_a_run(folder):
    """Keep what one run of the stack leaves in the bucket, the table and the queue."""
    from tests.aws.rig.estate import instance_id, make_estate
    from tests.aws.rig.stack import Stack
    from tests.aws.small_cluster import ITEMS

    with tempfile.TemporaryDirectory() as scratch, Stack(Path(scratch)) as stack:
        items = make_estate(stack.client, "shop", ITEMS)
        stack.watch("shop")
        stack.cluster.serve(items)
        detail = {"instance-id": instance_id(items, "c"), "state": "running"}
        stack.put_event("aws.ec2", "EC2 Instance State-change Notification", detail)
        messages = stack.settle().messages
        run = messages[0]["document"]["key"].removesuffix("plan.json")
        for name in ("snapshot.json.gz", "config.toml", "state.json", "plan.json"):
            (folder / name).write_bytes(stack.read(run + name))
        # These two list every instance type, and one shows the format.
        cloud = json.loads(stack.read(run + "cloud.json"))
        cloud["offerings"] = {zone: ["m5.xlarge"] for zone in cloud["offerings"]}
        types = json.loads(stack.read(run + "catalog.json"))
        types["types"] = {"m5.xlarge": types["types"]["m5.xlarge"]}
        records = stack.client("dynamodb").scan(TableName=stack.table)["Items"]
    for message in messages:
        del message["attributes"]
    documents = {"catalog": types, "cloud": cloud, "messages": messages, "table": records}
    documents["message-schema"] = MESSAGE.json_schema(mode="serialization")
    for name, value in documents.items():
        text = json.dumps(value, default=lambda binary: b64encode(binary).decode())
        (folder / f"{name}.json").write_text(text + "\n")


def record(name):
    folder = RELEASES / name
    folder.mkdir()
    _store_a_run(folder)
    # The stack's own state has no clock in it yet, so the command line writes another.
    flags = ["--snapshot", "snapshot.json.gz", "--state", "clocks.json", "--no-replace"]
    command = [sys.executable, "-m", "kube_sunset", "plan", *flags]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    plan = kube_sunset.Plan.model_validate_json((folder / "plan.json").read_bytes())
    (folder / "interface.txt").write_text("\n".join(sorted(interface(plan))) + "\n")


if __name__ == "__main__":
    record(*sys.argv[1:])
