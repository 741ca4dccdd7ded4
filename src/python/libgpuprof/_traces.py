"""Saved runs, and their page."""

import html
import os
import subprocess
import tempfile
import threading
import weakref
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p
from pathlib import Path

from . import _native
from ._calls import Error, Markers, Row, Sample, c, check, sample_from, text_from
from ._results import Results

COMMAND = Path(__file__).with_name("gpuprof")
FilePath = str | os.PathLike[str]


class Page:
    """The HTML report. A notebook shows it when it is the value of a cell."""

    def __init__(self, text: str) -> None:
        self.html = text

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and scripts apart from the notebook's.
        return (
            '<iframe sandbox="allow-scripts" style="width:100%;height:800px;border:0"'
            f' srcdoc="{html.escape(self.html)}"></iframe>'
        )


class Trace(Results):
    """One or more trace files as one run. A window is in nanoseconds from the trace's start."""

    def __init__(self, *paths: FilePath, from_ns: float = 0, to_ns: float | None = None) -> None:
        from_ns, to_ns = round(from_ns), None if to_ns is None else round(to_ns)
        if from_ns < 0 or (to_ns is not None and to_ns <= from_ns):
            raise ValueError(f"the window from {from_ns} to {to_ns} ns holds nothing")
        self._paths = [os.path.abspath(path) for path in paths]
        self._window = [f"--from={from_ns}ns"] * bool(from_ns) + [f"--to={to_ns}ns"] * bool(to_ns)
        self._lock = threading.Lock()  # only one thread at a time may use a trace
        self._handle = c_void_p()
        names = (c_char_p * len(paths))(*map(os.fsencode, self._paths))
        window = (c_uint64 * 2)(from_ns, to_ns or 0)
        check(c.prof_trace_open(names, c_size_t(len(paths)), window, byref(self._handle)))
        self._close = weakref.finalize(self, c.prof_trace_close, self._handle)
        self._close.atexit = False

    def close(self) -> None:
        with self._lock:
            self._close()

    def __enter__(self) -> "Trace":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_handle(self) -> c_void_p:
        if not self._close.alive:
            raise Error("the trace is closed")
        return self._handle

    def _sample(self, call: str, *arguments: object) -> Sample:
        with self._lock:
            return sample_from(getattr(c, f"prof_trace_{call}"), self._open_handle(), *arguments)

    def _report(self, form: int, between: Markers | None = None) -> str:
        with self._lock:
            return text_from(c.prof_trace_report, self._open_handle(), form, between=between)

    def operations(self) -> list[Row]:
        """Return a row for each kernel, copy and set, in order of their starts."""
        with self._lock:
            rows = _native.operations_of(self._open_handle().value or 0)
        return sorted(rows, key=lambda row: int(row["start_ns"]))

    def _command(self, *arguments: str) -> None:
        command = [str(COMMAND), *arguments, *self._window, "--", *self._paths]
        done = subprocess.run(command, capture_output=True, text=True, errors="backslashreplace")
        if done.returncode:
            raise Error(done.stderr.strip() or f"gpuprof ended with status {done.returncode}")

    def export(self, path: FilePath) -> None:
        """Write the trace for another tool, in the format that `gpuprof export` gives this name."""
        self._command("export", f"--output={os.fspath(path)}")

    def page(self) -> Page:
        """Return the HTML report."""
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "report.html")
            self._command("report", f"--html={page}")
            return Page(page.read_text(encoding="utf-8"))

    def _repr_html_(self) -> str:
        return self.page()._repr_html_()
