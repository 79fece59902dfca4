import pytest

from kube_sunset.aws.account import Account
from kube_sunset.aws.bucket import Bucket
from kube_sunset.aws.prices import pricing_region
from kube_sunset.model.errors import UnreachableError
from kube_sunset.serverless.fleet import parse_target


@pytest.mark.parametrize(
    ("region", "partition", "link"),
    [
        ("eu-west-1", "aws", "https://console.aws.amazon.com/s3/object/runs?region=eu-west-1&"),
        ("cn-north-1", "aws-cn", "https://console.amazonaws.cn/"),
        ("us-gov-west-1", "aws-us-gov", "https://console.amazonaws-us-gov.com/"),
        ("eusc-de-east-1", "aws-eusc", "https://console.amazonaws-eusc.eu/"),
        ("us-isob-east-1", "aws-iso-b", "s3://runs/report.html"),
        ("eu-isoe-west-1", "aws-iso-e", "s3://runs/report.html"),
    ],
)
def test_links_and_arns_stay_in_their_partition(region, partition, link):
    account, number = Account.from_environment(region), "123456789012"
    cluster = parse_target(f"arn:{partition}:eks:{region}:{number}:cluster/shop", "", "")

    assert Bucket(account, "runs").console_link("report.html").startswith(link)
    assert account.role_arn(number, "reader") == f"arn:{partition}:iam::{number}:role/reader"
    assert str(cluster) == f"{number}/{region}/shop"


@pytest.mark.parametrize(
    ("region", "asked"),
    [
        ("sa-east-1", "us-east-1"),
        ("eu-west-1", "eu-central-1"),
        ("cn-north-1", "cn-northwest-1"),
        ("eusc-de-east-1", "eusc-de-east-1"),
        ("us-iso-west-1", "us-iso-east-1"),
    ],
)
def test_prices_are_asked_for_in_the_same_partition(region, asked):
    assert pricing_region(Account.from_environment(region)) == asked


def test_govcloud_has_no_price_list():
    with pytest.raises(UnreachableError, match="aws-us-gov has no Price List API"):
        pricing_region(Account.from_environment("us-gov-west-1"))
