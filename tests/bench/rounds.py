"""Interleaved rounds of measurements that end by a deadline."""

import json
import os
import signal
import statistics
import subprocess
import time

LONGEST_PROCESS_S = 60


def last_line_as_json(command, seconds):
    """Runs a process, and ends it and its children if it takes too long."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            output, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode:
        print(output[-300:], errors[-1200:])
        raise subprocess.CalledProcessError(process.returncode, command)
    return json.loads(output.splitlines()[-1])


def interleave(names, measure, rounds, seconds):
    """Calls measure(name, seconds_left). Returns each name's results, and the names that failed.

    A name that fails is not tried again. A round begins only if the last one would fit again.
    """
    deadline = time.monotonic() + seconds
    results, failed, took = {name: [] for name in names}, set(), {}
    for number in range(rounds):
        if time.monotonic() + sum(took.values()) > deadline:
            print(f"There was time for {number} of {rounds} rounds.")
            break
        took = {}
        for name in (name for name in names if name not in failed):
            began = time.monotonic()
            if began >= deadline:
                break
            try:
                results[name].append(measure(name, min(deadline - began, LONGEST_PROCESS_S)))
                took[name] = time.monotonic() - began
            except subprocess.SubprocessError as error:
                print(f"{name}: {error}", flush=True)
                failed.add(name)
    return results, failed | {name for name in names if not results[name]}


def cell(values):
    """The median, and half the range."""
    if len(values) < 2:
        return f"{values[0]:.0f}" if values else ""
    return f"{statistics.median(values):.0f} ±{(max(values) - min(values)) / 2:.0f}"
