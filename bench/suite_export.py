"""`export` on perf's files, against samply and perf inject."""
from harness import JITSIGHT, Bench, Command, conda_program, measure
from suite_report import against_samply, against_slow_samply


def run_suite(bench: Bench) -> None:
    samply = conda_program("samply")
    export: Command = [JITSIGHT, "export", "perf.data", "-o", "firefox.json"]
    against_samply(bench, "`export -f firefox` on churn", export, bench.churn(), samply, 3)
    against_slow_samply(bench, "`export -f firefox` on stacks", export, bench.stacks(), samply, 10)
    folder, inject = bench.inject_churn()
    ours = measure([JITSIGHT, "export", "perf.data", "-o", "exported.data"], folder)
    bench.faster("`export -f perf` on churn", ours, "perf inject --jit", inject, 100)
