"""Which instance types the settings and a group's own hardware permit."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from kube_sunset.model.catalog import Catalog, InstanceType
from kube_sunset.model.instance_name import InstanceName, parse_instance_name
from kube_sunset.model.policy.tables import ReplacementSettings

# The oldest generation that AWS calls current, in the categories that suit any workload.
_CURRENT_FROM = {"c": 5, "m": 5, "r": 5, "t": 3}
# Larger nodes cost no less for each core, and take more down when they fail.
_MOST_VCPUS = 96


def permitted_types(
    catalog: Catalog, settings: ReplacementSettings, own_types: Iterable[str], arches: Iterable[str]
) -> list[InstanceType]:
    """Return, by name, the types that may stand in for a group's own."""
    own = _OwnHardware(catalog, own_types, arches)
    return [
        entry
        for name, entry in sorted(catalog.types.items())
        if (name in own.types or own.accepts(entry, settings))
        and is_allowed(parse_instance_name(name), settings)
    ]


def unmatched_settings(catalog: Catalog, settings: ReplacementSettings) -> Iterator[str]:
    """Warn of families and sizes that no type has, which are likely to be misspelt."""
    names = [parse_instance_name(name) for name in catalog.types]
    families, sizes = {name.family for name in names}, {name.size for name in names}
    for key, known in (
        ("allow_families", families),
        ("deny_families", families),
        ("allow_sizes", sizes),
        ("deny_sizes", sizes),
    ):
        for pattern in getattr(settings, key):
            if not any(fnmatchcase(each, pattern) for each in known):
                yield f"replacements.{key} has {pattern}, which matches no type in the catalogue."


def _matches(text: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns)


def is_allowed(name: InstanceName, settings: ReplacementSettings) -> bool:
    return (
        (not settings.allow_families or _matches(name.family, settings.allow_families))
        and (not settings.allow_sizes or _matches(name.size, settings.allow_sizes))
        and (not settings.allow_generations or name.generation in settings.allow_generations)
        and not _matches(name.family, settings.deny_families)
        and not _matches(name.size, settings.deny_sizes)
        and name.generation not in settings.deny_generations
    )


def _is_accelerated(entry: InstanceType) -> bool:
    return entry.gpus > 0 or parse_instance_name(entry.name).is_accelerated


def _is_burstable(entry: InstanceType) -> bool:
    return entry.baseline_cpu_m is not None


class _OwnHardware:
    def __init__(self, catalog: Catalog, types: Iterable[str], arches: Iterable[str]) -> None:
        self.types = set(types)
        entries = [catalog.types.get(name) or InstanceType(name=name) for name in self.types]
        names = [parse_instance_name(name) for name in self.types]
        self._arches = {*arches, *(entry.arch for entry in entries)} - {None, ""}
        self._families = {name.family for name in names}
        self._most_vcpus = max([_MOST_VCPUS, *(entry.vcpu or 0 for entry in entries)])
        self._burstable = any(map(_is_burstable, entries))
        self._flex = any(name.is_flex for name in names)
        self._metal = any(name.is_metal for name in names)
        # Pods use these without asking the scheduler for them, so a new node needs them too.
        self._accelerated = all(map(_is_accelerated, entries))
        self._local_disk = all(name.has_local_disk for name in names)
        self._storage_optimized = all(name.is_storage_optimized for name in names)

    def accepts(self, entry: InstanceType, settings: ReplacementSettings) -> bool:
        name = parse_instance_name(entry.name)
        if entry.arch not in self._arches:
            return False
        if name.is_metal and not (
            self._metal or settings.allow_metal or name.size in settings.allow_sizes
        ):
            return False
        if (entry.vcpu or 0) > self._most_vcpus and not settings.allow_sizes:
            return False
        if name.family in self._families:
            return True
        is_named = name.family in settings.allow_families
        if _is_accelerated(entry):
            return is_named or settings.allow_accelerators
        if self._accelerated or (self._local_disk and not name.has_local_disk):
            return False
        if _is_burstable(entry) and not (self._burstable or settings.allow_burstable or is_named):
            return False
        if settings.allow_families:
            return True
        return (
            not self._storage_optimized
            and (self._flex or not name.is_flex)
            and name.category in _CURRENT_FROM
            and (
                name.generation >= _CURRENT_FROM[name.category]
                or name.generation in settings.allow_generations
            )
        )
