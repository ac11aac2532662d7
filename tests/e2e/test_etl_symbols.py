"""Names for Windows images, from Breakpad files and from exports."""
import json
import random
import struct
import uuid

import pytest

from etl import Trace
from support import PROGRAMS, folded, jitsight, need, report, run

BASE = 0x10000000
PDB = (uuid.UUID("01234567-89ab-cdef-0011-223344556677").bytes_le + struct.pack("<I", 26),
       r"D:\build\engine_x.pdb")
ID = "0123456789ABCDEF00112233445566771A"
SYMBOLS = """MODULE windows x86_64 {} engine_x.pdb
FILE 0 a.cc
FUNC 1000 20 0 ns::Run(int, char const*)
1000 20 7 0
FUNC m 1040 10 0 folded
PUBLIC 1000 0 ?Run@ns@@YAXH@Z
PUBLIC 2000 0 exported
PUBLIC 2100 0 next
"""


def trace_of(folder, offsets, path=r"\App\Engine.DLL", pid=100, **image):
    trace = Trace()
    trace.process("app.exe")
    base = BASE if pid else trace.kernel_base
    trace.image(path, base, pid=pid, **image)
    for time, offset in enumerate(offsets):
        trace.sample(10 + time, base + offset)
    return trace.write(folder / "trace.etl")


def names(recording, *flags):
    return {row["function"] for row in report(recording, *flags)["rows"]}


@pytest.mark.parametrize("place, newline, pid", [
    (f"engine_x.pdb/{ID}/engine_x.sym", "\n", 100), ("engine_x.sym", "\r\n", 0),
    ("Engine.sym", "\n", 100)])
def test_a_breakpad_file_names_an_image(tmp_path, place, newline, pid):
    trace = trace_of(tmp_path, [0x101f, 0x1020, 0x1040, 0x20ff], pdb=PDB, pid=pid)
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / place).write_text(SYMBOLS.format(ID), newline=newline)
    assert names(trace, "--symfs", tmp_path) == {
        "ns::Run(int, char const*)", "Engine.DLL+0x1020", "folded", "exported"}


def test_a_packed_trace_keeps_names_and_the_pdb(tmp_path):
    trace, bare, named = trace_of(tmp_path, [0x1040], pdb=PDB), tmp_path / "a", tmp_path / "b"
    jitsight("pack", trace, "-o", bare)
    (tmp_path / "engine_x.sym").write_text(SYMBOLS.format(ID))
    jitsight("pack", trace, "-o", named, "--symfs", tmp_path)
    assert names(bare) == {"Engine.DLL+0x1040"}
    assert names(bare, "--symfs", tmp_path) == names(named) == {"folded"}


@pytest.mark.parametrize("text, warning", [
    (SYMBOLS.format(ID[:-1]), f"but {ID} was traced"), ("<html>", "MODULE line"),
    (SYMBOLS.format(ID).partition("lded")[0], "line 5 is malformed or cut")])
def test_a_wrong_or_cut_breakpad_file_names_nothing(tmp_path, text, warning):
    (tmp_path / "engine_x.sym").write_text(text)
    trace = trace_of(tmp_path, [0x1040], pdb=PDB)
    result = jitsight("report", trace, "--json", "--symfs", tmp_path)
    assert warning in result.stderr and json.loads(result.stdout)["quality"]["named"] == 0


@pytest.fixture(params=["x86_64", "i686"])
def image(request, tmp_path):
    """A DLL, the place of each function, and what a trace says of the DLL."""
    run(need("clang"), f"--target={request.param}-pc-windows-msvc", "-O1", "-c",
        PROGRAMS / "windows" / "exports.c", "-o", tmp_path / "exports.obj")
    dll, listing = tmp_path / "engine.dll", tmp_path / "map.txt"
    run(need("lld-link"), "/dll", "/noentry", "/debug", f"/base:{BASE}", f"/map:{listing}",
        f"/out:{dll}", tmp_path / "exports.obj")
    rows = (line.split() for line in listing.read_text().splitlines() if ".obj" in line)
    places = {row[1].lstrip("_"): int(row[2], 16) - BASE for row in rows}
    data = dll.read_bytes()
    at = data.index(b"RSDS") + 4
    return dll, places, (data[at:at + 20], "engine.pdb")


def test_an_export_names_its_own_function_only(tmp_path, image):
    _, places, pdb = image
    hidden = [places["after_leaf"], places["after_caller"]]
    trace = trace_of(tmp_path, [places["leaf"] + 2, places["caller"] + 9, *hidden], pdb=pdb)
    assert names(trace, "--symfs", tmp_path) == {
        "leaf", "caller", *(f"Engine.DLL+{offset:#x}" for offset in hidden)}
    trace = trace_of(tmp_path, [places["leaf"]], pdb=PDB)
    assert "is not the build that was traced" in jitsight("report", trace, "--symfs",
                                                          tmp_path).stderr


def test_an_unmerged_trace_knows_its_image_by_checksum_and_size(tmp_path, image):
    dll, places, _ = image
    data = bytearray(dll.read_bytes())
    optional = data.index(b"PE\0\0") + 24
    struct.pack_into("<I", data, optional + 64, 0x1234)
    dll.write_bytes(data)
    size, = struct.unpack_from("<I", data, optional + 56)
    for checksum, is_named in [(0x1234, True), (0x1235, False), (0, False)]:
        trace = trace_of(tmp_path, [places["leaf"]], size=size, checksum=checksum)
        assert (names(trace, "--symfs", tmp_path) == {"leaf"}) == is_named


def test_a_damaged_image_is_survived(tmp_path, image):
    dll, places, pdb = image
    trace, whole, chance = trace_of(tmp_path, [places["leaf"]], pdb=pdb), dll.read_bytes(), \
        random.Random(1)
    used = [at for at, byte in enumerate(whole) if byte not in (0, 0xcc)]
    for _ in range(25):
        data = bytearray(whole)
        for at in chance.sample(used, 6):
            data[at + chance.randrange(2)] = chance.choice([0, 0x7f, 0xff])
        dll.write_bytes(data)
        assert folded(trace, "--symfs", tmp_path)[0][1] == 1
