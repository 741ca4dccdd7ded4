"""A test case with a run of its own, on the fake GPU if the build has one."""

import ctypes
import os
import unittest

import libgpuprof
from running import ProgramTest

FAKES = os.environ.get("FAKES")
needs_gpu = unittest.skipUnless(FAKES, "a host-only build has no fake GPU")
names = {}  # a kernel's name must outlast its record

if FAKES:
    ctypes.CDLL(f"{FAKES}/libcupti.so.13")
    fake = ctypes.CDLL(f"{FAKES}/libcuda.so.1")
    fake.fake_stream_create.restype = ctypes.c_void_p
    fake.fake_use_device(0)
    STREAM = fake.fake_stream_create()


def kernel(ns, name=b"_Z5scalePf"):
    name = names.setdefault(name, name)
    fake.fake_kernel(ctypes.c_void_p(STREAM), name, ctypes.c_uint64(ns))


class RunTest(ProgramTest):
    def setUp(self):
        super().setUp()
        libgpuprof.init()
        self.addCleanup(libgpuprof.shutdown)

    def totals(self, counter, *regions):
        return [libgpuprof.read(region).get(counter) for region in regions]

    def assert_all_closed(self):
        self.assertRaisesRegex(libgpuprof.Error, "needs a region", libgpuprof.record, "x", 1)
        self.assertEqual(libgpuprof.health()["lost"], 0)
        self.assertEqual(libgpuprof.open_regions(), [])
