"""A worker process ends with os._exit() or SIGTERM, and either would cut its trace short."""

import os
import sys
from typing import NoReturn

from . import _native
from ._calls import c, sample_from

_first_pid = os.getpid()
_exit = os._exit


def _end_and_exit(status: int) -> NoReturn:
    _native.end_before_exit()
    _exit(status)


def before_recording() -> None:
    """Runs before the first region of each process, and after each init()."""
    processes = sys.modules.get("multiprocessing")
    if os.getpid() == _first_pid and not (processes and processes.parent_process()):
        return
    if os._exit is _exit:
        os._exit = _end_and_exit
    sources = sample_from(c.prof_read_health).children
    if any(each.name in ("trace", "prometheus") and each.counters["on"] for each in sources):
        _native.catch_sigterm()
