"""Publishing that survives a failure at any point.

A message is stored, then listed in the state together with the decision to send it, then
published, then struck off. So none is lost, and one that is repeated has the same ID.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from kube_sunset.model.messages import MESSAGE, Message
from kube_sunset.report.messages.compose import attributes
from kube_sunset.report.messages.email import render_email, render_subject
from kube_sunset.serverless.journal import Delivery, Journal
from kube_sunset.serverless.runs import Run
from kube_sunset.serverless.settings import AnalyzeSettings


@dataclass
class Outbox:
    settings: AnalyzeSettings
    journal: Journal
    published: int = 0

    def add(self, run: Run, message: Message) -> None:
        key = run.key(f"messages/{message.kind}.json")
        self.settings.bucket.put(key, message.model_dump_json().encode())
        topics = ("advice", "people") if message.for_people else ("advice",)
        added = (Delivery(kind=message.kind, key=key, topic=topic) for topic in topics)
        self.journal.update(outbox=(*self.journal.state.outbox, *added))

    def commit_and_send(self) -> None:
        self.journal.commit()
        self._send(self.journal.state.outbox)

    def send_withdrawals(self) -> None:
        """Unlike advice, a withdrawal holds whatever has become of the cluster."""
        self._send([each for each in self.journal.state.outbox if each.kind == "withdrawn"])

    def _send(self, deliveries: Sequence[Delivery]) -> None:
        for delivery in deliveries:
            # The bucket's lifecycle rule may have removed what waited that long.
            if stored := self.settings.bucket.get(delivery.key):
                self._publish(delivery, MESSAGE.validate_json(stored))
            waiting = self.journal.state.outbox
            self.journal.update(outbox=tuple(each for each in waiting if each != delivery))
            self.journal.commit()

    def _publish(self, delivery: Delivery, message: Message) -> None:
        if delivery.topic == "people":
            topic, body = self.settings.people_topic, render_email(message)
        else:
            topic, body = self.settings.advice_topic, message.model_dump_json()
        topic.publish(render_subject(message), body, attributes(message))
        self.published += 1
