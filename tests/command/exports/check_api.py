"""prof_trace_export() gives what the command gives, even where the decimal sign is a comma."""

import os
import subprocess

from traces import FOLDER, expect, hostile, skip

ERR_INVALID, ERR_IO = 2, 9
NUMBERS = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'


def call(number, stdout=subprocess.PIPE):
    command = [os.environ["GPUPROF_EXPORT_THROUGH_API"], str(number), *trace.files]
    settings = os.environ | {
        "LOCPATH": str(FOLDER),
        "LC_ALL": "",
        "LANG": "C",
        "LC_NUMERIC": "comma",
    }
    return subprocess.run(command, env=settings, stdout=stdout, stderr=subprocess.PIPE, check=False)


# It warns of the categories that are left out, and writes the locale all the same.
subprocess.run(
    f"localedef -c {FOLDER}/comma",
    shell=True,
    input=NUMBERS.encode(),
    capture_output=True,
    check=False,
)
if not (FOLDER / "comma/LC_NUMERIC").exists():
    skip("localedef cannot make a locale; it needs the package locales")

trace = hostile(ranks=(3,))
for number, extension in enumerate(("pftrace", "json", "pprof", "csv", "prom"), start=1):
    result = call(number)
    expect("the status, and the caller's locale", (result.returncode, result.stderr), (0, b"0,5 "))
    expect(extension, result.stdout, trace.export(extension).read_bytes() * 2)
for number in (-1, 0, 6):
    expect(f"format {number}", call(number).returncode, ERR_INVALID)
with open("/dev/full", "wb") as full:
    expect("a full disk", call(1, stdout=full).returncode, ERR_IO)
