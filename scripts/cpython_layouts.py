#!/usr/bin/python3
"""Writes src/runtime/cpython/releases.c from the headers of conda-forge's builds of CPython.

For a new release, raise NEWEST, run this, and then tests/e2e/test_cpython.py.
"""
import pathlib
import subprocess
import tempfile

ROOT = pathlib.Path(__file__).resolve().parent.parent
OLDEST, FIRST_FREE_THREADED, NEWEST = 9, 13, 15
BUILDS = [(minor, flag) for oldest, flag in ((OLDEST, "-U"), (FIRST_FREE_THREADED, "-D"))
          for minor in range(oldest, NEWEST + 1)]

# Each field has a C expression from some minor version on; None where it ends. The expression
# "TYPE.MEMBER" is an offset.
FIELDS: dict[str, dict[int, str | None]] = {
    "runtime_interpreters": {9: "_PyRuntimeState.interpreters.head"},
    "runtime_gil": {9: "_PyRuntimeState.ceval.gil", 12: None},
    "interpreter_next": {9: "PyInterpreterState.next"},
    "interpreter_threads": {9: "PyInterpreterState.tstate_head",
                            11: "PyInterpreterState.threads.head"},
    "interpreter_gil": {12: "PyInterpreterState.ceval.gil"},
    "gil_bytes": {9: "sizeof(struct _gil_runtime_state)"},
    "thread_next": {9: "PyThreadState.next"},
    "thread_interpreter": {9: "PyThreadState.interp"},
    "thread_pthread": {9: "PyThreadState.thread_id", 12: None},
    "thread_tid": {11: "PyThreadState.native_thread_id"},
    "thread_frame": {9: "PyThreadState.frame", 11: "PyThreadState.cframe",
                     13: "PyThreadState.current_frame"},
    "cframe_frame": {11: "_PyCFrame.current_frame", 13: None},
    "cframe_previous": {11: "_PyCFrame.previous", 12: None},
    "frame_previous": {9: "PyFrameObject.f_back", 11: "_PyInterpreterFrame.previous"},
    "frame_code": {9: "PyFrameObject.f_code", 11: "_PyInterpreterFrame.f_code",
                   13: "_PyInterpreterFrame.f_executable"},
    "frame_instruction": {9: "PyFrameObject.f_lasti", 11: "_PyInterpreterFrame.prev_instr",
                          13: "_PyInterpreterFrame.instr_ptr"},
    "frame_locals": {9: "PyFrameObject.f_localsplus", 11: "_PyInterpreterFrame.localsplus"},
    "frame_is_entry": {11: "_PyInterpreterFrame.is_entry", 12: None},
    "frame_owner": {12: "_PyInterpreterFrame.owner"},
    "frame_copy_index": {14: "FREE_THREADED_OFFSET(_PyInterpreterFrame, tlbc_index)"},
    "code_name": {9: "PyCodeObject.co_name", 11: "PyCodeObject.co_qualname"},
    "code_file": {9: "PyCodeObject.co_filename"},
    "code_first_line": {9: "PyCodeObject.co_firstlineno"},
    "code_lines": {9: "PyCodeObject.co_lnotab", 10: "PyCodeObject.co_linetable"},
    "code_serial": {12: "PyCodeObject.co_version"},
    "code_bytecode": {9: "PyCodeObject.co_code", 11: "PyCodeObject.co_code_adaptive"},
    "code_copies": {14: "FREE_THREADED_OFFSET(PyCodeObject, co_tlbc)"},
    "object_type": {9: "PyObject.ob_type"},
    "object_size": {9: "PyVarObject.ob_size"},
    "type_name": {9: "PyTypeObject.tp_name"},
    "type_flags": {9: "PyTypeObject.tp_flags"},
    "type_basic_size": {13: "PyTypeObject.tp_basicsize"},
    "type_dict_offset": {9: "PyTypeObject.tp_dictoffset", 11: None},
    "type_shared_keys": {11: "PyHeapTypeObject.ht_cached_keys"},
    "bytes_data": {9: "PyBytesObject.ob_sval"},
    "text_length": {9: "PyASCIIObject.length"},
    "text_state": {9: "PyASCIIObject.state"},
    "text_ascii_data": {9: "sizeof(PyASCIIObject)"},
    "text_compact_data": {9: "sizeof(PyCompactUnicodeObject)"},
    "text_kind_shift": {9: "kind_shift()"},
    "dict_keys": {9: "PyDictObject.ma_keys"},
    "dict_values": {9: "PyDictObject.ma_values"},
    # No installed header has the keys before 3.11: five words, of which the second is the size
    # and the last the count (Objects/dict-common.h).
    "keys_size": {9: "8", 11: "PyDictKeysObject.dk_log2_index_bytes"},
    "keys_kind": {11: "PyDictKeysObject.dk_kind"},
    "keys_count": {9: "32", 11: "PyDictKeysObject.dk_nentries"},
    "keys_indices": {9: "40", 11: "PyDictKeysObject.dk_indices"},
    "values_items": {11: "PyDictValues.values"},
    "values_are_valid": {13: "PyDictValues.valid"},
    "managed_dict": {11: "-MANAGED_DICT_OFFSET", 12: "BEFORE(_PyObject_DictOrValuesPointer)",
                     13: "-MANAGED_DICT_OFFSET"},
    "managed_values": {11: "BEFORE(_PyObject_ValuesPointer)", 12: None},
}

# The members of _Py_DebugOffsets, likewise.
PUBLISHED: dict[str, dict[int, str | None]] = {
    "runtime_interpreters": {13: "runtime_state.interpreters_head"},
    "interpreter_next": {13: "interpreter_state.next"},
    "interpreter_threads": {13: "interpreter_state.threads_head"},
    "interpreter_gil": {13: "interpreter_state.ceval_gil"},
    "thread_next": {13: "thread_state.next"},
    "thread_interpreter": {13: "thread_state.interp"},
    "thread_tid": {13: "thread_state.native_thread_id"},
    "thread_frame": {13: "thread_state.current_frame"},
    "frame_previous": {13: "interpreter_frame.previous"},
    "frame_code": {13: "interpreter_frame.executable"},
    "frame_instruction": {13: "interpreter_frame.instr_ptr"},
    "frame_locals": {13: "interpreter_frame.localsplus"},
    "frame_owner": {13: "interpreter_frame.owner"},
    "frame_copy_index": {14: "interpreter_frame.tlbc_index"},
    "code_name": {13: "code_object.qualname"},
    "code_file": {13: "code_object.filename"},
    "code_first_line": {13: "code_object.firstlineno"},
    "code_lines": {13: "code_object.linetable"},
    "code_bytecode": {13: "code_object.co_code_adaptive"},
    "code_copies": {14: "code_object.co_tlbc"},
    "object_type": {13: "pyobject.ob_type"},
    "object_size": {13: "bytes_object.ob_size"},
    "type_name": {13: "type_object.tp_name"},
    "type_flags": {13: "type_object.tp_flags"},
    "bytes_data": {13: "bytes_object.ob_sval"},
    "text_length": {13: "unicode_object.length"},
    "text_state": {13: "unicode_object.state"},
    "text_ascii_data": {13: "unicode_object.asciiobject_size"},
}

PROLOGUE = r"""
#define Py_BUILD_CORE 1
#define NDEBUG 1
#include <stddef.h>
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_runtime.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_object.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif
#ifdef Py_GIL_DISABLED
#define FREE_THREADED_OFFSET offsetof
#define IS_FREE_THREADED 1
#else
#define FREE_THREADED_OFFSET(type, member) 0
#define IS_FREE_THREADED 0
#endif
static PyObject objects[8];
#define BEFORE(find) ((char *)&objects[4] - (char *)find(&objects[4]))
static int kind_shift(void)
{
    PyASCIIObject text = {.state.kind = 1};
    unsigned state;
    memcpy(&state, &text.state, sizeof state);
    return __builtin_ctz(state);
}
#define FIELD(name, value) if (value) printf("." #name " = %d,\n", (int)(value));
#define PUBLISHED(name, member) \
    printf("{FIELD(" #name "), %zu},\n", offsetof(_Py_DebugOffsets, member));
"""


def for_version(table: dict[str, dict[int, str | None]], minor: int) -> dict[str, str]:
    latest = {name: since[max(first for first in since if first <= minor)]
              for name, since in table.items() if min(since) <= minor}
    return {name: expression for name, expression in latest.items() if expression}


def as_c(expression: str) -> str:
    return "offsetof({}, {})".format(*expression.split(".", 1)) if "." in expression else expression


def program(minor: int) -> str:
    lines = [f'puts("{{.layout = {{.version = CPYTHON({minor}),");',
             'if (IS_FREE_THREADED) puts(".is_free_threaded = true,");',
             *(f"FIELD({name}, {as_c(value)})"
               for name, value in for_version(FIELDS, minor).items()),
             'puts("},");']
    if published := for_version(PUBLISHED, minor):
        lines += ['puts(".published = {");',
                  *(f"PUBLISHED({name}, {member})" for name, member in published.items()),
                  'puts("},");']
    return PROLOGUE + "int main(void) {\n" + "\n".join(lines) + '\nputs("},");\n}\n'


def output(*command: str | pathlib.Path, given: str | None = None) -> str:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def release(minor: int, flag: str) -> str:
    prefix = pathlib.Path(output(ROOT / "scripts/conda-tool", f"python=3.{minor}").strip())
    headers = next(prefix.glob("include/python3*/Python.h")).parent
    with tempfile.TemporaryDirectory() as folder:
        output("cc", "-O1", "-w", f"-I{headers}", f"-I{headers}/internal/mimalloc",
               f"{flag}Py_GIL_DISABLED", "-xc", "-", "-o", f"{folder}/layout", given=program(minor))
        return output(f"{folder}/layout")


def filled(row: str) -> str:
    """Many fields to a line, which clang-format would not leave so."""
    lines = ["   "]
    for piece in row.replace(",\n}", "}").splitlines():
        if len(lines[-1]) + 1 + len(piece) > 100 or piece.startswith(".published"):
            lines.append("    ")
        lines[-1] += ("" if lines[-1].endswith("{") else " ") + piece
    return "\n".join(lines) + "\n"


(ROOT / "src/runtime/cpython/releases.c").write_text(f"""\
// Written by scripts/cpython_layouts.py. Do not edit.
#include "runtime/cpython/layout.h"

#define FIELD(name) offsetof(struct cpython_layout, name)

// clang-format off
const struct cpython_release cpython_releases[] = {{
{"".join(filled(release(*build)) for build in BUILDS)}}};
// clang-format on

const size_t cpython_release_count = COUNT_OF(cpython_releases);
""")
