"""The calls that moto lacks: on-demand and spot prices, commitments and scheduled events."""

import json

from tests.aws.rig.loopback import Reply
from tests.support.data import SHAPES

PAGE = 50
END = "2099-03-01T00:00:00.000Z"
_RATES = (
    ("BoxUsage", "RunInstances", 1),
    ("BoxUsage", "RunInstances:0002", 2),
    ("UnusedBox", "RunInstances", 3),
)


class Billing:
    def __init__(self):
        self.prices = {name: [shape["hourly_usd"]] for name, shape in SHAPES.items()}
        # Each is (type, zone, price, time).
        self.spot = []
        self.savings_plans, self.reservations = [], []
        # A week's dollars that plans could cover, by service.
        self.eligible = {}
        # Each is (instance ID, code, description).
        self.instance_events = []

    def buy_plan(self, hourly, discount=28, kind="Compute", **fields):
        name = f"{len(self.savings_plans):08}-aaaa"
        terms = {"savingsPlanType": kind, "commitment": str(hourly), "currency": "USD", "end": END}
        self.savings_plans.append({"savingsPlanId": name, "discount": discount} | terms | fields)

    def reserve(self, instance_type, count, **fields):
        """At $876 upfront for a year and $0.02 an hour, which is $0.12 an hour."""
        terms = {
            "reservedInstancesId": f"{len(self.reservations):08}-bbbb",
            "instanceType": instance_type,
            "instanceCount": count,
            "productDescription": "Linux/UNIX (Amazon VPC)",
            "instanceTenancy": "default",
            "currencyCode": "USD",
            "scope": "Region",
            "availabilityZone": "",
            "end": END,
            "duration": 365 * 86400,
            "fixedPrice": 876,
            "usagePrice": 0,
            "recurringCharges": "<item><frequency>Hourly</frequency><amount>0.02</amount></item>",
        }
        self.reservations.append(terms | fields)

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
                fields = next(iter(self.reservations), ())
                return _ec2("reservedInstancesSet", fields, map(dict.values, self.reservations))
            case "savingsplans:DescribeSavingsPlanRates":
                return _json(self._rates(call.arguments))
            case "ce:GetSavingsPlansCoverage":
                rows = [
                    {"Attributes": {"SERVICE": name}, "Coverage": {"TotalCost": str(dollars)}}
                    for name, dollars in self.eligible.items()
                ]
                return _json({"SavingsPlansCoverages": rows})
            case "ec2:DescribeInstanceStatus" if self.instance_events:
                event = "<item><code>{}</code><description>{}</description>{}</item>"
                day = "<notBefore>2027-01-09T00:00:00Z</notBefore>"
                rows = [(name, event.format(*rest, day)) for name, *rest in self.instance_events]
                return _ec2("instanceStatusSet", ("instanceId", "eventsSet"), rows)
        return None

    def _rates(self, asked):
        (plan,) = (p for p in self.savings_plans if p["savingsPlanId"] == asked["savingsPlanId"])
        rates = [
            {
                "rate": str(float(prices[0]) * (1 - plan["discount"] / 100) * factor),
                "usageType": f"{usage}:{name}",
                "operation": operation,
                "properties": [{"name": "instanceType", "value": name}],
            }
            for name, prices in self.prices.items()
            if name.startswith(plan.get("ec2InstanceFamily", ""))
            for usage, operation, factor in _RATES
        ]
        start = int(asked.get("nextToken", 0))
        more = {"nextToken": str(start + PAGE)} if start + PAGE < len(rates) else {}
        return {"searchResults": rates[start : start + PAGE], **more}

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
