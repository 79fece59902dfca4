import pytest

from tests.aws.rig.estate import make_estate
from tests.aws.rig.stack import PARAMETERS, Stack
from tests.aws.small_cluster import ITEMS


@pytest.fixture(scope="session")
def shared_stack(tmp_path_factory):
    quick = "plan.replace = false; plan.effort = 0.01; plan.priced_blockers = 0"
    policy = f"{PARAMETERS['Policy']}; {quick}"
    with Stack(tmp_path_factory.mktemp("stack"), Policy=policy, CostExplorer="true") as stack:
        yield stack


@pytest.fixture(scope="session")
def items(shared_stack):
    """The small cluster, as the EKS cluster `shop`."""
    return make_estate(shared_stack.client, "shop", ITEMS)


@pytest.fixture
def stack(shared_stack, items):
    """The working copy's functions, with no history, watching the small cluster."""
    s3 = shared_stack.client("s3")
    shared_stack.forget()
    shared_stack.settle()
    shared_stack.gateway.instance_types = ["m5.large", "m5.xlarge"]
    shared_stack.watch("shop")
    shared_stack.cluster.serve(items)
    shared_stack.webhook.script.clear()
    shared_stack.log.write_bytes(b"")
    yield shared_stack
    for prefix in ("config/", "catalog/"):
        for stored in s3.list_objects_v2(Bucket=shared_stack.bucket, Prefix=prefix).get(
            "Contents", ()
        ):
            s3.delete_object(Bucket=shared_stack.bucket, Key=stored["Key"])
