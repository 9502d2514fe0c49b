"""Input beyond a limit is refused before it is unpacked. The files are small, or sparse, on disk."""

import json
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

MOST_MEBIBYTES = 100  # beyond what the libraries take
# In a process of its own, whose peak starts anew for each source.
LOADER = """
import json, re, sys, cv2, pyarrow.parquet, pavesearch.data.tables
from pathlib import Path
from pavesearch.data import load_dataset
from pavesearch.errors import InputError

def mebibytes(field):
    return int(re.search(field + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024

outcomes, idle = {}, mebibytes("VmRSS")
for source in Path(sys.argv[1]).iterdir():
    Path("/proc/self/clear_refs").write_text("5")
    try:
        load_dataset(source)
    except InputError as error:
        outcomes[source.name] = str(error), mebibytes("VmHWM") - idle
print(json.dumps(outcomes))
"""
CAUSES = {
    "long.csv": "rows than the limit of 1,000,000",
    "wide.csv": "columns than the limit of 10,000",
    "classes.csv": "classes than the limit of 100",
    "long.xlsx": "rows than the limit of 1,000,000",
    "wide.xlsx": "columns than the limit of 10,000",
    "stray.xlsx": "row 900000 and column CV",
    "long.parquet": "rows than the limit of 1,000,000",
    "bomb.parquet": "unpacked bytes than the limit",
    "png-bomb": "pixels than the limit of 150,000,000",
    "large-bmp": "pixels than the limit of 150,000,000",
}


def write_workbook(path, rows):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")


def black_png(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header, rows = struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0), bytes((side // 8 + 1) * side)
    chunks = chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(rows, 1)), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("peak memory is read from /proc")
    folder, cell = tmp_path_factory.mktemp("oversized"), "<c><v>1</v></c>"
    (folder / "long.csv").write_bytes(b"a,label\r" + b"1.5,crack\r" * 3_000_000)
    (folder / "wide.csv").write_bytes((b"1.5," * 40_000 + b"crack\n") * 200)
    (folder / "classes.csv").write_text("a,label\n" + "".join(f"1.5,{n}\n" for n in range(20_000)))
    write_workbook(folder / "long.xlsx", f"<row>{cell}</row>" * 1_040_000)
    write_workbook(folder / "wide.xlsx", f"<row>{cell * 12_000}</row>" * 50)
    write_workbook(folder / "stray.xlsx", f'<row>{cell}</row><row><c r="CV900000"><v>1</v></c></row>')
    pyarrow.parquet.write_table(pa.table({"label": np.zeros(2_000_000, np.int8)}), folder / "long.parquet")
    repeated = pa.DictionaryArray.from_arrays(np.zeros(200_000, np.int32), ["x" * 10_000])
    pyarrow.parquet.write_table(pa.table({"label": repeated}), folder / "bomb.parquet", store_schema=False)
    for name in ("png-bomb", "large-bmp"):
        (folder / name / "crack").mkdir(parents=True)
    (folder / "png-bomb/crack/1.png").write_bytes(black_png(12_800))
    with (folder / "large-bmp/crack/1.bmp").open("wb") as file:
        file.write(b"BM" + struct.pack("<8xIIiiHH24x", 54, 40, 13_000, 13_000, 1, 24))
        file.truncate(54 + 3 * 13_000**2)
    return json.loads(subprocess.check_output([sys.executable, "-c", LOADER, folder]))


@pytest.mark.parametrize("name", CAUSES)
def test_it_is_refused_by_name_in_little_memory(outcomes, name):
    message, mebibytes = outcomes[name]
    assert name in message and CAUSES[name] in message
    assert mebibytes < MOST_MEBIBYTES
