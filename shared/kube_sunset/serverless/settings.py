"""Each function's environment, as template.yaml sets it."""

from functools import cached_property
from typing import Literal

from pydantic import Field
from pydantic_settings import BaseSettings

from kube_sunset.aws.account import Account
from kube_sunset.aws.bucket import Bucket
from kube_sunset.aws.messaging import Queue, Topic
from kube_sunset.aws.table import DynamoTable
from kube_sunset.model.messages import WatchedCluster

# The name that deploy/reader-role.yaml gives the role in other accounts.
READER_ROLE = "kube-sunset-reader"


class _Home(BaseSettings):
    aws_region: str
    account_id: str

    @cached_property
    def home(self) -> Account:
        return Account.from_environment(self.aws_region)


class _WithTable(_Home):
    table_name: str

    @property
    def table(self) -> DynamoTable:
        return DynamoTable(self.home, self.table_name)


class FleetSettings(_Home):
    clusters: str = ""
    bucket_name: str
    cost_explorer: bool = False

    @property
    def bucket(self) -> Bucket:
        return Bucket(self.home, self.bucket_name)

    def account_of(self, cluster: WatchedCluster) -> Account:
        at_home = cluster.account == self.account_id
        account = self.home if at_home else self.home.assume(cluster.account, READER_ROLE)
        return account.in_region(cluster.region)


class _WithClusters(_WithTable, FleetSettings):
    request_queue_url: str
    urgent_queue_url: str = ""

    @property
    def urgent_requests(self) -> Queue:
        return Queue(self.home, self.urgent_queue_url or self.request_queue_url)

    @property
    def requests(self) -> Queue:
        return Queue(self.home, self.request_queue_url)


class EventSettings(_WithClusters):
    debounce_seconds: int = Field(ge=0, lt=900)


class PublishingSettings(_WithTable, FleetSettings):
    advice_topic_arn: str
    more_advice_topic_arn: str
    people_topic_arn: str
    minimum_saving: float = Field(ge=0)

    @property
    def advice_topic(self) -> Topic:
        return Topic(self.home, self.advice_topic_arn)

    @property
    def more_advice_topic(self) -> Topic:
        return Topic(self.home, self.more_advice_topic_arn)

    @property
    def people_topic(self) -> Topic:
        return Topic(self.home, self.people_topic_arn)


class AnalyzeSettings(_WithClusters, PublishingSettings):
    role_arn: str
    policy: str = ""
    demand: str = "peak"
    prometheus: str = ""
    prometheus_selector: str = ""
    prometheus_tenant: str = ""
    prometheus_secret_name: str = ""
    notify: Literal["weekly", "each"] = "weekly"
    repair_plans: bool = True
    large_saving_percent: float = Field(default=10, ge=0)


class SlackSettings(_WithTable):
    slack_secret_name: str
