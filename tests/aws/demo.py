"""The whole deployed flow on this machine: `make demo-aws`."""

import json
import sys
import tempfile
from pathlib import Path

import yaml

from tests.aws.rig.estate import make_estate
from tests.aws.rig.outside import token_signer
from tests.aws.rig.runtime import sam_build
from tests.aws.rig.stack import Stack
from tests.support.control_plane import ControlPlane
from tests.support.data import ROOT, cluster_path, read_items


def install(stack, plane):
    """Make `plane` the template's EKS cluster, with the sample cluster and the shipped role."""
    (entry,) = stack.template.resources("AWS::EKS::AccessEntry").values()
    name = entry["ClusterName"]

    def sign_in(token):
        role = stack.gateway.principals.get(token_signer(token, name))
        return (role, entry["KubernetesGroups"]) if role == entry["PrincipalArn"] else None

    items = make_estate(stack.client, name, read_items(cluster_path("shop")))
    plane.load([*items, *yaml.safe_load_all((ROOT / "deploy/cluster-role.yaml").read_text())])
    plane.accept_tokens(sign_in)
    stack.watch(name, plane.endpoint, plane.ca_file)
    return items


def show(inbox):
    (mail,), (post,), message = inbox.mails, inbox.posts, inbox.message("sunset")
    print(f"==== E-mail\nSubject: {mail.subject}\n\n{mail.text}")
    print(f"==== Slack\n{json.dumps(post, indent=2)}\n")
    print(f"==== SQS: {', '.join(inbox.kinds)}. The first, with one item of each list:")
    brief = json.loads(
        json.dumps(message),
        object_hook=lambda fields: {
            k: v[:1] if isinstance(v, list) else v for k, v in fields.items()
        },
    )
    print(json.dumps(brief, indent=2))


def main():
    with tempfile.TemporaryDirectory() as folder:
        print("Running sam build.", file=sys.stderr)
        built = sam_build(Path(folder) / "build")
        print("Starting moto, a Kubernetes control plane and the functions.", file=sys.stderr)
        with Stack(Path(folder), built) as stack, ControlPlane() as plane:
            install(stack, plane)
            stack.fire_schedule("RefreshCatalogFunction")
            show(stack.run())


if __name__ == "__main__":
    main()
