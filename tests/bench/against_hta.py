"""Times `gpuprof report`, with its findings, against Holistic Trace Analysis' idle and overlap
analyses of the same trace's Chrome export. The exit status is 1 if it is not 50 times faster.

usage: PYTHON_WITH_HTA against_hta.py BUILD [TRACE]...

Without a trace it makes one of 50,000 operations. Both sides start from a file, and count by
processor time. The export, Python's start and the imports are not counted."""

import logging
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from statistics import median

os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"

from host.rows import Shape
from hta.trace_analysis import TraceAnalysis

OPERATIONS = 50000
ROUNDS = 3
LEAST_RATIO = 50


def report_s(command, trace):
    process = subprocess.Popen([command, "report", trace], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"gpuprof report failed on {trace}")
    return usage.ru_utime + usage.ru_stime


def analyses_s(folder):
    began = time.process_time()
    analysis = TraceAnalysis(trace_dir=folder, include_last_profiler_step=True)
    loaded = time.process_time()
    analysis.get_idle_time_breakdown(ranks=list(analysis.t.traces), visualize=False)
    analysis.get_comm_comp_overlap(visualize=False)
    return time.process_time() - began, time.process_time() - loaded


def compare(command, trace):
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "trace.json")
        subprocess.run([command, "export", "--format", "chrome", "-o", export, trace], check=True)
        rounds = [(report_s(command, trace), *analyses_s(folder)) for _ in range(ROUNDS)]
    ours, theirs, once_loaded = map(median, zip(*rounds))
    met = theirs / ours >= LEAST_RATIO
    print(
        f"{Path(trace).name}: report {ours * 1000:.1f} ms; HTA {theirs * 1000:.0f} ms, of which "
        f"{once_loaded * 1000:.0f} ms after loading; {theirs / ours:.0f} times faster; "
        f"{'met' if met else 'MISSED'}: {LEAST_RATIO} times"
    )
    return met


def main(build, *traces):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        if not traces:
            traces = [Path(folder, "synthetic.gpuprof")]
            maker = Path(build, "tests/bench/bench_make_trace")
            subprocess.run([maker, *traces, *map(str, (OPERATIONS, *Shape()))], check=True)
        results = [compare(Path(build, "gpuprof").resolve(), trace) for trace in traces]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
