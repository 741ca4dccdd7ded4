"""The lines of C++ and CUDA C++, as each compiler at hand builds them."""

import os
import shutil
import subprocess
import unittest
from pathlib import Path

from lines import LinesTest, reported_lines, source_of_stacks

HERE = Path(__file__).resolve().parent
GPU, NVCC = Path(os.environ["TEST_GPU"]), os.environ["NVCC"]
# What nvcc's stubs call. Like the real static runtime, it has no lines.
RUNTIME = "int gpu_kernel(long); int libcudart_static_0(void) { return gpu_kernel(100); }\n"
RUNTIME += "".join(
    f"long {name}(void) {{ return {'libcudart_static_0()' if 'Launch' in name else 0}; }}\n"
    for name in "cudaLaunchKernel __cudaLaunchKernel __cudaGetKernel __cudaInitModule "
    "__cudaPushCallConfiguration __cudaPopCallConfiguration __cudaRegisterFatBinary "
    "__cudaRegisterFatBinaryEnd __cudaRegisterFunction __cudaUnregisterFatBinary".split()
)


class Compilers(LinesTest):
    def build(self, compiler, *arguments):
        for old in self.folder.glob("*.gpuprof"):
            old.unlink()
        linking = [GPU, "-Xlinker", f"-rpath={GPU.parent}", "-o", "program"]
        subprocess.run([compiler, *arguments, *linking], cwd=self.folder, check=True)
        return "-q", "--stacks=native", "./program"

    def test_cpp(self):
        for compiler in filter(shutil.which, ["g++", "clang++"]):
            for flags in ["-g", "-gdwarf-4 -flto" if compiler == "g++" else "-gline-tables-only"]:
                with self.subTest(compiler=compiler, flags=flags):
                    arguments = self.build(compiler, "-O2", *flags.split(), HERE / "launches.cpp")
                    self.check_lines(*arguments)

    def test_debugging_information_that_is_split_off(self):
        arguments = self.build("g++", "-O2", "-g", HERE / "launches.cpp")
        self.call("objcopy", "--only-keep-debug", "program", "program.debug")
        self.call("strip", "program")
        self.check_lines(*arguments)

    def test_without_lines_or_a_build_id(self):
        self.profile(*self.build("g++", "-O2", HERE / "launches.cpp"))
        report = self.whole_report()
        self.assertIn(("program", 0, "main"), reported_lines(report))
        self.assertIn("build it with -g", source_of_stacks(report)["reason"])
        self.profile(*self.build("g++", "-g", "-Wl,--build-id=none", HERE / "launches.cpp"))
        report = self.whole_report()
        self.assertEqual({(row["line"], row["function"]) for row in report["lines"]}, {(0, "")})
        self.assertIn("--build-id", source_of_stacks(report)["reason"])

    @unittest.skipUnless(shutil.which("go"), "Go is not installed")
    def test_pprof_reads_the_lines(self):
        out = self.profile("-o", "t.gpuprof", "--stacks=native", os.environ["NATIVE"]).out
        (line,) = {row.split()[1] for row in out.splitlines() if " inlined " in row}
        profile = self.folder / "t.pprof"
        self.command("export", "-o", profile, self.folder / "t.gpuprof")
        command = "go tool pprof -symbolize=none -lines -traces -unit=ns".split()
        self.assertRegex(
            subprocess.check_output([*command, profile], text=True),
            rf"900ns +kernel\s+inlined \S*native.c:{line}\s+around_inlined \S*native.c:\d+\s+"
            r"main .*(\n .*)*\(no region\)",
        )

    @unittest.skipUnless(shutil.which(NVCC), "nvcc is not installed")
    def test_a_launch_has_its_own_line_and_not_the_kernels(self):
        self.call("cc", "-c", "-xc", "-", "-o", "runtime.o", stdin=RUNTIME)
        for level in "-O0", "-O2":
            with self.subTest(level=level):
                sources = HERE / "launches.cu", "runtime.o"
                self.check_lines(*self.build(NVCC, level, "-g", "-cudart=none", *sources))


if __name__ == "__main__":
    unittest.main()
