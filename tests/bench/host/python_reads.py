"""Makes one read of a trace through the Python package, for bench_shared to time as a command.

usage: python3 python_reads.py METHOD TRACE
"""

import sys

import libgpuprof

with libgpuprof.Trace(sys.argv[2]) as trace:
    getattr(trace, sys.argv[1])()
