"""What a stranger installs: it must work from anywhere, without the build tree."""

import os
import re
import shutil

import pytest

from support import BUILD, ROOT, WORKLOADS, count, need, need_root, report, run

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place and then moved to another."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_the_deb_profiles_node_and_java_without_the_build_tree(tmp_path):
    need_root()
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", tmp_path, timeout=300)
    (deb,) = tmp_path.glob("*.deb")
    assert "libdw1" in run("dpkg-deb", "--field", deb, "Depends").stdout
    run("dpkg-deb", "--extract", deb, tmp_path / "root")
    for name in ("hot.js", "Hot.java"):
        shutil.copy(WORKLOADS / name, tmp_path)
    run("javac", "Hot.java", cwd=tmp_path)
    script = """mount -t tmpfs none "$0" &&
        root/usr/bin/jitsight record -o node.data node hot.js 0.5 &&
        root/usr/bin/jitsight record -o java.data java Hot 0.7"""
    run("unshare", "--mount", "sh", "-c", script, ROOT, cwd=tmp_path)
    for recording in ("node.data", "java.data"):
        assert count(report(tmp_path / recording), "hot_alpha", "total") > 10


def test_cmake_finds_the_libraries(tmp_path, prefix):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.21)
project(user C)
find_package(jitsight 0.1 REQUIRED)
foreach(library jit jit_static)
  add_executable(${{library}} {ROOT}/tests/programs/toy_jit.c)
  target_compile_definitions(${{library}} PRIVATE _GNU_SOURCE)
  target_link_libraries(${{library}} jitsight::${{library}} jitsight::sampler)
endforeach()
"""
    )
    run("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", ".", cwd=tmp_path)
    run("ninja", cwd=tmp_path)
    for program in ("./jit", "./jit_static"):
        run(
            prefix / "bin/jitsight",
            "record",
            program,
            *"load 0 own spin 0 50".split(),
            cwd=tmp_path,
        )
        assert count(report(tmp_path / "jitsight.data"), "own") > 10


def test_man_pages_render_without_complaint(prefix):
    pages = list((prefix / "share/man/man1").iterdir())
    assert len(pages) > 10
    for page in pages:
        result = run(need("man"), "--warnings", "-l", page, env={**os.environ, "MANWIDTH": "200"})
        assert not result.stderr and page.stem in result.stdout
    assert "--min-percent P" in run("man", "-l", prefix / "share/man/man1/jitsight-report.1").stdout


def test_bash_completes(prefix):
    script = (
        'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _jitsight; echo ${COMPREPLY[@]}'
    )
    bash = ["bash", "-c", script, prefix / "share/bash-completion/completions/jitsight", "jitsight"]
    assert run(*bash, "rep").stdout == "report\n"
    assert run(*bash, "report", "--cal").stdout == "--callers\n"


def test_fish_completes(prefix):
    script = "source $argv[1]; complete -C 'jitsight rep'; complete -C 'jitsight report --cal'"
    path = prefix / "share/fish/vendor_completions.d/jitsight.fish"
    lines = run(need("fish"), "--no-config", "-c", script, path).stdout.splitlines()
    assert [line.split("\t")[0] for line in lines] == ["report", "--callers"]


def test_zsh_completes(tmp_path, prefix):
    script = r"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D"
        zpty -w shell "jitsight() { echo \"<\$*>\"; }"
        zpty -w shell $'jitsight rep\t--cal\t'
        zpty -r shell seen '*<rep*>*'; print -r -- $seen"""
    folder = prefix / "share/zsh/vendor-completions"
    assert (
        "<report --callers>"
        in run(need("zsh"), "-fc", script, "zsh", folder, cwd=tmp_path, timeout=60).stdout
    )


def test_the_page_of_commands_is_current():
    made = (BUILD / "described" / "commands.md").read_text()
    assert (ROOT / "docs" / "commands.md").read_text() == made, "run `make docs`"


def test_troubleshooting_quotes_real_messages():
    program = (BUILD / "jitsight").read_bytes()
    page = (ROOT / "docs" / "troubleshooting.md").read_text()
    messages = re.findall(r"^\| `([^`]+)` \|", page, re.M)
    assert len(messages) > 20 and [text for text in messages if text.encode() not in program] == []


def test_links_in_the_manual_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([\w./-]+\.(?:md|png))[#)]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
