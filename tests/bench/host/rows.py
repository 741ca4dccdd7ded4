"""What the host benchmark measures, and its targets."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Optional

K, M = 1000, 1000000
SIZES = [K, 10 * K, 100 * K, M, 10 * M]
MANY_NAMES = 50 * K
MOST_TIME_GROWTH, MOST_MEMORY_GROWTH = 11, 1.1

# In these and in a case's arguments, bench.py fills in the words in braces.
TRACE = ("GPUPROF_OUTPUT={scratch}/out.gpuprof",)
FLIGHT = ("GPUPROF_FLIGHT_OUTPUT={scratch}/flight.gpuprof",)
NVTX = ("NVTX_INJECTION64_PATH={build}/src/libgpuprof.so",)
NO_KERNELS = ("GPUPROF_KERNELS=off",)
LARGE_TABLES = ("GPUPROF_TABLE_BYTES=1G",)  # for as many kernels as regions
# The jobs launch faster than any GPU, and would queue the default's 256 MiB for the collector.
ALWAYS = ("GPUPROF_ACTIVITY_BYTES=8M",)
PYTHON_PACKAGE = ("PYTHONPATH={build}/tests/languages/packages",)
# Their rows are left out where these files are absent.
WORKLOADS = sorted((Path(__file__).resolve().parents[4] / "shared/workloads").glob("*.tsv.gz"))


class Shape(NamedTuple):
    """Of a generated trace. make_trace.c describes the numbers."""

    paths: int = 41
    depth: int = 2
    in_region: int = 25
    kernels: int = 100
    choice: int = 100
    threads: int = 1
    devices: int = 1
    stacks: int = 0


@dataclass(frozen=True)
class Case:
    """One process. The job is in one of the C files' tables, and job.h describes the numbers."""

    job: str
    count: int
    threads: int = 1
    names: int = 10
    depth: int = 1
    launches_in_region: int = 25
    history: int = 10 * K
    variables: tuple = ()
    arguments: str = ""
    linking: str = "shared"
    trace: int = 0  # the operations in {trace}
    shape: Shape = Shape()
    workload: Optional[Path] = None  # {trace} is a replay of this


@dataclass(frozen=True)
class Row:
    name: str
    case: Case
    figure: str = "ns"  # a key of FIGURES in bench.py
    smaller: Optional[Case] = None  # its figure is the floor, if there is one
    most: Optional[float] = None  # the target: for the figure,
    most_ratio: Optional[float] = None  # for its ratio to the floor,
    most_extra: Optional[float] = None  # or for what it adds to the floor


def short(number):
    return f"{number // M}M" if number >= M else f"{number // K}k"


def growth(name, cases, figure="ns", most=None):
    """Each case is ten times the one before. Only the last two are sure to fill the buffers."""
    for case in cases:
        yield Row(f"{name}, {short(case.count)}", case, figure, most=most)
    for small, large in zip(cases, cases[1:]):
        step = f"{name}, {short(large.count)} over {short(small.count)}"
        yield Row(f"{step}: time", large, "total", small, most_ratio=MOST_TIME_GROWTH)
    yield Row(f"{step}: memory", large, "memory", small, most_ratio=MOST_MEMORY_GROWTH)


def regions():
    # Several times what the logs hold, so that a collector that falls behind shows.
    plain = Case("region", 3 * M)
    for label, changes, target in [
        ("", {}, 1.15),
        (", static", {"linking": "static"}, 1.15),
        (", depth 100", {"depth": 100}, 1.15),
        (", 2 threads", {"threads": 2}, 2),
        (", 64 threads", {"threads": 64}, None),
        (", 50k names", {"names": MANY_NAMES}, 3),
    ]:
        yield Row(f"region{label}", replace(plain, **changes))
        yield Row(
            f"region{label}, trace", replace(plain, variables=TRACE, **changes), most_ratio=target
        )
    yield Row(
        "region, 50k names at random, trace",
        replace(plain, job="shuffled_region", names=MANY_NAMES, variables=TRACE),
        most_ratio=3,
    )
    yield Row("region, flight recorder", replace(plain, variables=FLIGHT))
    yield Row("region, subscriber", Case("subscribed_region", 100 * K))
    yield Row("region, registered", Case("registered_region", 3 * M))
    yield Row("region, registered, 50k names", Case("registered_region", M, names=MANY_NAMES))
    yield Row("region, paused", Case("paused_region", 10 * M))
    yield from growth("regions, trace", [Case("region", size, variables=TRACE) for size in SIZES])


def other_recording():
    yield Row("NVTX push and pop", Case("nvtx_range", M, variables=NVTX))
    yield Row("NVTX start and end", Case("nvtx_free_range", M, variables=NVTX))
    yield Row("Python region over nvtx.annotate", Case("python", 200 * K), most_ratio=0.5)
    yield Row("prof_span_begin and end", Case("span", M))
    yield Row("prof_span_begin, enter, leave and end", Case("entered_span", M))
    yield Row(
        "prof_span_begin, enter, leave and end, trace", Case("entered_span", M, variables=TRACE)
    )
    for label, threads in [("", 1), (", 2 threads", 2), (", 64 threads", 64)]:
        yield Row(f"prof_span_enter and leave{label}", Case("enter_span", M, threads))
        yield Row(f"prof_gauge_add{label}", Case("gauge_add", M, threads))
    for call in [
        "gauge_set",
        "gauge_set_double",
        "gauge_add_double",
        "record_int",
        "record_uint",
        "record_double",
        "record_percent",
    ]:
        yield Row(f"prof_{call}", Case(call, M))
    yield Row("prof_record_uint, static", Case("record_uint", M, linking="static"))
    yield Row("prof_name_register, a known name", Case("register_again", 100 * K))
    yield Row("prof_pause and resume", Case("pause_and_resume", 100 * K))
    yield Row("prof_subscribe and unsubscribe", Case("subscribe_briefly", K))
    yield Row("prof_sample_every, on and off", Case("sample_every", 100))
    yield Row("prof_buffer_copy and move, 4 KiB", Case("copy_buffer", 100 * K))


def launches():
    launch = Case("launch", 500 * K, launches_in_region=1000, variables=TRACE)
    yield Row("launch, trace", launch, most_extra=30)
    yield Row("launch, static, trace", replace(launch, linking="static"), most_extra=30)
    yield Row("launch, 2 threads, trace", replace(launch, threads=2))
    yield Row("launch, decoding its record on CUPTI's thread", Case("decode", 500 * K))
    timed = Case("timed_region", 5 * K, variables=NO_KERNELS)
    yield Row("event-timed region", timed, most_extra=50)
    yield Row("event-timed region, static", replace(timed, linking="static"), most_extra=50)
    for kernels, variables, most_calls in [("on", (), 4), ("off", NO_KERNELS, 7)]:
        loop = Case("timed_kernel", 50 * K, variables=variables)
        name = f"event-timed kernel in a loop, kernels {kernels}"
        yield Row(f"{name}: driver calls", loop, "driver calls", most=most_calls)
        yield Row(f"{name}: events", loop, "events", most=1.1)
    yield Row(
        "event-timed region, 1 in 100, with the fake driver",
        Case(
            "sometimes_timed_region", 200 * K, variables=NO_KERNELS + ("GPUPROF_EVENTS_EVERY=100",)
        ),
    )
    yield Row("prof_timer_start and stop", Case("timer", 10 * K))
    yield Row("prof_measure", Case("measure", 1))
    yield Row("prof_switch_kernels, off and on", Case("switch_kernels", 10))
    yield Row("prof_detach", Case("detach", 1))


def stacks():
    """The floor is the same launches with stacks off."""
    variables = (*TRACE, "GPUPROF_ACTIVITY_BYTES=256M")
    for kind, linking, target in [("Python", "python", 150), ("native", "shared", 400)]:
        for label, job, distinct in [
            ("3k stacks in turn", "stacks", 3 * K),
            ("3k stacks at random", "random_stacks", 3 * K),
            ("100 stacks at random", "random_stacks", 100),
        ]:
            off = Case(job, 500 * K, names=distinct, variables=variables, linking=linking)
            on = replace(off, variables=(*variables, f"GPUPROF_STACKS={kind}"))
            name = f"launch, 30 {kind} frames, {label}"
            yield Row(name, on, smaller=off, most_extra=target)
            yield Row(f"{name}: trace", on, "bytes", off, most=14)


def collector():
    traced = Case("launch", M, variables=TRACE)
    yield Row("collector", replace(traced, variables=()), "background")
    yield Row("collector, trace", traced, "background", most=1000 / 15)  # 15 million a second
    yield Row(
        "collector, operations to a subscriber",
        replace(traced, job="subscribed_launch", variables=("GPUPROF_ACTIVITY_BYTES=512M",)),
        "background",
        most=100,  # 10 million a second
    )
    yield Row("collector, trace, alone", traced, "collector")
    yield Row("collector, flight recorder", replace(traced, variables=FLIGHT), "background")
    each = replace(traced, count=500 * K, launches_in_region=1)
    yield Row("collector, trace, depth 100", replace(traced, depth=100), "background")
    yield Row("collector, trace, a region each", each, "background")
    yield Row(
        "collector, trace, a region each, 50k names",
        replace(each, names=MANY_NAMES, variables=TRACE + LARGE_TABLES),
        "background",
    )
    # The fake CUPTI has a thread of its own here, and drops records if it gets no buffer.
    graph = Case("replay_graph", 200 * K, variables=TRACE + ("GPUPROF_ACTIVITY_BYTES=256M",))
    for nodes in [50, 4]:
        yield Row(
            f"collector, trace, graphs of {100 // nodes} regions, alone",
            replace(graph, launches_in_region=nodes),
            "collector",
        )
    yield from growth(
        "collecting, trace", [replace(traced, count=size) for size in SIZES], figure="background"
    )


def reading():
    for history in [K, 100 * K, 10 * M]:
        yield Row(
            f"prof_read, after {short(history)}", Case("read", 10 * K, history=history), most=5000
        )
    yield Row("prof_read, static", Case("read", 10 * K, linking="static"), most=5000)
    yield Row("prof_read, depth 100", Case("read", 10 * K, depth=100), most=5000)
    yield Row("prof_read, 2 threads", Case("read", 10 * K, threads=2))
    wide = {
        "names": MANY_NAMES,
        "history": MANY_NAMES,
        "launches_in_region": 1,
        "variables": LARGE_TABLES,
    }
    yield Row("prof_read, 50k names", Case("read", MANY_NAMES, **wide), most=5000)
    for call in ["read_last", "read_devices", "read_health", "read_gauges", "flush"]:
        yield Row(f"prof_{call}", Case(call, K))
    for name, job in [
        ("prof_read_tree", "read_tree"),
        ("prof_read_kernels", "read_kernels"),
        ("prof_read_findings", "read_findings"),
        ("prof_read_open", "read_open"),
        ("prof_report, text", "report_text"),
        ("prof_report, JSON", "report_json"),
    ]:
        yield Row(name, Case(job, 20))
        yield Row(f"{name}, 50k names", Case(job, 1, **wide))
    reported, quiet = Case("report_json", 1, **wide), Case("flush", 1, **wide)
    yield Row("prof_report, JSON, 50k names: memory", reported, "memory", quiet, most_extra=16)
    quiet = Case("end_run", 1, **wide)
    reported = replace(quiet, variables=(*LARGE_TABLES, "GPUPROF_REPORT=json"))
    yield Row("JSON report at the end, 50k names: memory", reported, "memory", quiet, most_extra=16)
    yield Row("prof_flush, 100 launches pending", Case("flush_pending", 50))
    yield Row("prof_flush, 100 launches pending, trace", Case("flush_pending", 50, variables=TRACE))
    yield Row("prof_flight_save, after 1M", Case("save_flight", 1, history=M, variables=FLIGHT))
    yield Row("prof_interval_read, 100 launches pending", Case("read_interval", 50))
    yield Row("prof_interval_create and destroy", Case("create_interval", 10 * K))
    yield Row("prof_sample_copy", Case("copy_sample", 10 * K))
    yield Row("prof_sample_find and prof_counter_uint", Case("find_counter", 100 * K))
    yield Row("prof_counter_describe", Case("describe_counter", 100 * K))


def lifecycle():
    for label, changes in [
        ("", {}),
        (", static", {"linking": "static"}),
        (", trace", {"variables": TRACE}),
        (", flight recorder", {"variables": FLIGHT}),
    ]:
        yield Row(f"prof_init{label}", Case("start_run", 1, **changes), most=2 * M)
        yield Row(f"prof_shutdown{label}", Case("end_run", 1, **changes))


def through_trace(job, arguments, size, **more):
    return Case(job, size, arguments=arguments, trace=size, **more)


def traces():
    yield Row("prof_trace_open and close", Case("trace_open", 20, arguments="{trace}", trace=M))
    yield from growth(
        "prof_trace_read, first", [through_trace("trace_sum", "{trace}", size) for size in SIZES]
    )
    for call in ["read", "read_tree", "read_kernels", "read_devices", "read_health", "report"]:
        yield Row(
            f"prof_trace_{call}, again",
            Case(f"trace_{call}", 10, history=100 * K, arguments="{trace}", trace=100 * K),
        )
    yield Row("prof_trace_replay", through_trace("trace_replay", "{trace}", M))
    yield Row(
        "prof_trace_replay_operations", through_trace("trace_operations", "{trace}", M), most=100
    )
    yield Row("prof_trace_export, Perfetto", through_trace("trace_export", "{trace}", M), most=200)


def commands():
    for words, target in [
        ("report", 100),
        ("report --json", 100),
        ("report --by-shape", None),
        ("report --html=-", None),
        ("diff {trace}", None),
        ("export --format perfetto", 200),
        ("export --format chrome", 400),
        ("export --format pprof", None),
        ("export --format csv", None),
        ("export --format prometheus", None),
    ]:
        cases = [
            through_trace("command", f"{{build}}/gpuprof {words} {{trace}}", size)
            for size in SIZES[-2:]
        ]
        name = "gpuprof " + words.replace(" {trace}", " of a trace with itself")
        yield from growth(name, cases, most=target)
    for words in ["--version", "run -q -o {scratch}/out true", "doctor", "metrics --presets"]:
        yield Row(
            "gpuprof " + words.split()[0],
            Case("short_command", 1, arguments="{build}/gpuprof " + words),
        )


def report_of(words, size, shape):
    return through_trace("command", f"{{build}}/gpuprof {words} {{trace}}", size, shape=shape)


def large_trees():
    """Six threads launch 300 kernels on four devices, four in each region."""
    plain = Shape(5 * K, 6, 4, 300, 8, 6, 4)
    hardest = plain._replace(choice=300, stacks=2 * K)
    for label, shape in [
        ("1 path", plain._replace(paths=1, choice=300)),
        ("100 paths", plain._replace(paths=100)),
        ("5k paths", plain),
        ("5k paths, 25 launches in each", plain._replace(in_region=25)),
        ("5k paths, any kernel in any, stacks", hardest),
        ("10k paths", plain._replace(paths=10 * K)),
    ]:
        for words in ["report", "report --json"]:
            name, case = f"gpuprof {words}, {label}", report_of(words, M, shape)
            yield Row(name, case, most=100)
            if shape.paths == 5 * K:
                yield Row(f"{name}: memory", case, "memory", most=48)
    yield Row(
        "gpuprof report --json, 10k paths and 1M over 1k and 100k: time",
        report_of("report --json", M, plain._replace(paths=10 * K)),
        "total",
        report_of("report --json", 100 * K, plain._replace(paths=K)),
        most_ratio=MOST_TIME_GROWTH,
    )
    wide, narrow = (
        report_of("report --top 10", 2 * names, Shape(names, 2, 1, names, 1))
        for names in (MANY_NAMES, MANY_NAMES // 10)
    )
    name = "gpuprof report --top 10, 50k regions and kernels"
    yield Row(f"{name}: memory", wide, "memory", most=96)
    yield Row(f"{name} over 5k: time", wide, "total", narrow, most_ratio=MOST_TIME_GROWTH)
    for words, most in [("diff {trace}", 224), ("export --format prometheus", 128)]:
        name = f"gpuprof {words.removesuffix(' {trace}')}, 50k regions and kernels: memory"
        yield Row(name, report_of(words, wide.trace, wide.shape), "memory", most=most)
    for words, most in [("report --by-region --top 10", 48), ("report --html=-", 160)]:
        name = f"gpuprof {words}, 5k paths, any of 3k kernels in any: memory"
        case = report_of(words, 600 * K, plain._replace(kernels=3 * K, choice=3 * K))
        yield Row(name, case, "memory", most=most)
    for read in ["findings", "open_regions", "lines", "kernels"]:
        case = through_trace(f"trace_{read}", "{trace}", M, shape=hardest)
        yield Row(f"a trace's {read} in C, 5k paths, stacks", case)
    for read in ["findings", "open_regions", "lines", "report", "report_data"]:
        words = f"{{python}} -B {{here}}/python_reads.py {read} {{trace}}"
        case = through_trace("command", words, M, shape=hardest, variables=PYTHON_PACKAGE)
        yield Row(f"Python's Trace.{read}, 5k paths, stacks", case)


def workloads():
    for path in WORKLOADS:
        for words in ["report", "report --json"]:
            case = Case(
                "command", 1, arguments=f"{{build}}/gpuprof {words} {{trace}}", workload=path
            )
            yield Row(f"gpuprof {words}, all of {path.name.split('.')[0]}", case)


ROWS = [
    row
    for group in [
        regions,
        other_recording,
        launches,
        stacks,
        collector,
        reading,
        lifecycle,
        traces,
        commands,
        large_trees,
        workloads,
    ]
    for row in group()
]
