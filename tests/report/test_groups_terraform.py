"""`groups -o terraform`, under OpenTofu with the real AWS provider, and against moto's server."""

import json
import os
import re
import subprocess
from base64 import b64decode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kube_sunset.report.groups.terraform import hcl, render_terraform
from tests.apply.aws_cli import AwsCli
from tests.aws.rig.moto_server import Moto
from tests.report.sample_groups import advice_of, swapped
from tests.report.sample_plans import HOSTILE
from tests.support.old_group import HEALTH, HOOK, MANAGED, PLAIN, ROLE, OldGroup, clients_of
from tests.support.tools import tool

TEMPLATES = ' ${file("x")} $${a} %{ if true }%%{b} \\'


@pytest.fixture
def tofu(tmp_path):
    """Runs OpenTofu on some code. It takes the provider from disk, and asks no registry."""
    program = tool("tofu")
    (provider,) = program.parent.parent.glob("plugins/*/hashicorp/aws/*/*")
    config = tmp_path / "tofurc"
    overrides = f'dev_overrides {{\n"hashicorp/aws" = "{provider}"\n}}'
    config.write_text(f"provider_installation {{\n{overrides}\n}}\n")

    def run(code, *arguments, typed="", **environment):
        (tmp_path / "main.tf").write_text(code, encoding="utf-8")
        return subprocess.run(
            [program, *arguments, "-no-color"],
            cwd=tmp_path,
            env=os.environ | {"TF_CLI_CONFIG_FILE": str(config)} | environment,
            input=typed,
            capture_output=True,
            text=True,
        )

    return run


def test_every_kind_of_group_is_valid_and_formatted_whatever_its_names(tofu):
    text = HOSTILE + TEMPLATES
    advice = advice_of(
        swapped(),
        swapped("zonal", "zonal-m6a", per_zone=True, capacity_type="spot", max_size=None),
        swapped("own", "own-m6a", PLAIN, capacity_type="spot", scaled_by="nobody"),
        swapped("m5.large-0a", "9-m6a", "unknown", fallback_types=()),
        swapped(f"a{text}", f"b{TEMPLATES}", text=text),
        swapped(f"c{text}", f"d{text}", PLAIN, text=text),
        text=text,
        cluster=None,
    )
    code = render_terraform(advice)
    assert all(line.isprintable() for line in code.split("\n"))
    found = json.loads(tofu(code, "validate", "-json").stdout)
    faults = [each for each in found["diagnostics"] if "overrides" not in each["summary"]]
    assert (faults, found["valid"]) == ([], True)
    formatted = tofu(code, "fmt", "-check", "-diff")
    assert (formatted.stdout, formatted.returncode) == ("", 0)


def test_text_stays_text(tofu):
    words = [HOSTILE, TEMPLATES]
    settings(max_examples=200)(given(st.text('$%{}"\\ua\n\U0001f600'))(lambda w: words.append(w)))()
    code = f"locals {{\n  words = {hcl(words)}\n}}\n"
    printed = tofu(code, "console", typed="[for w in local.words : base64encode(w)]").stdout
    decoded = [b64decode(each).decode() for each in re.findall(r'"(.*)"', printed)]
    assert decoded == words


class Account(OldGroup, AwsCli):
    def reply(self, service, action, request):
        reply = getattr(self.clients[service], action.replace("-", "_"))(**request)
        for hook in reply.get("LifecycleHooks", ()):
            hook["RoleARN"] = ROLE  # moto makes up one that is not valid
        return reply


class Eks(Moto):
    """Moto's EKS names an Auto Scaling group for each node group, and does not create it."""

    def reply(self, request):
        reply = super().reply(request)
        if request.method == "POST" and b"-copy" in request.body and "node-groups" in request.path:
            self.managed.make_asg(self.managed.new, json.loads(request.body)["subnets"], 36)
        return reply


def test_the_blanks_fill_from_aws_and_the_groups_are_true_copies(tofu, tmp_path):
    with Eks() as server:
        clients = clients_of(server.url)
        server.managed = managed = Account(clients, MANAGED)
        plain = Account(clients, PLAIN)
        pieces = (swapped(each.old, each.new, each.owner) for each in (managed, plain))
        code = render_terraform(advice_of(*pieces, cluster=managed.old))
        apply = ("apply", "-auto-approve", "-input=false")

        refused = tofu(code, *apply, AWS_ENDPOINT_URL=server.url)
        assert refused.stderr.count("No value for required variable") == 5

        commands = [line[1:] for line in code.splitlines() if line.endswith(".auto.tfvars.json")]
        saved = managed.paste("set -e", f"cd {tmp_path}", *commands)
        assert (saved.returncode, saved.stderr) == (0, "")
        applied = tofu(code, *apply, AWS_ENDPOINT_URL=server.url)
        assert applied.returncode == 0, applied.stderr

        for account in (managed, plain):
            copy = account.asg(account.new)
            assert set(copy["VPCZoneIdentifier"].split(",")) == {account.subnets[z] for z in "abc"}
            assert copy["TargetGroupARNs"] == [account.target_group]
            assert copy["LoadBalancerNames"] == [account.old]
            assert {tag["Key"]: tag["Value"] for tag in copy["Tags"]} == {"team": "a b"}
        old, new = managed.nodegroup(managed.old), managed.nodegroup(managed.new)
        same = ("taints", "tags", "version", "releaseVersion", "nodeRole", "amiType")
        assert [new[name] for name in same] == [old[name] for name in same]
        assert new["launchTemplate"]["id"] == managed.template
        assert new["labels"] == {"role": "web", "example.com/public": "y"}
        assert new["instanceTypes"] == ["m6a.2xlarge", "m5a.2xlarge"]
        assert new["scalingConfig"] == {"minSize": 3, "maxSize": 36, "desiredSize": 5}
        (hook,) = managed.scaling.describe_lifecycle_hooks(
            AutoScalingGroupName=managed.asg_name(managed.new)
        )["LifecycleHooks"]
        assert hook["LifecycleTransition"] == HOOK["LifecycleTransition"]
        assert {name: copy[name] for name in HEALTH} == HEALTH
        assert (copy["MinSize"], copy["MaxSize"], len(copy["Instances"])) == (3, 36, 5)
