"""The stack's DynamoDB table: documents, leases and latest times, under a partition and a key.

DynamoDB removes expired items days late, so every expiry is also compared here.
"""

import random
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from boto3.dynamodb.types import TypeDeserializer, TypeSerializer
from botocore.exceptions import ClientError

from kube_sunset.aws.account import Account, aws_errors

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
class TableItem:
    key: str
    document: str
    expires: datetime | None = None
    # Shown beside the document, which is compressed to fit 5,000 nodes in an item.
    summary: Mapping[str, str | float] = field(default_factory=dict)


@dataclass(frozen=True)
class DynamoTable:
    account: Account
    name: str

    @aws_errors()
    def document(self, partition: str, key: str) -> bytes | None:
        reply = self._client.get_item(
            TableName=self.name, Key=_marshal(pk=partition, sk=key), ConsistentRead=True
        )
        return _document(_unmarshal(reply["Item"])) if "Item" in reply else None

    @aws_errors()
    def last_documents(self, partition: str, prefix: str, limit: int | None) -> list[bytes]:
        items = self._query(
            partition, prefix, ScanIndexForward=False, PaginationConfig={"MaxItems": limit}
        )
        return [_document(item) for item in items]

    @aws_errors()
    def partitions(self, prefix: str, key: str) -> list[str]:
        """Return those that have this key. It reads the whole table, so no function calls it."""
        items = self.account.pages(
            "dynamodb",
            "scan",
            "Items",
            TableName=self.name,
            ProjectionExpression="pk",
            FilterExpression="begins_with(pk, :prefix) AND sk = :key",
            ExpressionAttributeValues=_marshal(**{":prefix": prefix, ":key": key}),
        )
        return sorted(_unmarshal(item)["pk"] for item in items)

    @aws_errors()
    def write(self, lease: Lease, items: Sequence[TableItem]) -> None:
        """Write all the items or none, and only while nobody else has taken the lease."""
        still_held = {
            "TableName": self.name,
            "Key": _marshal(pk=lease.partition, sk=lease.key),
            **_held_by(lease.owner),
        }
        puts = [
            {"Put": {"TableName": self.name, "Item": _stored(lease.partition, item)}}
            for item in items
        ]
        actions = [{"ConditionCheck": still_held}, *puts]
        _patiently(self._client.transact_write_items, TransactItems=actions)

    @aws_errors()
    def take(self, wanted: Lease, now: datetime, *, replacing: Lease | None = None) -> Lease:
        """Return the lease in force: the wanted one, unless another has not yet expired."""
        condition = "attribute_not_exists(pk) OR expires < :now"
        values: dict[str, object] = {":now": _seconds(now)}
        if replacing:
            condition += " OR holder = :holder"
            values[":holder"] = replacing.owner
        item = _marshal(
            pk=wanted.partition, sk=wanted.key, holder=wanted.owner, expires=_seconds(wanted.until)
        )
        try:
            _patiently(
                self._client.put_item,
                TableName=self.name,
                Item=item,
                ConditionExpression=condition,
                ExpressionAttributeValues=_marshal(**values),
                ReturnValuesOnConditionCheckFailure="ALL_OLD",
            )
        except self._client.exceptions.ConditionalCheckFailedException as refusal:
            held = _unmarshal(refusal.response["Item"])
            return Lease(wanted.partition, wanted.key, held["holder"], _when(held["expires"]))
        return wanted

    @contextmanager
    def holding(self, wanted: Lease, now: datetime) -> Iterator[bool]:
        """Yield whether the lease is ours, and release it afterwards."""
        # If taking it fails, only the answer may have been lost, so it is released then too.
        is_ours = True
        try:
            is_ours = self.take(wanted, now).owner == wanted.owner
            yield is_ours
        finally:
            if is_ours:
                self.release(wanted)

    @aws_errors()
    def release(self, lease: Lease) -> None:
        with suppress(self._client.exceptions.ConditionalCheckFailedException):
            _patiently(
                self._client.delete_item,
                TableName=self.name,
                Key=_marshal(pk=lease.partition, sk=lease.key),
                **_held_by(lease.owner),
            )

    @aws_errors()
    def advance(self, partition: str, key: str, moment: datetime, expires: datetime) -> None:
        """Record a time, unless a later one is there."""
        with suppress(self._client.exceptions.ConditionalCheckFailedException):
            self._client.put_item(
                TableName=self.name,
                Item=_marshal(
                    pk=partition, sk=key, moment=_seconds(moment), expires=_seconds(expires)
                ),
                ConditionExpression="attribute_not_exists(pk) OR moment < :moment",
                ExpressionAttributeValues=_marshal(**{":moment": _seconds(moment)}),
            )

    @aws_errors()
    def moments(self, partition: str, now: datetime) -> dict[str, datetime]:
        return {
            item["sk"]: _when(item["moment"])
            for item in self._query(partition, "")
            if "moment" in item and _when(item["expires"]) >= now
        }

    @property
    def _client(self) -> Any:
        return self.account.client("dynamodb")

    def _query(self, partition: str, prefix: str, **options: Any) -> list[dict[str, Any]]:
        condition, values = "pk = :pk", {":pk": partition}
        if prefix:
            condition += " AND begins_with(sk, :prefix)"
            values[":prefix"] = prefix
        items = self.account.pages(
            "dynamodb",
            "query",
            "Items",
            TableName=self.name,
            KeyConditionExpression=condition,
            ExpressionAttributeValues=_marshal(**values),
            ConsistentRead=True,
            **options,
        )
        return [_unmarshal(item) for item in items]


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


def _marshal(**attributes: object) -> dict[str, Any]:
    return {name: TypeSerializer().serialize(value) for name, value in attributes.items()}


def _unmarshal(item: Mapping[str, Any]) -> dict[str, Any]:
    return {name: TypeDeserializer().deserialize(value) for name, value in item.items()}


def _stored(partition: str, item: TableItem) -> dict[str, Any]:
    # boto3 takes no floats.
    shown = {k: v if isinstance(v, str) else Decimal(str(v)) for k, v in item.summary.items()}
    expiry = {"expires": _seconds(item.expires)} if item.expires else {}
    document = zlib.compress(item.document.encode())
    return _marshal(pk=partition, sk=item.key, document=document, **shown, **expiry)


def _document(item: Mapping[str, Any]) -> bytes:
    return zlib.decompress(item["document"].value)


def _held_by(owner: str) -> dict[str, Any]:
    return {
        "ConditionExpression": "holder = :holder",
        "ExpressionAttributeValues": _marshal(**{":holder": owner}),
    }


def _seconds(moment: datetime) -> int:
    """Whole seconds, which is what the table's time to live reads."""
    return int(moment.timestamp())


def _when(seconds: Decimal) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
