"""The settings that limit which instance types may be added."""

from typing import Annotated

from pydantic import Field, StringConstraints

from kube_sunset.model.policy.section import Section

_Name = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^\s*[\w*-]+\s*$")
]
_Generation = Annotated[int, Field(ge=1, le=99)]


class ReplacementSettings(Section):
    allow_families: tuple[_Name, ...] = Field(
        default=(),
        description="Add only these families, such as `m6a` or `c7*`. Empty: the c, m and r "
        "families, and the group's own.",
    )
    deny_families: tuple[_Name, ...] = Field(default=(), description="Never add these families.")
    allow_sizes: tuple[_Name, ...] = Field(
        default=(),
        description="Add only these sizes, such as `2xlarge`. Empty: up to 96 vCPUs, or the "
        "group's largest.",
    )
    deny_sizes: tuple[_Name, ...] = Field(default=(), description="Never add these sizes.")
    allow_generations: tuple[_Generation, ...] = Field(
        default=(), description="Add only these generations. Empty: the current ones."
    )
    deny_generations: tuple[_Generation, ...] = Field(
        default=(), description="Never add these generations."
    )
    allow_burstable: bool = Field(
        default=False,
        description="Add burstable types to any group, even where pods may ask for more cpu "
        "than the type's baseline.",
    )
    allow_metal: bool = Field(
        default=False, description="Add bare-metal types to groups that have none."
    )
    allow_accelerators: bool = Field(
        default=False, description="Add accelerator types of a family that the group lacks."
    )
