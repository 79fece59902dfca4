"""The settings of the eviction order and its batches."""

from kube_sunset.model.policy.section import Section


class EvictionSettings(Section):
    pass
