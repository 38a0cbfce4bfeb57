"""Programs as machine code that the CPU's kernels call by address. It is cached under the hash of its LLVM text."""

import functools
import hashlib
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm

from neatgpu.compiler.program import Program
from neatgpu.compiler.vector import Tables, lanes_function
from neatgpu.storage.cache import caching_in, read_cached, write_cached

ROW_WIDTH = 8  # the rows that `row_function` takes are padded to a multiple of this
_lock = threading.Lock()

_ROW_ENTRY = """
define void @{name}({parameters}, i64 %count) {{
start:
  %one = insertelement <8 x i64> poison, i64 %count, i64 0
  %counts = shufflevector <8 x i64> %one, <8 x i64> poison, <8 x i32> zeroinitializer
  br label %vector
vector:
  %first = phi i64 [0, %start], [%next, %vector]
  %lanes = phi <8 x i64> [<i64 0, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7>, %start], [%later, %vector]
  %mask = icmp slt <8 x i64> %lanes, %counts
  {columns}
  %pair = call {{<8 x i1>, <8 x float>}} @lanes({arguments}, <8 x i1> %mask)
  %faults = extractvalue {{<8 x i1>, <8 x float>}} %pair, 0
  %results = extractvalue {{<8 x i1>, <8 x float>}} %pair, 1
  %checked = select <8 x i1> %faults, <8 x float> splat (float 0x7ff8000000000000), <8 x float> %results
  store <8 x float> %checked, ptr %c0, align 4
  %next = add i64 %first, 8
  %later = add <8 x i64> %lanes, splat (i64 8)
  %more = icmp slt i64 %next, %count
  br i1 %more, label %vector, label %end
end:
  ret void
}}"""

_TABLE_ENTRY = """
define void @{name}({parameters}, ptr %active, ptr %fault) {{
start:
  br label %vector
vector:
  %first = phi i64 [0, %start], [%next, %done]
  %flags = getelementptr i8, ptr %active, i64 %first
  %bytes = load <{width} x i8>, ptr %flags, align 1
  %mask = icmp ne <{width} x i8> %bytes, zeroinitializer
  %some = bitcast <{width} x i1> %mask to i{width}
  %none = icmp eq i{width} %some, 0
  br i1 %none, label %done, label %run
run:
  {columns}
  %record = call {{<{width} x i1>}} @lanes({arguments}, <{width} x i1> %mask)
  %faults = extractvalue {{<{width} x i1>}} %record, 0
  %which = bitcast <{width} x i1> %faults to i{width}
  %fine = icmp eq i{width} %which, 0
  br i1 %fine, label %done, label %report
report:
  store double 1.0, ptr %fault
  br label %done
done:
  %next = add i64 %first, {width}
  %more = icmp slt i64 %next, {stride}
  br i1 %more, label %vector, label %end
end:
  ret void
}}"""

_SITED_ENTRY = """
define void @{name}({bases}, i64 %stride, i64 %count) {{
start:
  {preparations}
  %one = insertelement <8 x i64> poison, i64 %count, i64 0
  %counts = shufflevector <8 x i64> %one, <8 x i64> poison, <8 x i32> zeroinitializer
  br label %vector
vector:
  %first = phi i64 [0, %start], [%next, %vector]
  %lanes = phi <8 x i64> [<i64 0, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7>, %start], [%later, %vector]
  %mask = icmp slt <8 x i64> %lanes, %counts
  {columns}
  %record = call {{<8 x i1>}} @lanes({arguments}, <8 x i1> %mask)
  %faults = extractvalue {{<8 x i1>}} %record, 0
  %own = getelementptr float, ptr %b0, i64 %first
  %results = load <8 x float>, ptr %own, align 4
  %checked = select <8 x i1> %faults, <8 x float> splat (float 0x7ff8000000000000), <8 x float> %results
  store <8 x float> %checked, ptr %own, align 4
  %next = add i64 %first, 8
  %later = add <8 x i64> %lanes, splat (i64 8)
  %more = icmp slt i64 %next, %count
  br i1 %more, label %vector, label %end
end:
  ret void
}}"""
_ROW_SITE = """%offset{i} = mul i64 %stride, {distance}
  %p{i} = getelementptr float, ptr %b{base}, i64 %offset{i}"""
_SHARED_SITE = """%c{i} = alloca <8 x float>
  %p{i} = getelementptr float, ptr %b{base}, i64 {distance}
  %number{i} = load float, ptr %p{i}
  %lone{i} = insertelement <8 x float> poison, float %number{i}, i64 0
  %all{i} = shufflevector <8 x float> %lone{i}, <8 x float> poison, <8 x i32> zeroinitializer
  store <8 x float> %all{i}, ptr %c{i}"""


class Site(NamedTuple):
    """Where a parameter of one float32 number lies: so many rows after a base, or numbers if all lanes share it."""

    base: int
    distance: int
    shared: bool


@functools.cache
def row_function(program: Program, cache: Path | None) -> int:
    """The address of `f(rows..., count)`, which overwrites the first float32 row with the program's results.

    A lane that meets an index outside its array gets NaN.
    """
    return _address(program, Tables(ROW_WIDTH, 1, "float"), _ROW_ENTRY, cache)


@functools.cache
def table_function(program: Program, lanes: int, cache: Path | None) -> int:
    """The address of `f(tables..., active, fault)`, for float64 tables with a column for each of `lanes`.

    It runs the lanes whose byte in `active` is set, and sets `fault[0]` for an index outside an array.
    """
    return _address(program, Tables(vector_bits() // program.bits, lanes, "double"), _TABLE_ENTRY, cache)


@functools.cache
def sited_function(program: Program, sites: tuple[Site, ...], bases: int, cache: Path | None) -> int:
    """The address of `f(bases..., stride, count)`, where rows of `count` lanes lie `stride` numbers apart.

    A lane that meets an index outside its array gets NaN in the row at the first base.
    """
    name = f"neatgpu_{hashlib.sha256(repr((program.digest, sites, bases)).encode()).hexdigest()[:32]}"
    entry = _SITED_ENTRY.format(
        name=name,
        bases=", ".join(f"ptr %b{i}" for i in range(bases)),
        preparations="\n".join(
            (_SHARED_SITE if site.shared else _ROW_SITE).format(i=i, **site._asdict()) for i, site in enumerate(sites)
        ),
        columns=_columns([i for i, site in enumerate(sites) if not site.shared], "float"),
        arguments=", ".join(f"ptr %c{i}" for i in range(len(sites))),
    )
    return _loaded(name, lanes_function(program, Tables(ROW_WIDTH, 1, "float")) + entry, cache)


@functools.cache
def vector_bits() -> int:
    return 512 if "+avx512dq" in _processor()[1] else 256


@functools.cache
def _processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(*_processor(), opt=2, reloc=relocation, codemodel="jitdefault", jit=True)


@functools.cache
def _engine() -> llvm.ExecutionEngine:
    """It holds all code for as long as the process lives, since kernels keep addresses."""
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


def _address(program: Program, tables: Tables, entry: str, cache: Path | None) -> int:
    slots = range(len(program.parameters))
    name = f"neatgpu_{program.digest[:32]}_{tables.stride}"
    text = lanes_function(program, tables) + entry.format(
        name=name,
        width=tables.width,
        stride=tables.stride,
        parameters=", ".join(f"ptr %p{i}" for i in slots),
        columns=_columns(slots, tables.number),
        arguments=", ".join(f"ptr %c{i}" for i in slots),
    )
    return _loaded(name, text, cache)


def _columns(slots: Iterable[int], number: str) -> str:
    return "\n".join(f"%c{i} = getelementptr {number}, ptr %p{i}, i64 %first" for i in slots)


def _loaded(name: str, text: str, cache: Path | None) -> int:
    with _lock:
        if not _engine().get_function_address(name):
            _engine().add_object_file(llvm.ObjectFileRef.from_data(_machine_code(text, cache)))
            _engine().finalize_object()
        return int(_engine().get_function_address(name))


def _compiled(text: str) -> bytes:
    machine, module = _machine(), llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def _machine_code(text: str, cache: Path | None) -> bytes:
    if cache is None:
        return _compiled(text)
    file = cache / f"{hashlib.sha256(repr((text, _processor(), llvmlite.__version__)).encode()).hexdigest()[:32]}.o"
    if (code := read_cached(file)) is None:
        code = _compiled(text)
        with caching_in(cache):
            cache.mkdir(parents=True, exist_ok=True)
            write_cached(file, code)
    return code
