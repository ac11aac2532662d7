"""The viewer's page for very many samples: its size, its first drawing, and its answers."""
import json
import shutil
import statistics
import sys
from pathlib import Path

from harness import JITSIGHT, ROOT, Bench, measure, run

sys.path.append(str(ROOT / "tests" / "e2e"))
from browser import Browser  # noqa: E402

RUNS = 5

# Resolves to the page's clock once the frame that is due has been drawn.
DRAWN = """new Promise((done) =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"""


def answer_ms(browser: Browser, element: str, key: str) -> float:
    """From a key press to the end of the frame that shows its effect."""
    return float(
        browser.evaluate(
            f"""(async () => {{
        const before = location.hash, start = performance.now();
        document.querySelector('{element}').dispatchEvent(
            new KeyboardEvent('keydown', {{ key: '{key}', bubbles: true }}));
        if (location.hash === before) throw new Error('{key} did nothing');
        return await {DRAWN} - start;
    }})()"""
        )
    )


def one_visit(browser: Browser, page: Path) -> tuple[float, float, float]:
    """The first drawing, the slowest zoom on the way down, and a range, in milliseconds."""
    browser.open(page)
    drawn = float(browser.evaluate(DRAWN))
    zooms = []
    for _ in range(4):
        browser.press("ArrowDown", "ArrowDown")
        browser.evaluate("new Promise((done) => setTimeout(done, 400))")
        zooms.append(answer_ms(browser, "#flame", "Enter"))
    return drawn, max(zooms), answer_ms(browser, "#timeline", "ArrowRight")


def run_suite(bench: Bench) -> None:
    folder = bench.stacks()
    page = folder / "jitsight.html"
    samples = json.loads(run([JITSIGHT, "report", "--json", "--limit", "1"], folder))["samples"]
    what = f"the page for {samples:,} samples"
    cost = measure([JITSIGHT, "view", "--no-open"], folder, runs=1)
    megabytes, limit = page.stat().st_size / 1e6, 10 * min(samples / 1e6, 1)
    bench.result(
        f"{what}: size",
        f"written in {cost}",
        "",
        f"{megabytes:.1f} MB",
        "under 10 MB a million",
        megabytes < limit,
    )

    chromium = shutil.which("chromium")
    if not chromium:
        print("skipped: chromium is not installed", file=sys.stderr)
        return
    browser = Browser(chromium, run([ROOT / "scripts" / "npm-tools"], folder).strip())
    try:
        visits = [one_visit(browser, page) for _ in range(RUNS)]
    finally:
        browser.close()
    drawn, zoom, selection = (statistics.median(times) for times in zip(*visits))
    bench.result(f"{what}: first drawing", "", "", f"{drawn:.0f} ms", "within 2 s", drawn < 2000)
    bench.result(f"{what}: zoom", "", "", f"{zoom:.0f} ms", "within 100 ms", zoom < 100)
    bench.result(f"{what}: selecting a range", "", "", f"{selection:.0f} ms")
