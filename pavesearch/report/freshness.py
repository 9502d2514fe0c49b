"""Whether report.html already shows what its folder holds."""

import importlib.metadata
from pathlib import Path

from pavesearch.hashing import stable_key

REPORT_NAME = "report.html"
_HEAD_BYTES = 1024


def contents_key(path: Path) -> str:
    """It changes with the specification, and when a record is added, removed or grows."""
    records = [*path.glob("journal.jsonl"), *path.glob("runs/[!.]*"), *path.glob("exhibits/[!.]*")]
    return stable_key(
        importlib.metadata.version("pavesearch"),
        path.name,
        [file.read_bytes().hex() for name in ("study.json", "bench.json") for file in path.glob(name)],
        {record.name: record.stat().st_size for record in records},
    )


def shows(report: Path, key: str) -> bool:
    if not report.is_file():
        return False
    with report.open("rb") as page:
        return key.encode() in page.read(_HEAD_BYTES)
