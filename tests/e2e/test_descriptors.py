"""A runtime's two halves, its descriptor and its switch, agree, and a process may hold several."""
import re
import sys
from pathlib import Path

from runtime_support import Recorded
from support import ROOT, WORKLOADS, assert_three_to_one, need, run


def test_every_note_of_a_switch_is_explained():
    found = 0
    for switch in ROOT.glob("src/runtime/*/switch.c"):
        left, explained = (set(re.findall(r'"off-[a-z-]+"', path.read_text()))
                           for path in (switch, switch.with_name("descriptor.c")))
        assert left == explained, switch
        found += len(left)
    assert found >= 5


# The numbers are places in the table of JNI's functions.
JAVA_IN_PYTHON = """
import sys
from ctypes import CDLL, CFUNCTYPE, POINTER, byref, c_char_p, c_double, c_int, c_void_p, cast
vm, env = c_void_p(), c_void_p()
assert CDLL(sys.argv[1]).JNI_CreateJavaVM(byref(vm), byref(env), (c_int * 6)(0x10008)) == 0
def call(index, types, *given):
    function = cast(env, POINTER(POINTER(c_void_p)))[0][index]
    return CFUNCTYPE(c_void_p, c_void_p, *types)(function)(env, *given)
hot = call(6, [c_char_p], b"Hot")
driver = call(113, [c_void_p, c_char_p, c_char_p], hot, b"outer_driver", b"(D)I")
call(131, [c_void_p, c_void_p, c_void_p], hot, driver, byref(c_double(1)))
"""


def test_a_jvm_inside_python_has_its_methods_named(tmp_path):
    run(need("javac"), "-d", tmp_path, WORKLOADS / "Hot.java")
    library = Path(need("java")).resolve().parents[1] / "lib" / "server" / "libjvm.so"
    options = f"-Djava.class.path={tmp_path} -XX:CompileCommand=dontinline,Hot::hot_*"
    recorded = Recorded(tmp_path, sys.executable, "-c", JAVA_IN_PYTHON, library,
                        env={"JAVA_TOOL_OPTIONS": options})
    assert_three_to_one(recorded.report(), "total")
