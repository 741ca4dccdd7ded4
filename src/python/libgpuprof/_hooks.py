"""The functions that the C module calls, by name."""

from ._calls import check, stream_address
from ._decorators import decorate
from ._suspending import enter, is_plain, leave, on_profile, record
from ._workers import before_recording

__all__ = [
    "before_recording",
    "check",
    "decorate",
    "enter",
    "is_plain",
    "leave",
    "on_profile",
    "record",
    "stream_address",
]
