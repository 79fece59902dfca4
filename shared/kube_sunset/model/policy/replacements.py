"""The settings that limit which instance types may be added."""

from kube_sunset.model.policy.section import Section


class ReplacementSettings(Section):
    pass
