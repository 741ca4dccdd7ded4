"""Where a program's trace goes, and that neither other files nor the program come to harm."""

import os
import resource
import socket
import unittest

from running import GPUPROF, ProgramTest, instances, trace_warning

RECORD = os.environ["RECORD_ROUNDS"]
NO_LIMIT = resource.getrlimit(resource.RLIMIT_FSIZE)


class WritingTest(ProgramTest):
    def record(self, path, names="work", **options):
        return self.call(RECORD, path, stdin=names, **options)

    def round(self, process, name):
        """Gives the program's instances, its lost records, and what it says of its trace."""
        print(name, file=process.stdin, flush=True)
        count, lost, words = process.stdout.readline().rstrip("\n").split(" ", 2)
        return int(count), int(lost), words


class Paths(WritingTest):
    def test_patterns(self):
        ranked = {"RANK": 3, "WORLD_SIZE": 4}
        pid = self.record("%h-%p-%r-100%%.gpuprof", variables=ranked).pid
        self.record("alone-%r")
        self.record("plain.gpuprof", variables=ranked)
        self.record("./bare", variables=ranked)
        names = [
            f"{socket.gethostname()}-{pid}-3-100%.gpuprof",
            "alone-0",
            "plain.rank3.gpuprof",
            "bare.rank3",
        ]
        self.assertEqual(self.files(), sorted(names))
        self.assertEqual(self.tree("*"), {"work": 4})

    def test_a_rerun_keeps_the_earlier_traces_apart_from_its_own(self):
        for name in ("first", "second", "third"):
            self.record("t.gpuprof", name)
        self.assertEqual(self.tree("*.gpuprof"), {"third": 1})
        self.assertEqual(self.tree("t.gpuprof.1"), {"first": 1})
        self.assertEqual(self.tree("t.gpuprof.2"), {"second": 1})

    def test_another_kind_of_file_is_left_alone(self):
        (self.folder / "notes").write_text("precious")
        (self.folder / "link").symlink_to("notes")
        for path in ("notes", "link"):
            self.assertIn("another kind of file has that name", self.record(path).err)
        self.assertEqual(self.files(), ["link", "notes"])
        self.assertEqual((self.folder / "notes").read_text(), "precious")

    def test_the_programs_log_is_left_alone(self):
        log = self.folder / "job.log"
        for path in ("/dev/stdout", "/dev/fd/1", "job.log"):
            for before in ("", "old\n"):
                log.write_text(before)
                script = 'exec "$0" "$1" >>job.log'
                result = self.call("sh", "-c", script, RECORD, path, stdin="work")
                self.assertIn("own output goes to that file", result.err)
                self.assertEqual(log.read_text(), before + "1 0 \n")
        self.assertEqual(self.files(), ["job.log"])

    def test_a_descriptor_gets_one_trace_and_no_other_file(self):
        variables = {"RANK": 1, "WORLD_SIZE": 2, "GPUPROF_OUTPUT_BYTES": "1M"}
        script = 'exec 3>t.gpuprof; echo first | "$0" /dev/fd/3; echo second | "$0" /dev/fd/3'
        result = self.call("sh", "-c", script, RECORD, variables=variables)
        self.assertIn("behind that descriptor is not empty", result.err)
        self.assertEqual(self.files(), ["t.gpuprof"])
        self.assertEqual(self.tree(), {"first": 1})

    def test_a_program_without_stdout_does_not_print_into_its_trace(self):
        self.call("sh", "-c", 'exec "$0" t.gpuprof >&- 2>&-', RECORD, stdin="a b")
        self.assertNotIn(b"1 0 t.gpuprof", (self.folder / "t.gpuprof").read_bytes())
        self.assertEqual(self.tree(), {"a": 1, "b": 1})

    def test_a_report_is_added_to_the_log_behind_a_descriptor(self):
        self.record("t.gpuprof")
        script = """echo old >job.log
            { "$0" report -o /dev/stdout t.gpuprof; "$0" report -o /dev/fd/3 t.gpuprof 3>&1 >&2
              echo new; } >>job.log"""
        self.call("sh", "-c", script, GPUPROF)
        self.assertRegex((self.folder / "job.log").read_text(), r"(?s)^old\n.*work.*work.*new\n$")

    def test_a_link_stays_and_leads_to_the_newest_trace(self):
        (self.folder / "link").symlink_to("target")
        for name in ("first", "second"):
            self.record("link", name)
        self.assertEqual(self.files(), ["link", "target", "target.1"])
        self.assertEqual(self.tree("target"), {"second": 1})
        self.assertTrue((self.folder / "link").is_symlink())

    def test_a_trace_that_is_being_written_stays_in_place_and_can_be_read(self):
        first = self.start(RECORD, "t.gpuprof")
        self.assertEqual(self.round(first, "first"), (1, 0, "t.gpuprof"))
        self.assertEqual(self.record("t.gpuprof", "second").out, "1 0 t.1.gpuprof\n")
        so_far = self.report(self.folder / "t.gpuprof")
        self.assertEqual(instances(so_far["tree"]), {"first": 1})
        self.assertIn("still being written", trace_warning(so_far))
        self.finish(first, stdin="first")
        self.assertEqual(self.tree("t.gpuprof"), {"first": 2})
        self.assertEqual(self.tree("t.1.gpuprof"), {"second": 1})

    def test_processes_that_race_for_one_name_lose_nothing(self):
        self.record("t.gpuprof", "older")
        script = 'for i in $(seq 24); do echo "r$i" | "$0" t.gpuprof & done; wait'
        self.call("sh", "-c", script, RECORD)
        self.assertEqual(self.tree("*"), {f"r{i}": 1 for i in range(1, 25)} | {"older": 1})


class Failures(WritingTest):
    def test_a_path_that_cannot_be_used_is_an_error_and_the_program_goes_on(self):
        os.mkfifo(self.folder / "unread")
        (self.folder / "full").symlink_to("/dev/full")
        causes = {
            "absent/t": "absent/t cannot be written: No such file",
            ".": "Is a directory",
            "unread": "unread cannot be written",
            "full": "No space left",
            "t%": "unknown pattern",
            "x" * 5000: "too long",
        }
        for path, cause in causes.items():
            with self.subTest(cause):
                asked = self.record(path, "a b")
                self.assertIn(cause, asked.err)
                self.assertEqual(asked.out, "1 0 \n2 0 \n")
                unasked = self.call(RECORD, stdin="a b", variables={"GPUPROF_OUTPUT": path})
                self.assertRegex(unasked.out, f"\n2 0 .*{cause}")
        self.assertEqual(self.files(), ["full", "unread"])

    @unittest.skipIf("thread" in os.environ["SANITIZE"], "TSan writes a file as it starts")
    def test_a_limit_of_no_bytes_does_not_kill_the_program(self):
        result = self.call("sh", "-c", 'ulimit -f 0; exec "$0" t.gpuprof', RECORD, stdin="a")
        self.assertIn("t.gpuprof cannot be written: File too large", result.err)

    def test_a_disk_that_fills_and_is_cleared_costs_only_the_records_between(self):
        path = self.folder / "t.gpuprof"
        process = self.start(RECORD, path.name)
        self.round(process, "before")
        # The next block is torn.
        room = path.stat().st_size + 60
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (room, NO_LIMIT[1]))
        self.round(process, "full")
        self.assertEqual(
            self.round(process, "full"),
            (3, 2, "parts of t.gpuprof could not be written: File too large"),
        )
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, NO_LIMIT)
        self.finish(process, stdin="after")

        report = self.report(path)
        self.assertEqual(instances(report["tree"]), {"before": 1, "after": 1})
        self.assertEqual(report["health"]["lost.trace"], 2)
        self.assertIn("2 of 4 records are missing", trace_warning(report))

    def test_a_pipe_whose_reader_leaves_does_not_kill_the_program(self):
        os.mkfifo(self.folder / "pipe")
        reader = os.open(self.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        process = self.start(RECORD, "pipe")
        self.round(process, "read")
        os.close(reader)
        self.assertEqual(
            self.round(process, "unread"), (2, 1, "parts of pipe could not be written: Broken pipe")
        )
        self.finish(process)

    def test_what_was_flushed_survives_a_kill(self):
        process = self.start(RECORD, "t.gpuprof")
        self.round(process, "flushed")
        process.kill()
        process.wait()
        report = self.report(self.folder / "t.gpuprof")
        self.assertEqual(instances(report["tree"]), {"flushed": 1})
        self.assertIn("was cut short", trace_warning(report))


if __name__ == "__main__":
    unittest.main()
