"""The work that an application has run."""

from msgspec import Struct


class Workload(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass
