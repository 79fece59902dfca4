"""The top of a plan: the bill, and each way to lower it."""

from typing import Literal

from pydantic import Field

from kube_sunset.model.frozen import Document

LeverName = Literal["retire", "swap", "requests", "groups", "blockers"]


class Lever(Document):
    name: LeverName
    status: Literal["priced", "estimated", "unknown", "none"] = Field(
        description="`unknown` means that only its command can tell, and `none` that it does not "
        "apply or saves nothing."
    )
    monthly_saving: float | None = Field(
        default=None, description="The cash that it adds to the levers before it, if it has any."
    )
    action: str = Field(description="What to do, or why there is no figure, in a sentence.")
    effort: str = Field(default="", description="The work that it takes, as a phrase.")
    risk: str = Field(default="", description="What could go wrong, as a phrase.")
    command: str = Field(default="", description="What to run next, with the same inputs.")


class Overview(Document):
    monthly_bill: float | None = Field(description="Null if no node has a known price.")
    levers: tuple[Lever, ...] = Field(description="Always the same five, in the same order.")
    start_with: LeverName | None = Field(default=None, description="Null if none applies.")

    @property
    def monthly_saving(self) -> float:
        """No overlap is counted twice, so the levers may be added up."""
        return round(sum(lever.monthly_saving or 0 for lever in self.levers), 2)

    @property
    def ranked(self) -> list[Lever]:
        """The levers worth trying: the one to start with, then the largest, then the unknown."""
        return sorted(
            (lever for lever in self.levers if lever.status != "none"),
            key=lambda lever: (lever.name != self.start_with, -(lever.monthly_saving or 0)),
        )
