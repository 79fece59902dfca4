"""Publishing that survives a failure at any point.

A message is stored, then listed in the state together with the decision to send it, then
published, then struck off. So none is lost, and one that is repeated has the same ID.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Generic, Literal, TypeVar

from kube_sunset.aws.table import DynamoTable, Lease, TableItem
from kube_sunset.model.frozen import Document
from kube_sunset.model.messages import FIRST_KINDS, MESSAGE, Message
from kube_sunset.report.messages.compose import attributes
from kube_sunset.report.messages.email import render_email, render_subject
from kube_sunset.serverless.ledger import STATE_KEY, parsed
from kube_sunset.serverless.settings import PublishingSettings

TopicName = Literal["advice", "people"]


class Delivery(Document):
    """A message in the bucket that one topic has not yet been given."""

    kind: str
    key: str
    topic: TopicName


class SenderState(Document):
    schema_version: Literal[1] = 1
    # When the reading behind the last finished run began.
    read_at: datetime | None = None
    outbox: tuple[Delivery, ...] = ()


S = TypeVar("S", bound=SenderState)


class LockedState(Generic[S]):
    """Changes are kept here until `commit` writes them together, under the lock."""

    def __init__(
        self, table: DynamoTable, lock: Lease, form: type[S], key: str = STATE_KEY
    ) -> None:
        self._table = table
        self._lock = lock
        self._key = key
        stored = table.document(lock.partition, key)
        self.state = parsed(form, stored, lock.partition) if stored else form()

    def update(self, **fields: object) -> None:
        self.state = self.state.model_copy(update=fields)

    def unqueue(self, kinds: Collection[str]) -> None:
        self.update(outbox=tuple(each for each in self.state.outbox if each.kind not in kinds))

    def commit(self) -> None:
        state = TableItem(self._key, self.state.model_dump_json())
        self._table.write(self._lock, [state, *self._take_changes()])

    def _take_changes(self) -> list[TableItem]:
        return []


class Outbox(Generic[S]):
    def __init__(self, settings: PublishingSettings, owner: LockedState[S]) -> None:
        self._settings = settings
        self._owner = owner
        self.published = 0

    def add(self, key: str, message: Message) -> None:
        self._settings.bucket.put(key, message.model_dump_json().encode())
        added = (Delivery(kind=message.kind, key=key, topic=topic) for topic in topics(message))
        self._owner.update(outbox=(*self._owner.state.outbox, *added))

    def commit_and_send(self) -> None:
        self._owner.commit()
        self._send(self._owner.state.outbox)

    def send_withdrawals(self) -> None:
        """Unlike advice, a withdrawal holds whatever has become of the cluster."""
        self._send([each for each in self._owner.state.outbox if each.kind == "withdrawn"])

    def _send(self, deliveries: Sequence[Delivery]) -> None:
        for delivery in deliveries:
            # The bucket's lifecycle rule may have removed what waited that long.
            if stored := self._settings.bucket.get(delivery.key):
                publish(self._settings, delivery.topic, MESSAGE.validate_json(stored))
                self.published += 1
            waiting = self._owner.state.outbox
            self._owner.update(outbox=tuple(each for each in waiting if each != delivery))
            self._owner.commit()


def topics(message: Message) -> tuple[TopicName, ...]:
    return ("advice", "people") if message.for_people else ("advice",)


def publish(settings: PublishingSettings, name: TopicName, message: Message) -> None:
    if name == "people":
        topic, body = settings.people_topic, render_email(message)
    else:
        topic = settings.advice_topic if message.kind in FIRST_KINDS else settings.more_advice_topic
        body = message.model_dump_json()
    topic.publish(render_subject(message), body, attributes(message))
