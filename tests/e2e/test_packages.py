"""What a stranger installs: it must work from anywhere, without the build tree."""

import os
import re
import shlex
import shutil

import pytest

from support import AS_NOBODY, BUILD, ROOT, WORKLOADS, count, need, need_root, report, run

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Staged under DESTDIR, and then moved to a path with a space."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", "/first", env={**os.environ, "DESTDIR": folder})
    return (folder / "first").rename(folder / "my tools")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, timeout=300)
    run("dpkg-deb", "--extract", *folder.glob("*.deb"), folder / "deb")
    (folder / "tar").mkdir()
    run("tar", "-xf", *folder.glob("*.tar.gz"), "-C", folder / "tar", "--strip-components=1")
    return folder


def profile_node_and_java(folder, prefix, place):
    """As an ordinary user, with the prefix at `place` and no build tree. Gives the JVM's agent."""
    need_root()
    for name in ("hot.js", "Hot.java"):
        shutil.copy(WORKLOADS / name, folder)
    folder.chmod(0o777)
    script = """mount -t tmpfs -o mode=755 none /mnt && mkdir /mnt/work "$2" &&
        mount --bind . /mnt/work && mount --bind "$1" "$2" && mount -t tmpfs none "$0" &&
        cd /mnt/work && program=$2/bin/jitsight && shift 2 &&
        "$@" "$program" record -o node.data node hot.js 0.4 &&
        "$@" "$program" record -o java.data java Hot 0.5 &&
        "$@" "$program" record -o agent.data --stacks fp java Hot 0.5"""
    run("javac", "Hot.java", cwd=folder)
    said = run("unshare", "--mount", "sh", "-c", script, ROOT, prefix, place, *AS_NOBODY,
               cwd=folder)
    for recording in ("node.data", "java.data", "agent.data"):
        assert count(report(folder / recording), "hot_alpha", "total") > 5
    return re.search(r"-agentpath:(.*?)=", said.stderr)[1]


def test_the_deb_profiles_node_and_java_with_its_own_agent(tmp_path, packages):
    agent = profile_node_and_java(tmp_path, packages / "deb/usr", "/mnt/usr")
    assert agent == "/mnt/usr/lib/jitsight/libjitsight-agent.so"


def test_a_prefix_with_a_space_profiles_node_and_java(tmp_path, prefix):
    assert " " not in profile_node_and_java(tmp_path, prefix, "/mnt/my tools")


def test_the_tarball_has_the_files_of_the_deb(packages):
    deb, tar = ({str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}
                for root in (packages / "deb/usr", packages / "tar"))
    assert deb - tar == {"share/zsh/vendor-completions/_jitsight"}
    assert tar - deb == {"share/zsh/site-functions/_jitsight"}
    assert {"share/man/man1/jitsight.1.gz", "lib/systemd/system/jitsight.service"} <= deb
    assert run(packages / "tar/bin/jitsight", "--version").stdout.startswith("jitsight ")


def test_the_manual_names_what_the_deb_depends_on(packages):
    field = run("dpkg-deb", "--field", *packages.glob("*.deb"), "Depends").stdout
    depends = {entry.split()[0] for entry in field.split(",")}
    listed = re.search(r"apt-get install (lib.*)", (ROOT / "docs/install.md").read_text())[1]
    assert depends == {"libc6", *listed.split()}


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


def test_the_manuals_sampler_builds_with_pkg_config(tmp_path, prefix):
    page = (ROOT / "docs/own-jit.md").read_text()
    (tmp_path / "app.c").write_text(re.search(r"```c\n(#include.*?)```", page, re.S)[1])
    flags = run("pkg-config", "--cflags", "--libs", "jitsight-sampler",
                env={**os.environ, "PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}).stdout
    run("cc", "app.c", *shlex.split(flags), f"-Wl,-rpath,{prefix}/lib", "-o", "app", cwd=tmp_path)
    run("./app", cwd=tmp_path)
    assert count(report(tmp_path / "app.data"), "main") > 5


def test_man_pages_render_without_complaint(prefix):
    pages = list((prefix / "share/man/man1").iterdir())
    assert len(pages) > 10
    for page in pages:
        result = run(need("man"), "--warnings", "-l", page, env={**os.environ, "MANWIDTH": "200"})
        assert not result.stderr and page.stem in result.stdout
    assert "--min-percent P" in run("man", "-l", prefix / "share/man/man1/jitsight-report.1").stdout
    table = run("man", "-l", prefix / "share/man/man1/jitsight-export.1").stdout
    assert re.search(r"^ +speedscope +\.speedscope\.json +speedscope$", table, re.M)


def test_bash_completes(prefix):
    script = (
        'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _jitsight; echo ${COMPREPLY[@]}'
    )
    bash = ["bash", "-c", script, prefix / "share/bash-completion/completions/jitsight", "jitsight"]
    assert run(*bash, "rep").stdout == "report\n"
    assert run(*bash, "report", "--cal").stdout == "--callers\n"
    assert run(*bash, "export", "-f", "sp").stdout == "speedscope\n"


def test_fish_completes(prefix):
    script = "source $argv[1]; complete -C 'jitsight rep'; complete -C 'jitsight report --cal'"
    script += "; complete -C 'jitsight export -f sp'"
    path = prefix / "share/fish/vendor_completions.d/jitsight.fish"
    lines = run(need("fish"), "--no-config", "-c", script, path).stdout.splitlines()
    assert [line.split("\t")[0] for line in lines] == ["report", "--callers", "speedscope"]


def test_zsh_completes(tmp_path, prefix):
    script = r"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell "fpath=('$1' \$fpath); autoload compinit; compinit -u -D"
        zpty -w shell "jitsight() { echo \"<\$*>\"; }"
        zpty -w shell $'jitsight rep\t--cal\t--by lib\t'
        zpty -r shell seen '*<rep*>*'; print -r -- $seen"""
    folder = prefix / "share/zsh/site-functions"
    assert (
        "<report --callers --by library>"
        in run(need("zsh"), "-fc", script, "zsh", folder, cwd=tmp_path, timeout=60).stdout
    )
