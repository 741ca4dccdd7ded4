"""The reads that a running program and a saved trace have in common."""

import json
from typing import Any

from ._calls import (
    REPORT_JSON,
    REPORT_TEXT,
    Markers,
    Row,
    Sample,
    c,
    optional_text,
    sample_from,
    text,
    text_from,
)


class Results:
    """Reads the running program. A counter that was not measured is absent from its row."""

    def _sample(self, call: str, *arguments: object) -> Sample:
        return sample_from(getattr(c, f"prof_{call}"), *arguments)

    def _report(self, form: int, between: Markers | None = None) -> str:
        return text_from(c.prof_report, form, between=between)

    def read(self, region: str) -> Row:
        """Return the totals of all regions with this name, once their GPU work has finished."""
        return self._sample("read", text(region)).row()

    def regions(self) -> list[Row]:
        """Return a row of totals for each region's name."""
        # Only the report has this table. No name can hold a marker, since JSON escapes newlines.
        rows: list[Row] = json.loads(self._report(REPORT_JSON, (b'\n"regions": ', b',\n"tree": ')))
        return rows

    def tree(self) -> list[Row]:
        """Return a row for each path of nested regions, with its names as the tuple "path"."""

        def rows(parent: Sample, path: tuple[str, ...]) -> list[Row]:
            found = []
            for child in parent.children:
                inner = (*path, child.name)
                found += [{"path": inner} | child.row(), *rows(child, inner)]
            return found

        return rows(self._sample("read_tree"), ())

    def kernels(self, region: str | None = None) -> list[Row]:
        """Return a row for each kernel of a region or of the whole run, longest total first."""
        table = self._sample("read_kernels", optional_text(region))
        return [kernel.row(detail="symbol") for kernel in table.children]

    def shapes(self, region: str) -> list[Row]:
        """Return a row for each kernel and launch shape of a region, longest total first."""
        table = self._sample("read_shapes", text(region))
        return [shape.row(detail="symbol") for shape in table.children]

    def lines(self, region: str | None = None) -> list[Row]:
        """Return a row for each source line of a region or of the run, if stacks are on."""
        table = self._sample("read_lines", optional_text(region))
        return [{"file": row.name, "function": row.detail} | row.counters for row in table.children]

    def devices(self) -> list[Row]:
        """Return a row for each device that ran something."""
        return [device.row(detail="uuid") for device in self._sample("read_devices").children]

    def findings(self) -> list[Row]:
        """Return a row for each cause of slowness, with the most time at stake first."""
        return [
            {"rule": finding.name}
            | finding.counters
            | {"kernel" if each.detail else "region": each.name for each in finding.children}
            | {"text": f"{finding.verdict} {finding.detail}", "remedy": finding.detail}
            for finding in self._sample("read_findings").children
        ]

    def open_regions(self) -> list[Row]:
        """Return a row for each region, wait or launch that has not ended. It never waits."""
        return [each.row(detail="where") for each in self._sample("read_open").children]

    def health(self) -> Row:
        """Return the losses by cause, and under "sources" what is on or off, and why."""
        health = self._sample("read_health")
        return health.counters | {"sources": [row.row(detail="reason") for row in health.children]}

    def report(self) -> str:
        """Return the report as text."""
        return self._report(REPORT_TEXT)

    def report_data(self) -> dict[str, Any]:
        """Return the whole report, as json.loads() would."""
        data: dict[str, Any] = json.loads(self._report(REPORT_JSON))
        return data
