"""Writes the seeds of all fuzzers but fuzz_trace. usage: make_seeds.py FOLDER"""

import re
import struct
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PART_MARK = b"\n=P"
GRAPH_TRACE = 51
LAUNCHES = {"307": b"0", "514": b"1", "306": b"2", "216": b"2"}  # by callback id


def activity_seeds():
    """The buffers that an H100 gave: cut to several lengths."""
    deeds, names, buffers = b"", [], []
    for line in (ROOT / "tests/recordings/activity.txt").read_text().splitlines():
        _, word, *fields = line.split()
        if word == "enter":
            deeds += LAUNCHES[fields[0]]
        elif word == "name":
            names.append(fields[1].encode())
        elif word == "complete":
            buffers.append(bytes.fromhex(fields[1]))
        deeds += {"start": b"(", "stop": b")"}.get(word, b"")
    (now,) = struct.unpack_from("<Q", buffers[0], 16)  # the start of the first copy
    program = struct.pack(">Q", now) + deeds
    for records in buffers:
        for length in (512, 1024, 3072):
            yield PART_MARK.join((b"0" + program, b" ".join(names), records[:length]))
    # The recording has no record of a whole graph. One may begin on the host.
    graphs = b"".join(
        struct.pack("<IIQQIIIIQII", GRAPH_TRACE, 19, now, now + 5000, device, 1, 1, 7, 0, 0, 1)
        for device in (0, 2**31 - 1, 1)
    )
    for option in (b"0", b"1"):
        yield PART_MARK.join((option + program, b"", graphs + buffers[0][:512]))


def option_seeds():
    """Each variable that the library reads, with values of each kind."""
    source = (ROOT / "src/runtime/options.c").read_text()
    for name in sorted(set(re.findall(r'"(?:GPUPROF_)?([A-Z][A-Z_]+)"', source)) - {"GPUPROF_"}):
        for value in (
            " On ",
            "1.5 MiB",
            "250ms",
            "'~/1h30m'",
            "1_0e9Gi",
            "out/%h.%p.%r.gpuprof",
            "gemm*, layer[0]",
            "request > 50ms, SIGUSR1",
        ):
            yield f"GPUPROF_{name}={value}\nRANK=3\nWORLD_SIZE=8".encode()
    yield PART_MARK + bytes([8, 0, 0, 0, 1, 0, 0, 0])
    yield b"a*, b" + PART_MARK + bytes([0, 1]) + bytes(254)


NAME_SEEDS = (
    b"_ZN2ns6kernelIJifELi4EZNS_4callIRA3_KcEEvOT_EUlPFvvEE0_EEDTplfp_Li1EEDpRKT_M1AFivESt4pairIS0_S1_E",
    b"_ZN7deep_ep9intranode8dispatchILb1EXsr3std4sameIiEE5valueEEEvDv4_f.cold",
    b"void (anonymous namespace)::all_reduce_one_shot_kernel<float>(int)",
    b"ProfilerStep#12, seq = 7, input_op_ids = [(1,0)]",
    b"[Executor] _forward_step 65: 1 ctx reqs",
    b"execute_context_1(888)_generation_4(4)",
    b"XlaModule:#step_num=1,hlo_module=f,program_id=7#",
)

for target, seeds in (
    ("activity", activity_seeds()),
    ("options", option_seeds()),
    ("names", NAME_SEEDS),
):
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number:05}").write_bytes(seed)
