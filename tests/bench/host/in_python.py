#!/usr/bin/env python3
"""Runs a job of stacks.c with Python's frames in place of native ones.

The build puts this beside the jobs' library, as bench_python.
"""

import ctypes
import sys
from pathlib import Path

DEPTH, FUNCTIONS = 30, 64
# This file has two frames of its own on each stack.
FIRST = 2
SOURCE = """
def walk(shape, depth):
    call = shape[depth] // FUNCTIONS
    rest = (shape, depth + 1) if depth < DEPTH - 1 else ()
    function = walkers[shape[depth + 1] % FUNCTIONS] if rest else launch
    if call == 0:
        function(*rest)
    elif call == 1:
        function(*rest)
    elif call == 2:
        function(*rest)
    else:
        function(*rest)
"""

jobs = ctypes.CDLL(str(Path(__file__).with_name("libbench_module.so")))
shapes = ctypes.POINTER(ctypes.c_uint8 * DEPTH).in_dll(jobs, "stack_shapes")
walkers = []
for index in range(FUNCTIONS):
    scope = {"walkers": walkers, "launch": jobs.launch_and_time}
    scope |= {"DEPTH": DEPTH, "FUNCTIONS": FUNCTIONS}
    exec(compile(SOURCE, f"/home/someone/project/models/layer{index}.py", "exec"), scope)
    walkers.append(scope["walk"])


@ctypes.CFUNCTYPE(None, ctypes.c_uint64)
def walk_in_python(stack):
    shape = bytes(shapes[stack])
    walkers[shape[FIRST] % FUNCTIONS](shape, FIRST)


ctypes.c_void_p.in_dll(jobs, "walk_in_python").value = ctypes.cast(
    walk_in_python, ctypes.c_void_p
).value
arguments = (ctypes.c_char_p * (len(sys.argv) + 1))(*map(str.encode, sys.argv))
sys.exit(jobs.main(len(sys.argv), arguments))
