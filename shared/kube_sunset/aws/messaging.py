"""SNS topics and SQS queues."""

from collections.abc import Mapping
from dataclasses import dataclass

from kube_sunset.aws.account import Account, aws_errors


@dataclass(frozen=True)
class Topic:
    account: Account
    arn: str

    @aws_errors()
    def publish(self, subject: str, body: str, attributes: Mapping[str, str | float]) -> None:
        self.account.client("sns").publish(
            TopicArn=self.arn,
            Subject=subject,
            Message=body,
            MessageAttributes={
                name: {
                    "DataType": "String" if isinstance(value, str) else "Number",
                    "StringValue": str(value),
                }
                for name, value in attributes.items()
            },
        )


@dataclass(frozen=True)
class Queue:
    account: Account
    url: str

    @aws_errors()
    def send(self, body: str, delay_seconds: int = 0) -> None:
        self.account.client("sqs").send_message(
            QueueUrl=self.url, MessageBody=body, DelaySeconds=delay_seconds
        )
