"""`with region(...)` around an `await` or a `yield`.

The library's regions nest by thread, but a suspended frame gives its thread to other code. So such
a region is a span. The thread leaves it whenever the frame is suspended, and enters it again when
the frame resumes.
"""

import dis
import functools
import inspect
import os
import sys
import threading
import warnings
from types import CodeType, FrameType
from typing import Any

from . import _native
from ._calls import Error
from ._native import Region

_SUSPENDS = inspect.CO_COROUTINE | inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
# These open a region for their caller, as do the generators that they run.
_WRAPPERS = {"__enter__", "__aenter__", "enter_context", "enter_async_context"}


class Span:
    """One instance of a region, from now until the end of a `with`."""

    def __init__(self, region: Region) -> None:
        self._pid = _pid
        self._number = region._begin_span()

    @property
    def number(self) -> int:
        """A forked child has a run of its own, where this number could be another span's."""
        return self._number if self._pid == _pid else 0

    def __enter__(self) -> "Span":
        return self

    def __exit__(self, *exception: object) -> None:
        _native.span_end(self.number)


class _Instance:
    """An open instance. Without a span, it is an ordinary region of its thread."""

    def __init__(self, region: Region, frame: FrameType | None) -> None:
        self.region, self.frame = region, frame
        self.span = Span(region) if frame else None
        self.is_entered = False


class _Thread(threading.local):
    def __init__(self) -> None:
        self.entered: list[_Instance] = []


_pid = os.getpid()
_thread = _Thread()
_frames: dict[FrameType, list[_Instance]] = {}


def _after_fork() -> None:
    global _pid
    _pid = os.getpid()


os.register_at_fork(after_in_child=_after_fork)


def _resume(frame: FrameType) -> None:
    for instance in _frames.get(frame, ()):
        if instance.span and not instance.is_entered:
            _native.span_enter(instance.span.number)
            instance.is_entered = True
            _thread.entered.append(instance)


def _suspend(frame: FrameType) -> None:
    entered = _thread.entered
    while entered and entered[-1].frame is frame:
        _native.span_leave()
        entered.pop().is_entered = False


def on_profile(frame: FrameType, event: str) -> None:
    if not _frames:
        sys.setprofile(None)
    elif event == "call":
        _resume(frame)
    elif event == "return":
        _suspend(frame)


if sys.version_info >= (3, 12):

    @functools.cache
    def _tool() -> int | None:
        """Take one of the two tool ids that are not set aside for other kinds of tool."""
        monitoring, events = sys.monitoring, sys.monitoring.events
        tool = next((free for free in (4, 3) if monitoring.get_tool(free) is None), None)
        if tool is not None:
            monitoring.use_tool_id(tool, "libgpuprof")
            for event in (events.PY_RESUME, events.PY_THROW):
                monitoring.register_callback(tool, event, lambda *_: _resume(sys._getframe(1)))
            for event in (events.PY_YIELD, events.PY_RETURN):
                monitoring.register_callback(tool, event, lambda *_: _suspend(sys._getframe(1)))
            monitoring.set_events(tool, events.PY_THROW)
        return tool

    def _watch(frame: FrameType) -> bool:
        tool, events = _tool(), sys.monitoring.events
        if tool is not None:
            wanted = events.PY_RESUME | events.PY_YIELD | events.PY_RETURN
            sys.monitoring.set_local_events(tool, frame.f_code, wanted)
        return tool is not None

    def _lost_hook() -> bool:
        return False

else:
    _profile = _native.profile_function(_frames)

    def _watch(frame: FrameType) -> bool:
        if sys.getprofile() is None:
            sys.setprofile(_profile)
        return not _lost_hook()

    def _lost_hook() -> bool:
        return sys.getprofile() is not _profile


def _running() -> list[FrameType]:
    """Return the frames that are followed and that this thread is running, outermost first."""
    found = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame in _frames:
            found.append(frame)
        frame = frame.f_back
    return found[::-1]


def _leave_stale() -> None:
    """Leave the spans of frames that were suspended unseen, after a profiler took the hook."""
    entered = _thread.entered
    if not entered or not _lost_hook():
        return
    running = _running()
    while entered and entered[-1].span and entered[-1].frame not in running:
        if not _native.span_leave():
            return
        stale = entered.pop()
        stale.is_entered = False
        warnings.warn(
            f"another profiler took Python's hook inside the region {stale.region.name!r}, which"
            " may own other tasks' GPU work; use the region as a decorator",
            RuntimeWarning,
            stacklevel=3,
        )


def record(name: str, value: Any) -> None:
    """Record a value where the thread may have missed a suspension or a resumption."""
    _leave_stale()
    if _native.try_record(name, value):
        return
    running = _running()
    for frame in running:
        _resume(frame)
    try:
        if not _native.try_record(name, value):
            raise Error(f"the value {name!r} needs a region, and this thread or task is in none")
    finally:
        for frame in reversed(running):
            _suspend(frame)


@functools.lru_cache(maxsize=4096)
def _may_suspend(code: CodeType, at: int) -> bool:
    """Return False only if the instruction at `at` begins a `with` that has no await or yield."""
    bytecode: Any = dis.Bytecode(code)
    steps = list(bytecode)
    index = next(index for index, each in enumerate(steps) if each.offset >= at)
    first, before = steps[index], steps[index - 1]
    yields = [each.offset for each in steps if each.opname in ("YIELD_VALUE", "YIELD_FROM")]
    if first.opname == "SETUP_WITH":  # Python 3.10, where the argument is the end of the block
        return any(at < offset < first.argval for offset in yields)
    calls_enter = (before.opname, before.argrepr) == ("LOAD_SPECIAL", "__enter__")  # from 3.14
    if first.opname != "BEFORE_WITH" and not calls_enter:
        return True

    def handlers(offset: int) -> list[int]:
        """The code that an exception at this offset can reach, innermost first."""
        found: list[int] = []
        while targets := [
            entry.target
            for entry in bytecode.exception_entries
            if entry.start <= offset < entry.end and entry.target not in found
        ]:
            found.append(offset := targets[0])
        return found

    exit_of_block = handlers(steps[index + 1].offset)[0]
    return any(exit_of_block in handlers(offset) for offset in yields)


def is_plain(code: CodeType) -> bool:
    return not code.co_flags & _SUSPENDS and code.co_name not in _WRAPPERS


def _opens_for_caller(frame: FrameType) -> bool:
    caller = frame.f_back
    is_generator = frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)
    return frame.f_code.co_name in _WRAPPERS or bool(
        is_generator and caller and caller.f_code.co_name in _WRAPPERS
    )


def _suspending_owner(frame: FrameType | None) -> FrameType | None:
    """Return the frame whose `with` holds the region, if it can be suspended meanwhile."""
    while frame and _opens_for_caller(frame):
        caller = frame.f_back
        is_awaited = caller and caller.f_code.co_flags & _SUSPENDS
        if frame.f_code.co_flags & inspect.CO_COROUTINE and not is_awaited:
            break  # an __aenter__ that is a task of its own
        frame = caller
    if frame and frame.f_code.co_flags & _SUSPENDS and _may_suspend(frame.f_code, frame.f_lasti):
        return frame
    return None


def enter(region: Region, caller: FrameType | None) -> None:
    _leave_stale()
    frame = _suspending_owner(caller)
    if not frame and not region._followed:
        region._start()
        return
    instance = _Instance(region, frame)
    region._followed += 1
    if not frame:
        region._start()
        _thread.entered.append(instance)
        return
    _frames.setdefault(frame, []).append(instance)
    if _watch(frame):
        _resume(frame)
    else:
        warnings.warn(
            f"another profiler has Python's hook, so the region {region.name!r} is timed, but owns"
            " no GPU work; use the region as a decorator",
            RuntimeWarning,
            stacklevel=2,
        )


def _take_instance(region: Region, caller: FrameType | None) -> _Instance | None:
    """Return the instance that is being closed, or None if it is not one that is followed."""
    entered = _thread.entered
    if entered and entered[-1].region is region:
        return entered.pop()
    candidates = _frames.get(caller, [])[::-1] if caller else []
    if not region._started and not any(each.region is region for each in candidates):
        candidates = [each for held in list(_frames.values()) for each in held]
    return next((each for each in candidates if each.region is region), None)


def leave(region: Region, caller: FrameType | None) -> None:
    _leave_stale()
    instance = _take_instance(region, caller)
    if instance:
        region._followed -= 1
    if not instance or not instance.span or not instance.frame:
        region._stop()
        return
    if instance.is_entered:
        _native.span_leave()
        if instance in _thread.entered:
            _thread.entered.remove(instance)
    instance.span.__exit__()
    _frames[instance.frame].remove(instance)
    if not _frames[instance.frame]:
        del _frames[instance.frame]
