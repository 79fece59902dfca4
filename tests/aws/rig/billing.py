"""The calls that moto lacks: on-demand and spot prices, commitments and scheduled events."""

import json

from tests.aws.rig.loopback import Reply
from tests.support.data import SHAPES

PAGE = 50


class Billing:
    def __init__(self):
        self.prices = {name: [shape["hourly_usd"]] for name, shape in SHAPES.items()}
        # Each is (type, zone, price, time).
        self.spot = []
        self.savings_plans = []
        # Each is (type, count).
        self.reservations = []
        # Each is (instance ID, code, description).
        self.instance_events = []

    def reply(self, call):
        """Return None for a call that is moto's."""
        match call.name:
            case "pricing:GetProducts":
                return _json(self._products(call))
            case "savingsplans:DescribeSavingsPlans":
                return _json({"savingsPlans": self.savings_plans})
            case "ec2:DescribeSpotPriceHistory":
                fields = ("instanceType", "availabilityZone", "spotPrice", "timestamp")
                return _ec2("spotPriceHistorySet", fields, self.spot)
            case "ec2:DescribeReservedInstances":
                fields = ("instanceType", "instanceCount")
                return _ec2("reservedInstancesSet", fields, self.reservations)
            case "ec2:DescribeInstanceStatus" if self.instance_events:
                event = "<item><code>{}</code><description>{}</description>{}</item>"
                day = "<notBefore>2027-01-09T00:00:00Z</notBefore>"
                rows = [(name, event.format(*rest, day)) for name, *rest in self.instance_events]
                return _ec2("instanceStatusSet", ("instanceId", "eventsSet"), rows)
        return None

    def _products(self, call):
        assert call.region in ("us-east-1", "eu-central-1", "ap-south-1")
        terms = {term["Field"]: term["Value"] for term in call.arguments["Filters"]}
        metal = terms["tenancy"] == "Dedicated"
        products = [
            json.dumps(_product(name, price))
            for name, prices in self.prices.items()
            for price in prices
            if ("metal" in name) == metal
        ]
        start = int(call.arguments.get("NextToken", 0))
        more = {"NextToken": str(start + PAGE)} if start + PAGE < len(products) else {}
        return {"PriceList": products[start : start + PAGE], **more}


def _product(name, price):
    term = {"priceDimensions": {"hour": {"pricePerUnit": {"USD": price}}}}
    return {"product": {"attributes": {"instanceType": name}}, "terms": {"OnDemand": {"t": term}}}


def _json(content):
    return Reply(200, json.dumps(content).encode())


def _ec2(element, fields, rows):
    items = "".join(
        f"<item>{''.join(f'<{f}>{v}</{f}>' for f, v in zip(fields, row, strict=True))}</item>"
        for row in rows
    )
    return Reply(200, f"<Response><{element}>{items}</{element}></Response>".encode())
