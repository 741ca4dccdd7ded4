"""Replays the workloads in a folder that come with their idle time by cause, and checks those
figures and the first finding, live and from the saved trace."""

import json
import sys
from pathlib import Path

from check_workloads import SKIPPED, play

# The rule, the milliseconds at stake within a tenth, and words that the findings must hold.
FIRST_FINDINGS = {
    "h100_owlv2_inference": ("starved", 490, ["DataLoader", "4 gaps"]),
    "a100_ddp_ns": ("host-bound", 472, ["3,480 gaps", "backward"]),
    "b200_vllm_eager": ("launch-bound", 64, ["11.6 ms", "929 operations", "CUDA graph"]),
    "v100_recsys_graphs": (
        "exposed-communication",
        71,
        ["93%", "Nothing dominates", "2 of 6 instances", "166 ms"],
    ),
}


def wrong_figures(got, expected):
    return [
        f"{key} is {got.get(key)}, not {value}"
        for key, value in expected.items()
        if key not in got or abs(got[key] - value) > max(value / 200, 10000)
    ]


def wrong_findings(report, name):
    if name not in FIRST_FINDINGS:
        return []
    rule, ms, words = FIRST_FINDINGS[name]
    first = report["findings"][0]
    text = " ".join([report["summary"]] + [each["text"] for each in report["findings"]])
    wrong = [f"no finding says {word!r}" for word in words if word not in text]
    if first["rule"] != rule or abs(first["ns"] / 1e6 - ms) > ms / 10:
        wrong.append(f"the first finding is {first}")
    return wrong


def check(replay, command, packed, seed):
    name = packed.name.split(".")[0]
    expected = json.loads(packed.with_name(f"{name}.expected.json").read_text())
    report, saved, _ = play(replay, command, packed, seed)
    devices = {row["id"]: row for row in report["devices"]}
    wrong = wrong_figures(report["totals"], expected["totals"]) + wrong_findings(report, name)
    for device in expected["devices"]:
        wrong += wrong_figures(devices[device["id"]], device)
    wrong += [f"the trace's {key}" for key in report if saved[key] != report[key]]
    print(f"{name}, seed {seed}: {'; '.join(wrong) or 'right'}")
    return not wrong


def main(replay, command, folder):
    workloads = sorted(Path(folder).glob("*.tsv.gz"))
    if not workloads:
        print(f"skipped: no workloads in {folder}")
        return SKIPPED
    results = [check(replay, command, each, seed % 2) for seed, each in enumerate(workloads)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
