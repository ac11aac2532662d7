"""Samples of unequal weight: every view and export gives the shares that `report` gives."""
import csv
import json
import random
import re
from collections import Counter
from types import SimpleNamespace

import pytest
from browser_support import open_browser
from consumers import firefox_profiler, install_consumers, speedscope
from support import compile_c, folded, jitsight, need, record, report, run
from synthetic import CODE, CPU_CLOCK, MS, PAGE_FAULTS, PID, Jitdump, with_dump

FUNCTIONS = 6
NATIVE = 0x400000
TIERS = "~^*"


def percents(pairs):
    """(name, amount) pairs, added up by name, as percentages of their sum."""
    sums = Counter()
    for name, amount in pairs:
        sums[name] += amount
    return {name: 100 * amount / sum(sums.values()) for name, amount in sums.items() if amount}


def near(shares, margin=0.06):
    return pytest.approx(shares, abs=margin)


def view(command, recording, *flags):
    return json.loads(jitsight(command, recording, "--json", *flags).stdout)


def export(recording, name, *flags):
    jitsight("export", recording, "-o", recording.with_name(name), *flags)
    return recording.with_name(name)


def random_samples(chance, addresses):
    """(address, weight): the more samples an address has, the lighter they are."""
    sizes = [4 + 9 * i for i in range(len(addresses))]
    chance.shuffle(sizes)
    samples = [(address, chance.randint(1, 10**9 // size**2))
               for address, size in zip(addresses, sizes) for _ in range(size)]
    chance.shuffle(samples)
    return samples


@pytest.fixture(scope="module", params=[(1, CPU_CLOCK), (2, PAGE_FAULTS)], ids=["time", "count"])
def uneven(request, tmp_path_factory):
    """JIT functions, one to a cache line, and code without a name, inside one marked span."""
    seed, event = request.param
    folder = tmp_path_factory.mktemp("uneven")
    dump, names = Jitdump(), {CODE + 64 * FUNCTIONS: "[unknown]"}
    for i in range(FUNCTIONS):
        dump.load(0.5, f"JS:{TIERS[i % 3]}f{i} /app.js:{i + 1}:1", CODE + 64 * i)
        names[CODE + 64 * i] = f"f{i}"
    data = with_dump(folder, dump, event=event, interval=MS)
    markers = folder / f"marker-{PID}.txt"
    markers.write_text(f"{MS} {1000 * MS} all\n")
    data.announce(0.4, markers)
    samples = random_samples(random.Random(seed), list(names))
    for i, (address, weight) in enumerate(samples):
        data.sample(2 + i, address + 8, period=weight)
    shares = percents((names[address], weight) for address, weight in samples)
    by_count = percents((names[address], 1) for address, _ in samples)
    assert max(abs(shares[name] - by_count[name]) for name in shares) > 15
    return SimpleNamespace(path=data.write(folder / "perf.data"), shares=shares, event=event,
                           weight=sum(weight for _, weight in samples),
                           named={name: shares[name] for name in shares if name != "[unknown]"})


def test_report_tree_diff_and_markers(uneven):
    (marker,) = view("markers", uneven.path)["markers"]
    for rows, key in ((report(uneven.path)["rows"], "self_percent"),
                      (report(uneven.path, "--tree", "--min-percent", 0)["tree"], "total_percent"),
                      (report(uneven.path, "--callers")["tree"], "self_percent"),
                      (marker["functions"], "self_percent")):
        assert {row["function"]: row[key] for row in rows} == near(uneven.shares)
    rows = view("diff", uneven.path, uneven.path)["rows"]
    assert {row["function"]: row["a"]["percent"] for row in rows} == near(uneven.shares)
    assert report(uneven.path)["unit"] == ("nanoseconds" if uneven.event == CPU_CLOCK else "count")


def test_annotate_tiers_and_bytecodes(uneven):
    assert {name: view("annotate", uneven.path, "-s", name)["percent"]
            for name in uneven.named} == near(uneven.named)
    rows = view("tiers", uneven.path)["functions"]
    assert {row["function"]: row["percent"] for row in rows} == near(uneven.named)
    rows = view("bytecodes", uneven.path, "--handlers", "^f")["handlers"]
    assert {row["function"]: row["percent"] for row in rows} == near(uneven.named)


def test_quality_line(uneven):
    named = 100 - uneven.shares["[unknown]"]
    shown = re.search(r"Quality: (\S+)% named", jitsight("report", uneven.path).stdout)[1]
    assert float(shown) == near(named, 0.1)
    quality = report(uneven.path)["quality"]
    assert quality["named_percent"] == near(named)
    assert [fault["percent"] for fault in quality["name_faults"]] == near([100 - named])


def test_heatmap(uneven):
    rows = csv.DictReader(jitsight("heatmap", uneven.path, "-f", "csv").stdout.splitlines())
    assert {row["function"]: float(row["percent"]) for row in rows} == near(uneven.shares)
    svg = jitsight("heatmap", uneven.path, "-f", "svg").stdout.split("Over time")[0]
    cells = re.findall(r"\((\S+)%\) (\S+)</title>", svg)
    assert {name: float(percent) for percent, name in cells} == near(uneven.shares)
    text = jitsight("heatmap", uneven.path).stdout
    rows = re.findall(r"^(\w+) .* (\S+)% +\d+(?: of \d+ +\S+%)? *$", text, re.M)
    assert {tier: float(percent) for tier, percent in rows} == near(
        {row["tier"]: row["self_percent"] for row in report(uneven.path, "--by", "tier")["rows"]})
    heat = view("heatmap", uneven.path)
    assert percents((heat["buckets"][cell["bucket"]]["function"], cell["weight"])
                    for cell in heat["time"]["cells"]) == near(uneven.shares)
    falling = sorted(uneven.shares.values(), reverse=True)
    assert heat["working_set"][0]["p90"] == sum(sum(falling[:i]) < 90 for i in range(len(falling)))


def test_folded(uneven):
    assert percents((stack[-1], n) for stack, n in folded(uneven.path)) == near(uneven.shares, 0.5)


@pytest.mark.unsanitized
def test_speedscope_and_firefox(uneven):
    node_modules = install_consumers()
    path = export(uneven.path, "out.speedscope.json")
    (thread,) = speedscope(node_modules, path)
    assert percents((row["name"], row["self"]) for row in thread["frames"]) == near(uneven.shares)
    (profile,) = json.loads(path.read_text())["profiles"]
    is_time = uneven.event == CPU_CLOCK
    assert profile["unit"] == ("nanoseconds" if is_time else "none")
    assert profile["endValue"] == uneven.weight
    with firefox_profiler(node_modules, export(uneven.path, "out.json")) as query:
        rows = query("thread", "functions", "--thread", "t-0", "--limit", "0")["functions"]
    assert {row["name"]: row["selfPercentage"] for row in rows} == near(uneven.shares)
    assert sum(row["selfSamples"] for row in rows) == near(uneven.weight / (MS if is_time else 1))


def pprof_top(recording):
    return run(need("go"), "tool", "pprof", "-symbolize=none", "-nodefraction=0", "-top",
               export(recording, "out.pb.gz")).stdout


def test_pprof(uneven):
    top = pprof_top(uneven.path)
    rows = re.findall(r"^ *\S+ +(\S+)% +\S+% +\S+ +\S+%  (\S+)$", top, re.M)
    assert {name: float(percent) for percent, name in rows} == near(uneven.shares)
    assert f"Type: {'cpu' if uneven.event == CPU_CLOCK else 'page-faults'}\n" in top


def test_perf(uneven):
    text = run(need("perf"), "report", "-i", export(uneven.path, "out.data"), "--stdio",
               "--no-children", "-g", "none", "-F", "overhead,sym").stdout
    rows = re.findall(r"(\S+)% +\[\.\] JS:.(f\d)", text)
    assert {name: float(percent) for percent, name in rows} == near(uneven.named)


@pytest.mark.unsanitized
def test_viewer(uneven):
    page = uneven.path.with_name("page.html")
    jitsight("view", uneven.path, "--no-open", "-o", page)
    falling = sorted(uneven.shares.values(), reverse=True)
    with open_browser() as browser:
        browser.open(page)
        browser.press("2")
        rows = [row for row in browser.rows("#table .row") if row]
        assert {row[4]: float(row[0].strip("<%")) for row in rows} == near(uneven.shares, 0.1)
        browser.press("4")
        lines = view("heatmap", uneven.path)["working_set"][0]["p90"]
        assert f"in {lines} cache line" in browser.text("#heat-status")
        assert float(browser.text("#heat-scale").split("%")[1]) == near(falling[0])
        browser.press("5")
        named = re.search(r"Named(\S+?)%", browser.text("#view-quality"))[1]
        assert float(named) == near(100 - uneven.shares["[unknown]"], 0.1)


def test_bolt(tmp_path):
    (tmp_path / "a.c").write_text("int main(void) { return 0; }\n" + "".join(
        f"int f{i}(int x) {{ return x * {i + 3}; }}\n" for i in range(FUNCTIONS)))
    binary = compile_c(tmp_path / "a.c", tmp_path / "a", "-no-pie", "-Wl,--emit-relocs")
    names = {int(address, 16): name
             for address, name in re.findall(r"(\w+) T (f\d)", run("nm", binary).stdout)}
    samples = random_samples(random.Random(3), list(names))
    data = with_dump(tmp_path, Jitdump(), event=PAGE_FAULTS).mapping(0.4, binary, start=NATIVE)
    for i, (address, weight) in enumerate(samples):
        data.sample(1 + i, address, period=weight)
    path = export(data.write(tmp_path / "perf.data"), "a.fdata")
    shares = percents((names[address], weight) for address, weight in samples)
    rows = [line.split() for line in path.read_text().splitlines()[1:]]
    assert percents((row[1], int(row[3])) for row in rows) == near(shares)
    said = run(need("llvm-bolt-22"), binary, "-data", path, "-o", tmp_path / "b", "-print-cfg",
               "-print-only=f[0-9]").stdout
    counts = re.findall(r'Function "(f\d)" after building cfg.*?Exec Count *: (\d+)', said, re.S)
    assert percents((name, int(count)) for name, count in counts) == near(shares)


def two_functions(folder, *weights, names=("a", "b")):
    """A recording at 1,000 Hz with these weights for the samples of each function."""
    folder.mkdir(exist_ok=True)
    dump = Jitdump().load(0.5, names[0]).load(0.5, names[1], CODE + 64)
    data = with_dump(folder, dump, interval=MS)
    for i, own in enumerate(weights):
        for weight in own:
            data.sample(1 + len(data.records), CODE + 64 * i, period=weight)
    return data.write(folder / "perf.data")


@pytest.mark.parametrize("a, b, expected", [
    ([4 * MS] * 3, [4 * MS] * 5, [3, 5]),
    ([MS] * 30, [MS, 6 * MS + 1234], [30, 7]),
    ([MS] * 2, [MS // 10] * 4, [2 * MS, 4 * MS // 10]),
])
def test_folded_counts_samples_where_it_can(tmp_path, a, b, expected):
    assert [number for _, number in folded(two_functions(tmp_path, a, b))] == expected


def test_diff_goes_by_weight_for_tiers_and_noise(tmp_path):
    """Both have the same counts. Only the weights move from one tier to the other."""
    light, heavy = [MS] * 200, [20 * MS] * 200
    tiers = ("JS:~f /app.js:1:1", "JS:*f /app.js:1:1")
    (row,) = view("diff", two_functions(tmp_path / "a", heavy, light, names=tiers),
                  two_functions(tmp_path / "b", light, heavy, names=tiers))["rows"]
    assert (row["a"]["tier"], row["b"]["tier"]) == ("interpreter", "optimized")
    assert row["tier_changed"]


@pytest.mark.parametrize("source", ["recording", "text"])
def test_wall_clock_time_is_not_cpu_time(tmp_path, source):
    if source == "recording":
        path = record(tmp_path, "sleep", 0.2, flags=["--off-cpu"])
    else:
        path = tmp_path / "text"
        path.write_text("a 1 1.000000: 200000000 wall-clock:\n\t30 main (/a)\n")
    firefox = json.loads(export(path, "out.json").read_text())
    assert firefox["threads"] and "threadCPUDelta" not in json.dumps(firefox)
    assert re.search(r"Type: wall-clock.* of [\d.]+m?s total", pprof_top(path), re.S)


def test_diff_compares_no_time_with_a_count(tmp_path):
    timed, counted = tmp_path / "timed", tmp_path / "counted"
    timed.write_text("a 1 1.000000: 1000000 cpu-clock:\n\t30 main (/a)\n")
    counted.write_text("a 1 1.000000: cpu-clock:\n\t30 main (/a)\n")
    assert "In all" in jitsight("diff", timed, timed).stdout
    assert "In all" not in jitsight("diff", timed, counted).stdout
    said = jitsight("diff", timed, counted, "--absolute", status=1).stderr
    assert "nanoseconds with count" in said


@pytest.mark.parametrize("samples, is_real", [(1, False), (30, True)])
def test_diff_knows_how_many_samples_a_folded_export_had(tmp_path, samples, is_real):
    paths = [two_functions(tmp_path / str(a), [1000, 3000] * a * samples, [2500] * 8 * samples)
             for a in (3, 6)]
    for path in paths:
        jitsight("export", path, "-o", path.with_suffix(".folded"))
    direct, exported = (
        json.loads(jitsight("diff", "--json", *(path.with_suffix(end) for path in paths)).stdout)
        for end in (".data", ".folded"))
    assert [row["beyond_noise"] for row in direct["rows"] + exported["rows"]] == [is_real] * 4
    assert paths[0].with_suffix(".folded").read_text().split("\n")[0].endswith(" here 0")
