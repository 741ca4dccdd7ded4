"""A cut or damaged trace gives what is intact and says what is missing; other files are refused."""

import gzip
import os
import random
import struct
import unittest
from collections import namedtuple
from pathlib import Path

from running import ProgramTest, named, trace_warning

WHOLE = Path(__file__).with_name("v1.gpuprof").read_bytes()
FILE_HEADER_BYTES = 16
BLOCK_HEADER = struct.Struct("<8sIIQQQII")
Block = namedtuple("Block", "start end records")


def find_blocks():
    start = FILE_HEADER_BYTES
    while start < len(WHOLE):
        _, packed_bytes, *_, records, _ = BLOCK_HEADER.unpack_from(WHOLE, start)
        yield Block(start, end := start + BLOCK_HEADER.size + packed_bytes, records)
        start = end


BLOCKS = list(find_blocks())
# Each of these holds one step, whose counter `items` is a power of two of its own.
STEPS = [block for block in BLOCKS if block.records]
RECORDS = sum(block.records for block in STEPS)


def places_in(block):
    body = block.start + BLOCK_HEADER.size
    return [block.start, block.start + 9, body - 1, body, (body + block.end) // 2, block.end - 1]


class Damage(ProgramTest):
    def save(self, data, name="t.gpuprof"):
        (self.folder / name).write_bytes(data)
        return self.folder / name

    def check(self, data, intact, words):
        report = self.report(self.save(data))
        items = named(report["regions"], "step")["items.total"] if intact else 0
        self.assertEqual(items, sum(1 << STEPS.index(block) for block in intact))
        self.assertEqual(sum(row["calls"] for row in report["kernels"]), 3 * len(intact))
        self.assertRegex(trace_warning(report), rf"t\.gpuprof .*{words}")
        return report

    def check_without(self, data, *lost):
        missing = sum(block.records for block in lost)
        report = self.check(
            data,
            [block for block in STEPS if block not in lost],
            f"{missing} of {RECORDS} records are missing",
        )
        self.assertEqual(report["health"]["lost"], missing)

    def test_cuts(self):
        for length in (place for block in BLOCKS for place in places_in(block)):
            with self.subTest(length):
                self.check(
                    WHOLE[:length],
                    [block for block in STEPS if block.end <= length],
                    "was cut short",
                )

    def test_a_flipped_bit_costs_its_block(self):
        for block in BLOCKS:
            for place in places_in(block):
                with self.subTest(place):
                    data = WHOLE[:place] + bytes([WHOLE[place] ^ 4]) + WHOLE[place + 1 :]
                    if block == BLOCKS[-1]:
                        self.check(data, STEPS, "was cut short")
                    else:
                        self.check_without(data, block)

    def test_bytes_that_are_lost_added_or_zeroed(self):
        first, second = STEPS[2:4]
        middle = first.end - 30
        self.check_without(WHOLE[: first.start] + WHOLE[first.end :], first)
        self.check_without(WHOLE[:middle] + WHOLE[middle + 7 :], first)
        self.check_without(WHOLE[:middle] + bytes(60) + WHOLE[middle + 60 :], first, second)
        self.check_without(WHOLE[:middle] + bytes(200000) + WHOLE[middle:], first)
        # The search for the next block reads 64 KiB at a time.
        inside = first.end - first.start - BLOCK_HEADER.size
        for gap in range(65536 - inside - 9, 65536 - inside + 1):
            self.check_without(WHOLE[: first.end] + bytes(gap) + WHOLE[first.end :])

    def test_a_block_that_is_there_twice_counts_once(self):
        block = STEPS[2]
        self.check_without(WHOLE[: block.end] + WHOLE[block.start :])

    def test_a_lost_beginning(self):
        self.check_without(b"?" + WHOLE[1:])
        self.check_without(WHOLE[STEPS[0].start + 1 :], STEPS[0])

    def test_the_text_report_says_it_and_other_files_are_unharmed(self):
        self.call(os.environ["RECORD_ROUNDS"], "sound.gpuprof", stdin="sound")
        text = self.text(
            self.folder / "sound.gpuprof",
            self.save(WHOLE[:20], "a.gpuprof"),
            self.save(WHOLE[: STEPS[1].end], "b.gpuprof"),
        )
        self.assertRegex(text, r"(?m)  sound$")
        self.assertRegex(text, "a.gpuprof was cut short.* 1 more")


class Refusals(ProgramTest):
    def check(self, data, words):
        path = self.folder / "t.gpuprof"
        path.write_bytes(data)
        result = self.command("report", path, code=2)
        self.assertRegex(result.stderr, rf"t\.gpuprof: .*{words}")
        self.assertEqual(result.stdout, "")

    def test_a_newer_version(self):
        self.check(WHOLE[:8] + struct.pack("<I", 700) + WHOLE[12:], "version 700.*use a newer one")

    def test_other_kinds_of_file(self):
        self.check(b"", "empty")
        for data in (
            b'{"traceEvents": []}',
            b"x",
            random.Random(1).randbytes(200000),
            gzip.compress(b"trace"),
            b"\xb7gpblock" * 1000,
        ):
            self.check(data, "not a gpuprof trace")

    def test_traces_that_were_joined_into_one_file(self):
        self.call(os.environ["RECORD_ROUNDS"], "other.gpuprof", stdin="other")
        self.check(WHOLE + (self.folder / "other.gpuprof").read_bytes(), "several traces")

    def test_what_is_no_file(self):
        os.mkfifo(self.folder / "pipe")
        for name, words in (("absent", "No such file"), ("pipe", "not a regular"), ("", "regular")):
            self.assertIn(words, self.command("report", self.folder / name, code=2).stderr)

    def test_one_run_given_twice(self):
        (self.folder / "copy").write_bytes(WHOLE)
        result = self.command("report", self.folder / "copy", self.folder / "copy", code=2)
        self.assertIn("the same run", result.stderr)


if __name__ == "__main__":
    unittest.main()
