"""Starting, controlling and ending the run, and the reads that only a running program has."""

import os
import weakref
from ctypes import byref, c_uint32, c_void_p

from . import _native
from ._calls import Error, Row, c, check, option_text, sample_from, text
from ._traces import FilePath, Page, Trace
from ._workers import before_recording

# The library accepts a prof_options of up to this size, as long as the unknown part is zero.
_OPTIONS_BYTES = 4096


def init(**options: object) -> None:
    """Start a run, or join the one that is going. Without this, the first region starts one.

    The options are those of the C library, and take what their variables take:
    init(output="job.gpuprof", kernels=False, wait_ms="2s").
    """
    fields = (c_uint32 * (_OPTIONS_BYTES // 4))(_OPTIONS_BYTES)
    values = {name: option_text(value) for name, value in options.items() if value is not None}
    for name, value in values.items():
        check(c.prof_options_set(fields, text(name), value))
    check(c.prof_init(fields))
    _native.count_init()
    before_recording()


def shutdown() -> None:
    """Undo one init(), or an automatic start. The last such call ends the run."""
    check(c.prof_shutdown())


def pause() -> None:
    """Ignore new regions, counters and launches on every thread until resume()."""
    check(c.prof_pause())


def resume() -> None:
    check(c.prof_resume())


def flush() -> None:
    """Wait for the work launched so far, and write all of it to the trace."""
    check(c.prof_flush(None))


def save_flight_record(path: FilePath) -> None:
    """Save the last `flight_ms` of the run as a trace. The option `flight_output` must be set."""
    check(c.prof_flight_save(text(os.fspath(path))))


def read_last(region: str) -> Row:
    """Return the instance of a region that this thread finished last."""
    return sample_from(c.prof_read_last, text(region)).row()


def page() -> Page:
    """Return the HTML report of the run so far, which must be writing a trace."""
    flush()
    for source in sample_from(c.prof_read_health).children:
        if source.name == "trace":
            if source.counters["warning"] or not source.counters["on"]:
                raise Error(source.detail)
            with Trace(source.detail) as trace:
                return trace.page()
    raise Error('the page is made from a trace; call init(output="NAME.gpuprof") before the work')


class Interval:
    """Follows a region from now on, without changing what any other reader sees."""

    def __init__(self, region: str) -> None:
        self._handle = c_void_p()
        check(c.prof_interval_create(text(region), byref(self._handle)))
        weakref.finalize(self, c.prof_interval_destroy, self._handle).atexit = False

    def read(self) -> Row:
        """Return the region's totals since the last read."""
        return sample_from(c.prof_interval_read, self._handle).row()
