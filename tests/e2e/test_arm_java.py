"""The AArch64 build reads a real JVM, on an emulated machine."""
import pytest
from arm_machine import Machine
from support import BUILD, need, report, run, stack_share
from test_hotspot import KEEP_APART, SOURCES, assert_hot_is_whole, impossible_calls, stacks_of

pytestmark = pytest.mark.cross


def test_interpreted_and_compiled_frames(tmp_path):
    if not (BUILD / "arm64" / "jitsight").exists():
        pytest.skip("needs the build that `make test-arm` makes")
    machine = Machine(tmp_path)
    run("aarch64-linux-gnu-strip", "-g", "-o", tmp_path / "jitsight", BUILD / "arm64" / "jitsight")
    machine.add_program("arm64", tmp_path / "jitsight", "bin/jitsight")
    machine.add_java()
    run(need("javac"), "-d", machine.root / "classes", *SOURCES)
    java = "/jdk/bin/java -cp /classes " + " ".join(f"'{flag}'" for flag in KEEP_APART)
    results = machine.run(f"jitsight record -o hot -- {java} -Xint Hot 1\n"
                          f"jitsight record -o graph --stack-size 8K -- {java} CallGraph 6\n")
    assert_hot_is_whole(results / "hot")
    assert report(results / "hot", "--by", "line")["rows"][0]["line"] == "Hot.java:5"
    stacks = [(stack, n) for stack, n in stacks_of(results / "graph")
              if any(name.startswith("run_") for name in stack)]
    assert sum(n for _, n in stacks) > 2000 and impossible_calls(stacks) == {}
    assert stack_share(stacks, lambda stack: "main" in stack) > 0.9
