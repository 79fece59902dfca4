"""The instances that EC2 or Auto Scaling is taking away, whatever we advise."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from kube_sunset.aws.account import Account, aws_errors
from kube_sunset.aws.ownership import batches
from kube_sunset.model.cloud import Departure

_ENDING = ("shutting-down", "terminated", "stopping", "stopped")
_SCHEDULED = {"instance-retirement": "retires", "instance-stop": "stops"}
_IDS_A_CALL = 100


def under_way(
    instances: Collection[Mapping[str, Any]], groups: Collection[Mapping[str, Any]]
) -> Iterator[tuple[str, Departure]]:
    ours = {each["InstanceId"] for each in instances}
    for member in (each for group in groups for each in group.get("Instances", ())):
        if (name := member["InstanceId"]) in ours and "Terminat" in member["LifecycleState"]:
            yield name, Departure(message=f"Auto Scaling is terminating instance {name}.")
    for instance in instances:
        if (state := instance["State"]["Name"]) in _ENDING:
            name = instance["InstanceId"]
            yield name, Departure(message=f"Instance {name} is {state.replace('-', ' ')}.")


@aws_errors()
def scheduled(account: Account, ids: Collection[str]) -> dict[str, Departure]:
    found = {}
    for batch in batches(sorted(ids), _IDS_A_CALL):
        reply = account.client("ec2").describe_instance_status(InstanceIds=batch)
        for status in reply["InstanceStatuses"]:
            for event in status.get("Events", ()):
                # An event stays listed for a week after it is over, marked in its description.
                is_over = event.get("Description", "").startswith(("[Completed]", "[Canceled]"))
                if (verb := _SCHEDULED.get(event["Code"])) and not is_over:
                    name, day = status["InstanceId"], f"{event['NotBefore']:%Y-%m-%d}"
                    message = f"EC2 {verb} instance {name} on or after {day}."
                    found[name] = Departure(message=message, is_imminent=False)
    return found
