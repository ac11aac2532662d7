"""More than a gigabyte of `perf script` text."""
import json

import pytest

from support import JITSIGHT, count, need, run

SAMPLE = "app 10 5.000000: 250000 cpu-clock:\n" + "".join(
    f"\t    {0x1000 + n:x} a::rather::long::name_{n}+0x15 (/usr/lib/libapp.so)\n" for n in range(30)
) + "\n"


@pytest.mark.unsanitized
def test_the_total_is_exact_in_bounded_memory(tmp_path):
    path, block, blocks = tmp_path / "large.txt", SAMPLE.encode() * 1000, 650
    try:
        with path.open("wb") as file:
            file.writelines([block] * blocks)
        assert path.stat().st_size > 1 << 30
        said = run(need("time"), "-f", "%M", JITSIGHT, "report", "--json", path)
    finally:
        path.unlink()
    result = json.loads(said.stdout)
    assert result["samples"] == count(result, "a::rather::long::name_0") == 1000 * blocks
    assert int(said.stderr) < 200_000  # kB
