"""NVTX as libraries use it: payloads, domains, the names of threads and streams, and NCCL."""

import json
import re
import unittest

from running import GPUPROF, MS, ProgramTest, named, nvtx_program

LIBRARY = nvtx_program("NVTX_LIBRARY")


class Ranges(ProgramTest):
    def test_payload_calls_pair_with_the_core_calls(self):
        self.assertEqual(self.profile(LIBRARY, "payloads").out.split(), ["1", "0", "-1"])
        inner = "lib:core/lib:pointed to"
        once = ["lib:core", inner, f"{inner}/lib:held", f"{inner}/lib:(unnamed)"]
        self.assertEqual(self.tree(), dict.fromkeys(once, 1) | {"lib:schema": 2})

    def test_ranges_of_two_domains_own_what_is_launched_while_they_are_open(self):
        self.assertEqual(self.profile(LIBRARY, "domains").out, "1\n")
        rows = self.whole_report()["regions"]
        self.assertEqual(
            {row["name"]: (row["calls"], row["gpu_ns.total"], row["gpu_ns.max"]) for row in rows},
            {
                "job": (1, 1111 + 300 * 25, 1111 + 300 * 25),
                "load": (1, 11, 11),
                "lib:stream": (1, 1110, 1110),
                "lib:chunk": (1, 110, 110),
                "step": (300, 300 * 25, 25),
                "lib:io": (301, 300 * 5, 5),
            },
        )

    def test_timelines_show_the_names_of_threads_and_streams(self):
        self.profile("-o", "t.gpuprof", LIBRARY, "names")
        self.call(GPUPROF, "export", "-o", "t.json", "t.gpuprof")
        events = json.loads((self.folder / "t.json").read_text())["traceEvents"]
        tracks = {
            (event["pid"], event["tid"]): re.sub(r"\d+", "N", event["args"]["name"])
            for event in events
            if event["name"] == "thread_name"
        }
        found = {e["name"]: tracks[e["pid"], e["tid"]] for e in events if e["ph"] == "X"}
        expected = {
            "early": "system (Thread N)",
            "late": "renamed (Thread N)",
            "nvtx": "loader (Thread N)",
            "main": 'main "loop" (Thread N)',
            "on a named stream": "copies (Stream N)",
            "on the default stream": "default (Stream N)",
        }
        self.assertEqual({name: found[name] for name in expected}, expected)


class Nccl(ProgramTest):
    def ranks(self, *options):
        for rank in range(4):
            variables = {"RANK": rank, "WORLD_SIZE": 4}
            self.profile("-q", *options, LIBRARY, "nccl", rank, variables=variables)
        return sorted(self.folder.glob("*.gpuprof"))

    def assert_row(self, rows, name, expected):
        row = named(rows, name)
        self.assertEqual({key: row.get(key) for key in expected}, expected)

    def test_waiting_is_told_from_transfer_when_all_ranks_are_there(self):
        traces = self.ranks()
        report = self.report(*traces)
        rows = report["collectives"]
        times = {"transfer_ns": 4 * 6 * MS, "wait_ns": 3 * 9 * MS, "bus_bandwidth": 6e9}
        self.assert_row(rows, "AllReduce", {"ranks": 4, "calls": 12, "bytes.mean": 8e6} | times)
        self.assert_row(
            rows, "AllGather", {"ranks": 2, "bytes.mean": 1e6, "wait_ns": 0, "bus_bandwidth": 1e10}
        )
        self.assert_row(rows, "SendRecv", {"calls": 6, "wait_ns": None, "bus_bandwidth": 1e9})
        self.assertEqual(
            (report["balance"]["slowest"], report["balance"]["late_ns"]), ("rank 2", 9 * MS)
        )
        self.assert_row(report["processes"], "rank 2", {"wait_ns": 0, "awaited_ns": 9 * MS})
        self.assert_row(report["processes"], "rank 3", {"wait_ns": 9 * MS, "awaited_ns": 0})
        self.assertRegex(
            self.text(*traces),
            r"12 +4 +8\.00 MB +51\.0 ms +24\.0 ms +27\.0 ms +6\.00 GB/s +AllReduce",
        )

        some = self.report(traces[0], traces[3])["collectives"]
        self.assert_row(
            some,
            "AllReduce",
            {"gpu_ns.total": 30 * MS, "transfer_ns": None, "bus_bandwidth": 2.4e9},
        )
        self.assertIn("counts waiting for other ranks too", self.text(traces[0]))

    def test_calls_are_matched_though_ranks_begin_recording_at_different_ones(self):
        rows = self.report(*self.ranks("--cuda-profiler"))["collectives"]
        self.assert_row(
            rows, "AllReduce", {"calls": 11, "matched_calls": 8, "transfer_ns": 4 * 5 * MS}
        )

    def test_an_old_release_gives_only_bytes_and_time(self):
        self.profile(LIBRARY, "old-nccl")
        expected = {"bytes.total": 4096, "gpu_ns.total": 1000, "ranks": None, "bus_bandwidth": None}
        self.assert_row(self.whole_report()["collectives"], "AllReduce", expected)


if __name__ == "__main__":
    unittest.main()
