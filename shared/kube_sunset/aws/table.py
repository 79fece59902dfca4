"""The stack's DynamoDB table: documents, leases and latest times, under a partition and a key.

DynamoDB removes expired items days late, so every expiry is also compared here.
"""

import random
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from botocore.exceptions import ClientError

from kube_sunset.aws.account import Account, aws_errors

Item = dict[str, Any]

# The longest pause before each further attempt, in seconds.
_PAUSES = (0.1, 0.4, 1.0, 2.0, 4.0)
_PASSING_REASONS = {"TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"}


@dataclass(frozen=True)
class Lease:
    partition: str
    key: str
    owner: str
    until: datetime


@dataclass(frozen=True)
class Entry:
    key: str
    document: str
    expires: datetime | None = None
    # Shown beside the document, which is compressed to fit 5,000 nodes in an item.
    summary: Mapping[str, str | float] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    account: Account
    name: str

    @aws_errors()
    def document(self, partition: str, key: str) -> bytes | None:
        reply = self._client.get_item(
            TableName=self.name, Key=_key(partition, key), ConsistentRead=True
        )
        return zlib.decompress(reply["Item"]["document"]["B"]) if "Item" in reply else None

    @aws_errors()
    def last_documents(self, partition: str, prefix: str, limit: int) -> list[bytes]:
        items = self._query(
            partition, prefix, ScanIndexForward=False, PaginationConfig={"MaxItems": limit}
        )
        return [zlib.decompress(item["document"]["B"]) for item in items]

    @aws_errors()
    def write(self, lease: Lease, entries: Sequence[Entry]) -> None:
        """Write all the entries or none, and only while nobody else has taken the lease."""
        still_held = {
            "TableName": self.name,
            "Key": _key(lease.partition, lease.key),
            **_held_by(lease.owner),
        }
        puts = [
            {"Put": {"TableName": self.name, "Item": _item(lease.partition, entry)}}
            for entry in entries
        ]
        actions = [{"ConditionCheck": still_held}, *puts]
        _patiently(self._client.transact_write_items, TransactItems=actions)

    @aws_errors()
    def take(self, wanted: Lease, now: datetime, *, replacing: Lease | None = None) -> Lease:
        """Return the lease in force: the wanted one, unless another has not yet expired."""
        condition = "attribute_not_exists(pk) OR expires < :now"
        values = {":now": _time(now)}
        if replacing:
            condition += " OR holder = :holder"
            values[":holder"] = {"S": replacing.owner}
        item = _key(wanted.partition, wanted.key)
        try:
            _patiently(
                self._client.put_item,
                TableName=self.name,
                Item=item | {"holder": {"S": wanted.owner}, "expires": _time(wanted.until)},
                ConditionExpression=condition,
                ExpressionAttributeValues=values,
                ReturnValuesOnConditionCheckFailure="ALL_OLD",
            )
        except self._client.exceptions.ConditionalCheckFailedException as refusal:
            held = refusal.response["Item"]
            return Lease(wanted.partition, wanted.key, held["holder"]["S"], _when(held["expires"]))
        return wanted

    @aws_errors()
    def release(self, lease: Lease) -> None:
        with suppress(self._client.exceptions.ConditionalCheckFailedException):
            _patiently(
                self._client.delete_item,
                TableName=self.name,
                Key=_key(lease.partition, lease.key),
                **_held_by(lease.owner),
            )

    @aws_errors()
    def advance(self, partition: str, key: str, moment: datetime, expires: datetime) -> None:
        """Record a time, unless a later one is there."""
        with suppress(self._client.exceptions.ConditionalCheckFailedException):
            self._client.put_item(
                TableName=self.name,
                Item=_key(partition, key) | {"moment": _time(moment), "expires": _time(expires)},
                ConditionExpression="attribute_not_exists(pk) OR moment < :moment",
                ExpressionAttributeValues={":moment": _time(moment)},
            )

    @aws_errors()
    def moments(self, partition: str, now: datetime) -> dict[str, datetime]:
        return {
            item["sk"]["S"]: _when(item["moment"])
            for item in self._query(partition, "")
            if "moment" in item and _when(item["expires"]) >= now
        }

    @property
    def _client(self) -> Any:
        return self.account.client("dynamodb")

    def _query(self, partition: str, prefix: str, **options: Any) -> list[Item]:
        condition, values = "pk = :pk", {":pk": {"S": partition}}
        if prefix:
            condition += " AND begins_with(sk, :prefix)"
            values[":prefix"] = {"S": prefix}
        items = self.account.pages(
            "dynamodb",
            "query",
            "Items",
            TableName=self.name,
            KeyConditionExpression=condition,
            ExpressionAttributeValues=values,
            ConsistentRead=True,
            **options,
        )
        return list(items)


def _patiently(call: Callable[..., object], **arguments: Any) -> None:
    """botocore retries neither a cancelled transaction nor a write that collides with one."""
    for pause in _PAUSES:
        try:
            call(**arguments)
        except ClientError as error:
            if not _may_pass(error.response):
                raise
            time.sleep(random.uniform(pause / 2, pause))
        else:
            return
    call(**arguments)


def _may_pass(refusal: Mapping[str, Any]) -> bool:
    if refusal["Error"].get("Code") == "TransactionConflictException":
        return True
    # Each action of a cancelled transaction has a reason, which is "None" if it was not at fault.
    reasons = {each.get("Code", "None") for each in refusal.get("CancellationReasons", ())}
    return bool(reasons & _PASSING_REASONS) and reasons <= {"None", *_PASSING_REASONS}


def _key(partition: str, key: str) -> Item:
    return {"pk": {"S": partition}, "sk": {"S": key}}


def _item(partition: str, entry: Entry) -> Item:
    item = _key(partition, entry.key) | {"document": {"B": zlib.compress(entry.document.encode())}}
    for name, value in entry.summary.items():
        item[name] = {"S": value} if isinstance(value, str) else {"N": str(value)}
    return item | ({"expires": _time(entry.expires)} if entry.expires else {})


def _held_by(owner: str) -> Item:
    return {
        "ConditionExpression": "holder = :holder",
        "ExpressionAttributeValues": {":holder": {"S": owner}},
    }


def _time(moment: datetime) -> Item:
    """Whole seconds, which is what the table's time to live reads."""
    return {"N": str(int(moment.timestamp()))}


def _when(attribute: Item) -> datetime:
    return datetime.fromtimestamp(int(attribute["N"]), UTC)
