"""`export` on perf's files, against samply and perf inject."""
from harness import JITSIGHT, Bench, conda_program, measure
from suite_report import against_samply


def run_suite(bench: Bench) -> None:
    samply = conda_program("samply")
    for name, folder, target in (("churn", bench.churn(), 3), ("stacks", bench.stacks(), 10)):
        ours = measure([JITSIGHT, "export", "perf.data", "-o", "firefox.json"], folder)
        against_samply(bench, f"`export -f firefox` on {name}", ours, folder, samply, target)
    folder, inject = bench.inject_churn()
    ours = measure([JITSIGHT, "export", "perf.data", "-o", "exported.data"], folder)
    bench.faster("`export -f perf` on churn", ours, "perf inject --jit", inject, 100)
