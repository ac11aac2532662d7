"""Profiles that are extreme in one way each, of any size. Each maker returns the file's path."""
from string import ascii_uppercase, digits

from synthetic import CODE, PID, Jitdump, PerfData, with_dump


def of_names(folder, names):
    """One sample in each of the JIT functions."""
    dump = Jitdump()
    dump.data = bytearray(dump.data)
    for i, name in enumerate(names):
        dump.load(1, name, CODE + 16 * i, size=16)
    recording = with_dump(folder, dump)
    for i in range(len(names)):
        recording.sample(2 + i, CODE + 16 * i)
    return recording.write(folder / "perf.data")


def files_of_one_name(folder, n):
    return of_names(folder, [f"JS:*run {folder}/p{i}/index.js:3:5" for i in range(n)])


def minified_line(folder, n):
    return of_names(folder, [f"JS:* /app/a.js:1:{2 + i}" for i in range(n)])


def compilations(folder, n):
    return of_names(folder, ["JS:*f /app/a.js:3:5"] * n)


def long_name(folder, n):
    return of_names(folder, ["JS:*" + "a::" * 5 * n + f"{i} " + "/b" * 5 * n + ".js:3:5"
                             for i in range(3)])


def processes(folder, n):
    recording = PerfData()
    for pid in range(PID, PID + n):
        recording.exec(1, "toy", pid=pid).mapping(1, "//anon", pid=pid).sample(2, CODE, pid=pid)
    return recording.write(folder / "perf.data")


def markers(folder, n):
    path = folder / f"marker-{PID}.txt"
    path.write_text("".join(f"{(2 + i) * 10 ** 6} {(4 + i) * 10 ** 6} m{i}\n" for i in range(n)))
    recording = with_dump(folder, Jitdump().load(1, "code")).announce(1, path)
    for i in range(n):
        recording.sample(2 + i, CODE)
    return recording.write(folder / "perf.data")


def of_text(folder, text):
    (folder / "text").write_text(text)
    return folder / "text"


HEADER = "app 7/7 1.000000: 1 cpu-clock:"


def threads(folder, n):
    return of_text(folder, "".join(f"t{i} 7/{i + 7} 1.000000: 1 cpu-clock:\n\t1000 f (/a)\n\n"
                                   for i in range(n)))


def deep_stack(folder, n):
    return of_text(folder, ";".join(f"f{i}" for i in range(n)) + " 1\n")


def deep_inlining(folder, n):
    frames = "".join(f"\t1000 f{i} (inlined)\n" for i in range(n))
    return of_text(folder, f"{HEADER}\n{frames}\t1000 outer (/a)\n")


def long_lines(folder, n):
    """Each line is slow to read if the rest of it is looked at for every word."""
    n *= 10
    lines = [f"{HEADER} 1000 f (/a)"] * 5 + [
        "a: " * n + " " * n,
        f"{HEADER} 1000 f (/a) " + "0x1(/0x2(/P " * n,
        HEADER + "             1000 f (/a)" * n + " " * n,
    ]
    return of_text(folder, "\n".join(lines) + "\n")


def endless_symbols(folder, n):
    """Each is a parameter pack of a type that doubles 36 times."""
    references = "".join(f"S{digit}_E" for digit in digits + ascii_uppercase)
    tail = f"1ADp{'S_I' * 36}S_IiE{references}"
    return of_text(folder, "".join(f"{HEADER} 1000 _Z5f{i:04}{tail} (/a)\n" for i in range(n)))


def execs(folder, size):
    """One pid that calls exec again and again, each time with code and a sample."""
    dump = Jitdump()
    dump.data = bytearray(dump.data)
    for number in range(size):
        dump.load(2 + 3 * number, "f", size=1)
    recording = with_dump(folder, dump)
    for number in range(size):
        recording.exec(1 + 3 * number, "again").sample(3 + 3 * number, CODE)
    return recording.write(folder / "perf.data")
