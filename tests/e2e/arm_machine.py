"""An emulated AArch64 machine with Debian's kernel, and with neither a disk nor a network."""
import base64
import io
import re
import shutil
import tarfile
from pathlib import Path

from support import ROOT, need, run

TRIPLETS = {"arm64": "aarch64-linux-gnu", "armhf": "arm-linux-gnueabihf"}
LOADERS = {"arm64": "ld-linux-aarch64.so.1", "armhf": "ld-linux-armhf.so.3"}

# What the script leaves in its working folder comes back over the console.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp /var/tmp /results
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
cd /results
sh -ex /script && echo "<results>" && tar -cz . | base64 && echo "</results>"
poweroff -f
"""


def sysroot(*words):
    return Path(run(ROOT / "scripts" / "sysroot", *words, timeout=1200).stdout.strip())


class Machine:
    def __init__(self, folder):
        self.folder, self.root = folder, folder / "root"
        self.system = sysroot("arm64", "kernel")
        self.libraries = {name: sysroot(name) for name in TRIPLETS}
        self.add_file(next(self.system.glob("**/bin/busybox")), "bin/busybox")
        for architecture, loader in LOADERS.items():
            self.add_file(self.find_library(architecture, loader), f"lib/{loader}")

    def add_file(self, source, place):
        (self.root / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, self.root / place)

    def find_library(self, architecture, name):
        paths = (self.libraries[architecture] / folder / TRIPLETS[architecture] / name
                 for folder in ("lib", "usr/lib"))
        return next(path for path in paths if path.exists())

    def add_program(self, architecture, source, place):
        """With the libraries that it needs."""
        self.add_file(source, place)
        for name in re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "-d", source).stdout):
            library = f"lib/{TRIPLETS[architecture]}/{name}"
            if not (self.root / library).exists():
                self.add_program(architecture, self.find_library(architecture, name), library)

    def add_java(self):
        """As /jdk."""
        packages = sysroot("arm64", "java")
        shutil.copytree(next(packages.glob("usr/lib/jvm/java-??-*")), self.root / "jdk",
                        ignore=shutil.ignore_patterns("cacerts", "legal", "man", "*_nocoops.jsa"),
                        ignore_dangling_symlinks=True)
        for name in ("libstdc++.so.6", "libgcc_s.so.1"):
            self.add_file(next(packages.glob(f"**/{name}")), f"lib/{name}")
        for name in ("libm.so.6", "libz.so.1"):
            self.add_file(self.find_library("arm64", name), f"lib/{name}")

    def run(self, script):
        """Boots, runs the shell script, and returns a folder with the files that it made."""
        for name, text in (("init", INIT), ("script", script)):
            (self.root / name).write_text(text)
            (self.root / name).chmod(0o755)
        names = "\n".join(str(path.relative_to(self.root)) for path in self.root.rglob("*"))
        image = self.folder / "initramfs"
        run(need("cpio"), "-o", "-H", "newc", "-R", "0:0", "-O", image, input=names, cwd=self.root)
        # Its clock counts instructions, so a busy host does not change what is sampled.
        console = run(need("qemu-system-aarch64"), "-nodefaults", "-nic", "none", "-no-reboot",
                      "-display", "none", "-serial", "stdio", "-machine", "virt", "-m", 1024,
                      "-cpu", "max,pauth-impdef=on,sve=off", "-icount", "shift=2,sleep=off",
                      "-kernel", next(self.system.glob("boot/vmlinuz-*")), "-initrd", image,
                      "-append", "console=ttyAMA0 loglevel=1 panic=-1 cryptomgr.notests",
                      timeout=1800).stdout
        (self.folder / "console").write_text(console)
        packed = re.search(r"<results>(.*)</results>", console, re.DOTALL)
        assert packed, console[-4000:]
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed[1]))) as archive:
            archive.extractall(self.folder / "results")
        return self.folder / "results"
