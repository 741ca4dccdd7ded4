"""Learn, while a CUDA program runs, what its GPU work costs.

    with libgpuprof.region("step"):
        train_step()
    print(libgpuprof.read("step")["gpu_ns.total"])

Results are dicts, or lists of them that pandas.DataFrame takes. Times are in nanoseconds.
"""

import copyreg as _copyreg

from . import _hooks, _native
from ._calls import Error, NotFoundError, PendingWarning
from ._calls import c as _c
from ._measuring import measure
from ._native import Region, record, region
from ._results import Results as _Results
from ._run import (
    Interval,
    flush,
    init,
    page,
    pause,
    read_last,
    resume,
    save_flight_record,
    shutdown,
)
from ._traces import Page, Trace

_native.set_hooks(_hooks)
# A stream means nothing in another process, so a pickled region has only its name.
_copyreg.pickle(Region, lambda pickled: (region, (pickled.name,)))

_version = _c.prof_version()
__version__ = f"{_version // 10000}.{_version // 100 % 100}.{_version % 100}"

_live = _Results()
devices = _live.devices
findings = _live.findings
health = _live.health
kernels = _live.kernels
lines = _live.lines
open_regions = _live.open_regions
read = _live.read
regions = _live.regions
report = _live.report
report_data = _live.report_data
shapes = _live.shapes
tree = _live.tree

__all__ = [
    "Error",
    "Interval",
    "NotFoundError",
    "Page",
    "PendingWarning",
    "Region",
    "Trace",
    "devices",
    "findings",
    "flush",
    "health",
    "init",
    "kernels",
    "lines",
    "measure",
    "open_regions",
    "page",
    "pause",
    "read",
    "read_last",
    "record",
    "region",
    "regions",
    "report",
    "report_data",
    "resume",
    "save_flight_record",
    "shapes",
    "shutdown",
    "tree",
]
