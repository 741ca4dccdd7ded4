"""A program of somebody else's, with the package installed from a wheel."""

from importlib import metadata, resources

import libgpuprof
import pandas

for size in (1, 2, 3):
    with libgpuprof.region("step"):
        libgpuprof.record("items", size)

assert libgpuprof.read("step")["calls"] == 3
assert pandas.DataFrame(libgpuprof.tree()).set_index("name").loc["step", "items.total"] == 6
assert "step" in libgpuprof.report()
assert libgpuprof.__version__ == metadata.version("libgpuprof")
assert resources.files("libgpuprof").joinpath("py.typed").is_file()
