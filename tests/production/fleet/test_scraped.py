"""A real Prometheus scrapes a real node_exporter, which reads the files of several processes."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

PROGRAM = sys.argv.pop(1)
NODE_EXPORTER = shutil.which("prometheus-node-exporter") or shutil.which("node_exporter")
MANUAL = Path(__file__).resolve().parents[3] / "docs" / "production.md"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
RANKS = {"app": None, "app.1": None, "app.rank0": 0, "app.rank1": 1}
BUCKETS = 'gpuprof_region_host_latency_seconds_bucket{region="request"}'

# As recorded, and as Prometheus shows it.
NAMES = {
    b'say "hi", \\n}': 'say "hi", \\n}',
    b"two\nlines\t\x1b": "two\\x0alines\\x09\\x1b",
    b"bad \xff": "bad \\xff",
    b"bad \xfe": "bad \\xfe",
    b"bad \\xff": "bad \\x5cxff",
    b"ends in \\": "ends in \\",
}
LONG_NAMES = [
    (start * 5000 + end).encode() for start in ("€", "\\", '"', "\x01") for end in ("a", "b")
]


def wait_for(what, condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.1)
    return result


class Fleet(unittest.TestCase):
    def start(self, command, **options):
        process = self.enterContext(subprocess.Popen(command, **options))
        self.addCleanup(process.kill)
        return process

    def start_server(self, *command, **options):
        """Returns its address, with the free port that the system gave it."""
        log = self.folder / f"{Path(command[0]).name}.log"
        with log.open("w") as out:
            server = self.start(
                [*command, "--web.listen-address=127.0.0.1:0"], stdout=out, stderr=out, **options
            )

        def address():
            self.assertIsNone(server.poll(), log.read_text())
            return re.search(r'Listening on" .*address=(127\.0\.0\.1:[1-9]\d*)\s', log.read_text())

        return wait_for(log.stem, address)[1]

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.textfiles = self.folder / "textfiles"
        self.textfiles.mkdir()
        for folder in (self.folder, self.textfiles):
            folder.chmod(0o755)
        exporter = self.start_server(
            NODE_EXPORTER,
            "--collector.disable-defaults",
            "--collector.textfile",
            f"--collector.textfile.directory={self.textfiles}",
            "--web.disable-exporter-metrics",
            **NOBODY,
        )
        job = {"job_name": "node", "static_configs": [{"targets": [exporter]}]}
        config = self.folder / "prometheus.yml"
        config.write_text(json.dumps({"scrape_configs": [job | {"scrape_interval": "1s"}]}))
        self.prometheus = self.start_server(
            "prometheus", f"--config.file={config}", f"--storage.tsdb.path={self.folder}/data"
        )

    def query(self, expression, by=None):
        """The values by that label; or with none, the one value, if there is any."""
        url = f"http://{self.prometheus}/api/v1/query?query={urllib.parse.quote(expression)}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
                results = json.load(reply)["data"]["result"]
        except urllib.error.HTTPError as error:
            self.assertEqual(error.code, 503, "only a server that is still starting may refuse")
            results = []
        values = {each["metric"].get(by): float(each["value"][1]) for each in results}
        self.assertEqual(len(values), len(results))
        return values if by else values.get(None)

    def await_values(self, expression, by, wanted):
        wait_for(f"{expression} = {wanted}", lambda: self.query(expression, by) == wanted)

    def start_process(self, name, regions):
        settings = {
            "GPUPROF_PROMETHEUS": str(self.textfiles / "app.prom"),
            "GPUPROF_PROMETHEUS_MS": " 0.2 S",
            "GPUPROF_KERNELS": "off",
            "GPUPROF_EVENTS": "off",
        }
        if RANKS[name] is not None:
            settings |= {"RANK": str(RANKS[name]), "WORLD_SIZE": "2"}
        process = self.start([PROGRAM], stdin=subprocess.PIPE, env=settings, umask=0o077)
        process.stdin.write(b"".join(b"%d %s\0" % each for each in regions))
        process.stdin.flush()
        wait_for(name, (self.textfiles / f"{name}.prom").exists)
        return process

    def check_histogram(self, times):
        buckets = self.query(f"sum by (le) ({BUCKETS})", "le")
        self.assertEqual(buckets.pop("+Inf"), len(times))
        self.assertEqual(len(buckets), 25)
        bounds = {round(float(le) * 1e9): count for le, count in buckets.items()}
        for bound, count in bounds.items():
            self.assertEqual(count, sum(ns <= bound for ns in times), bound)
        for percent in (50, 90, 99):
            true = sorted(times)[len(times) * percent // 100 - 1]
            got = self.query(f"histogram_quantile({percent / 100}, sum by (le) ({BUCKETS}))") * 1e9
            self.assertGreater(got, max(bound for bound in bounds if bound < true))
            self.assertLess(got, min(bound for bound in bounds if bound >= true) + 1)
        total = self.query('sum(gpuprof_region_host_latency_seconds_sum{region="request"})')
        self.assertAlmostEqual(total, sum(times) / 1e9)

    def check_names(self):
        shown = self.query('sum by (region) (gpuprof_region_calls_total{rank="1"})', "region")
        self.assertLessEqual(set(NAMES.values()), set(shown))
        self.assertEqual(len(shown), len(NAMES) + len(LONG_NAMES) + 1)
        self.assertLess(max(map(len, shown)), 300)
        counters = self.query('gpuprof_region_value_sum{rank="1"}', "counter")
        self.assertEqual(counters, {name: 2 * calls for name, calls in shown.items()})
        for file in self.textfiles.glob("*.prom"):
            subprocess.run(["promtool", "check", "metrics"], input=file.read_bytes(), check=True)

    def test_processes_that_run_end_die_and_restart(self):
        chance = random.Random(os.environ.get("GPUPROF_TEST_SEED", 1))
        times, processes = [], {}
        for name in RANKS:
            own = [round(chance.lognormvariate(15, 1.5)) for _ in range(500)]
            regions = [(7, each) for each in (*NAMES, *LONG_NAMES)]
            processes[name] = self.start_process(name, regions + [(ns, b"request") for ns in own])
            times += own
        calls = 'gpuprof_region_calls_total{region="request"}'
        self.await_values(calls, "process", dict.fromkeys(RANKS, 500))
        self.check_histogram(times)
        self.check_names()
        self.assertEqual(self.query("sum(gpuprof_lost_records_total)"), 0)
        self.assertEqual(self.query('sum(gpuprof_source_on{source="host"})'), len(RANKS))
        self.assertEqual(self.query('sum(gpuprof_source_on{source="kernels"})'), 0)
        series = self.query("count(count_over_time(gpuprof_process_id[1h]))")

        processes["app"].kill()
        processes["app"].wait()
        processes["app.rank0"].communicate()
        self.assertEqual(processes["app.rank0"].returncode, 0)
        self.await_values("gpuprof_running == 0", "process", {"app.rank0": 0})
        restarted = self.start_process("app", [(5, b"request")])
        self.await_values(f"{calls} < 500", "process", {"app": 1})
        self.assertEqual(self.query('gpuprof_process_id{process="app"}'), restarted.pid)
        self.assertEqual(self.query("count(count_over_time(gpuprof_process_id[1h]))"), series)
        self.assertEqual({file.stem for file in self.textfiles.glob("*.prom")}, set(RANKS))

        queries = re.search(r"```promql\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
        for query in queries.split("\n\n"):
            self.query(f"count(\n{query}\n)")
        self.assertEqual(self.query("max_over_time(node_textfile_scrape_error[1h])"), 0)
        self.assertNotRegex(
            (self.folder / f"{Path(NODE_EXPORTER).name}.log").read_text(), "(?i)level=error"
        )


if not (NODE_EXPORTER and shutil.which("prometheus") and shutil.which("promtool")):
    print("skipped: prometheus and prometheus-node-exporter are not both installed")
    sys.exit(77)
unittest.main()
