"""Makes a template's tables, buckets, queues, topics, subscriptions and rules in moto."""

import json


def create_resources(client, template):
    for name, table in template.resources("AWS::DynamoDB::Table").items():
        wanted = {key: table[key] for key in ("AttributeDefinitions", "KeySchema", "BillingMode")}
        client("dynamodb").create_table(TableName=template.name(name), **wanted)
    for name in template.resources("AWS::S3::Bucket"):
        client("s3").create_bucket(Bucket=template.name(name))
    for name in template.resources("AWS::SQS::Queue"):
        client("sqs").create_queue(QueueName=template.name(name))
    for name in template.resources("AWS::SNS::Topic"):
        client("sns").create_topic(Name=template.name(name))
    for subscription in template.resources("AWS::SNS::Subscription").values():
        # A queue stands in for the mailbox.
        by_email = subscription["Protocol"] == "email"
        queue = _new_queue(client, "mailbox") if by_email else subscription["Endpoint"]
        _subscribe(client, subscription["TopicArn"], queue, subscription)


def create_triggers(client, name, function):
    """Yield each trigger's type and the queue in which its events wait for the function."""
    for title, trigger in function["Events"].items():
        kind, properties = trigger["Type"], trigger["Properties"]
        queue = properties["Queue"] if kind == "SQS" else _new_queue(client, f"{name}-{title}")
        if kind == "SNS":
            _subscribe(client, properties["Topic"], queue, properties)
        elif kind == "EventBridgeRule":
            client("events").put_rule(Name=title, EventPattern=json.dumps(properties["Pattern"]))
            client("events").put_targets(Rule=title, Targets=[{"Id": name, "Arn": queue}])
        if kind != "Schedule":
            yield kind, queue.rpartition(":")[2]


def _new_queue(client, name):
    url = client("sqs").create_queue(QueueName=name)["QueueUrl"]
    found = client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])
    return found["Attributes"]["QueueArn"]


def _subscribe(client, topic, queue, properties):
    stated = {key: properties.get(key) for key in ("FilterPolicy", "RawMessageDelivery")}
    attributes = {key: json.dumps(value) for key, value in stated.items() if value}
    client("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue, Attributes=attributes)
