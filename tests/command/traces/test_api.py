"""A trace that is opened through the API gives the samples that the live program got."""

import os
import unittest

from running import ProgramTest


def place(sample):
    """A table's rows must keep their order, but a subscriber's samples may come in any."""
    return sample["read"], sorted(sample.items()) if sample["read"] == "subscriber" else []


class LiveAndSaved(ProgramTest):
    def test_every_read_and_every_subscribers_sample(self):
        sides = {"live": [], "saved": []}
        for line in self.call(os.environ["LIVE_AND_SAVED"], "t.gpuprof").out.splitlines():
            side, *fields = line.split("\t")
            sample = dict(field.split("=", 1) for field in fields)
            # Totals carry the time at which they were read.
            if sample["read"] != "subscriber":
                sample = {key: sample[key] for key in sample.keys() - {"timestamp", "run_ns"}}
            sides[side].append(sample)
        for samples in sides.values():
            samples.sort(key=place)

        self.assertEqual(len(sides["live"]), len(sides["saved"]))
        for live, saved in zip(*sides.values()):
            self.assertEqual(set(live.items()), set(saved.items()), live)
        given = [sample for sample in sides["saved"] if sample["read"] == "subscriber"]
        self.assertEqual(sum(sample["name"] == "solve" for sample in given), 400)
        self.assertIn("Int -7", [sample.get("queue") for sample in given])


if __name__ == "__main__":
    unittest.main()
