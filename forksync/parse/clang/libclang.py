"""The few libclang calls that forksync makes, bound directly: `clang.cindex` makes a walk several times slower."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_longlong, c_uint, c_ulong, c_ulonglong, c_void_p
from enum import IntEnum
from typing import Any

from forksync.parse.clang.native import native_folder

SKIP_BODIES, KEEP_GOING, PRECOMPILE = 0x40, 0x200, 0x2 | 0x10
RECORD_PREPROCESSING = 0x1
DEPRECATED, EXTERNAL_LINKAGE = 1, 4
_CONTINUE, _RECURSE = 1, 2
_INTEGER, _FLOAT = 1, 2
_UNEXPOSED_TYPE, _INTEGER_TYPES = 1, range(4, 21)
_FUNCTION_TYPE, _ARRAY_TYPES, _POINTER_TYPES, _LAST_BUILTIN_TYPE = 111, (112, 114, 116), (101, 103, 104, 117), 99


class CursorKind(IntEnum):
    """The values of `CXCursorKind` that forksync tells apart."""

    UNEXPOSED = 1
    STRUCT = 2
    UNION = 3
    CLASS = 4
    ENUM = 5
    FIELD = 6
    ENUMERATOR = 7
    FUNCTION = 8
    VARIABLE = 9
    PARAMETER = 10
    TYPEDEF = 20
    METHOD = 21
    NAMESPACE = 22
    LINKAGE = 23
    CONSTRUCTOR = 24
    DESTRUCTOR = 25
    CONVERSION = 26
    TYPE_PARAMETER = 27
    VALUE_PARAMETER = 28
    TEMPLATE_PARAMETER = 29
    FUNCTION_TEMPLATE = 30
    CLASS_TEMPLATE = 31
    PARTIAL_SPECIALISATION = 32
    NAMESPACE_ALIAS = 33
    USING_NAMESPACE = 34
    USING = 35
    ALIAS = 36
    TYPE_REFERENCE = 43
    BASE = 44
    TEMPLATE_REFERENCE = 45
    MEMBER_REFERENCE = 47
    OVERLOAD_SET = 49
    NONE = 70
    NAME_USE = 101
    MEMBER_USE = 102
    CALL = 103
    BLOCK = 202
    IF = 205
    UNKNOWN_ATTRIBUTE = 400
    DEVICE_ATTRIBUTE = 413
    GLOBAL_ATTRIBUTE = 414
    HOST_ATTRIBUTE = 415
    NODISCARD_ATTRIBUTE = 440
    ALIAS_TEMPLATE = 601
    STATIC_ASSERT = 602
    FRIEND = 603
    CONCEPT = 604


PLAIN_FUNCTIONS = frozenset(
    (CursorKind.FUNCTION, CursorKind.METHOD, CursorKind.CONSTRUCTOR, CursorKind.DESTRUCTOR, CursorKind.CONVERSION)
)


class Cursor(ctypes.Structure):
    _fields_ = (("kind", c_int), ("xdata", c_int), ("data", c_void_p * 3))


class Type(ctypes.Structure):
    _fields_ = (("kind", c_int), ("data", c_void_p * 2))


class Location(ctypes.Structure):
    _fields_ = (("data", c_void_p * 2), ("offset", c_uint))


class _SourceRange(ctypes.Structure):
    _fields_ = (("data", c_void_p * 2), ("begin", c_uint), ("end", c_uint))


class _Ranges(ctypes.Structure):
    _fields_ = (("count", c_uint), ("ranges", POINTER(_SourceRange)))


class _String(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("flags", c_uint))


class _Unsaved(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("contents", c_char_p), ("length", c_ulong))


_ChildVisitor = ctypes.CFUNCTYPE(c_int, Cursor, Cursor, ctypes.py_object)
_InclusionVisitor = ctypes.CFUNCTYPE(None, c_void_p, POINTER(Location), c_uint, c_void_p)
_library = ctypes.PyDLL(str(next(native_folder().glob("libclang*.*"))))


def _bind(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    function: Any = getattr(_library, f"clang_{name}")
    function.restype, function.argtypes = result, arguments
    bound: Callable[..., Any] = function
    return bound


_c_string, _dispose_string = _bind("getCString", c_char_p, _String), _bind("disposeString", None, _String)


def _bind_text(name: str, *arguments: Any) -> Callable[..., str]:
    function = _bind(name, _String, *arguments)

    def call(*values: Any) -> str:
        string = function(*values)
        data: bytes = _c_string(string) or b""
        _dispose_string(string)
        return data.decode(errors="replace")

    return call


spelling = _bind_text("getCursorSpelling", Cursor)
display_name = _bind_text("getCursorDisplayName", Cursor)
printed = _bind_text("getCursorPrettyPrinted", Cursor, c_void_p)
file_name = _bind_text("getFileName", c_void_p)
printed_type = _bind_text("getTypePrettyPrinted", Type, c_void_p)
message = _bind_text("getDiagnosticSpelling", c_void_p)
root = _bind("getTranslationUnitCursor", Cursor, c_void_p)
semantic_parent = _bind("getCursorSemanticParent", Cursor, Cursor)
template_of = _bind("getSpecializedCursorTemplate", Cursor, Cursor)
definition = _bind("getCursorDefinition", Cursor, Cursor)
availability = _bind("getCursorAvailability", c_int, Cursor)
location = _bind("getCursorLocation", Location, Cursor)
_extent = _bind("getCursorExtent", _SourceRange, Cursor)
_range_start, _range_end = _bind("getRangeStart", Location, _SourceRange), _bind("getRangeEnd", Location, _SourceRange)
access = _bind("getCXXAccessSpecifier", c_int, Cursor)
is_definition = _bind("isCursorDefinition", c_uint, Cursor)
is_invalid = _bind("isInvalidDeclaration", c_uint, Cursor)
is_inlined = _bind("Cursor_isFunctionInlined", c_uint, Cursor)
linkage = _bind("getCursorLinkage", c_int, Cursor)
is_virtual = _bind("CXXMethod_isVirtual", c_uint, Cursor)
is_static = _bind("CXXMethod_isStatic", c_uint, Cursor)
is_inline_namespace = _bind("Cursor_isInlineNamespace", c_uint, Cursor)
type_of = _bind("getCursorType", Type, Cursor)
aliased_type = _bind("getTypedefDeclUnderlyingType", Type, Cursor)
enum_type = _bind("getEnumDeclIntegerType", Type, Cursor)
enumerator_value = _bind("getEnumConstantDeclValue", c_longlong, Cursor)
size_of, align_of = _bind("Type_getSizeOf", c_longlong, Type), _bind("Type_getAlignOf", c_longlong, Type)
is_plain_data = _bind("isPODType", c_uint, Type)
diagnostic_location = _bind("getDiagnosticLocation", Location, c_void_p)
severity = _bind("getDiagnosticSeverity", c_int, c_void_p)
notes = _bind("getChildDiagnostics", c_void_p, c_void_p)
unit_diagnostics = _bind("getDiagnosticSetFromTU", c_void_p, c_void_p)
save = _bind("saveTranslationUnit", c_int, c_void_p, c_char_p, c_uint)
canonical = _bind("getCanonicalType", Type, Type)
referenced = _bind("getCursorReferenced", Cursor, Cursor)
declaration_of = _bind("getTypeDeclaration", Cursor, Type)
is_virtual_base = _bind("isVirtualBase", c_uint, Cursor)
is_variadic = _bind("isFunctionTypeVariadic", c_uint, Type)
result_type = _bind("getResultType", Type, Type)
initialiser = _bind("Cursor_getVarDeclInitializer", Cursor, Cursor)
_written_at = _bind("getFileLocation", None, Location, c_void_p, c_void_p, c_void_p, c_void_p)
_parameter_count, _parameter_type = _bind("getNumArgTypes", c_int, Type), _bind("getArgType", Type, Type, c_uint)
_overload_count = _bind("getNumOverloadedDecls", c_uint, Cursor)
_overload = _bind("getOverloadedDecl", Cursor, Cursor, c_uint)
_argument_count = _bind("Type_getNumTemplateArguments", c_int, Type)
_argument_type = _bind("Type_getTemplateArgumentAsType", Type, Type, c_uint)
_pointee, _element = _bind("getPointeeType", Type, Type), _bind("getArrayElementType", Type, Type)
_spelt_at = _bind("getSpellingLocation", None, Location, c_void_p, c_void_p, c_void_p, c_void_p)
_expansion = _bind("getExpansionLocation", None, Location, c_void_p, c_void_p, c_void_p, c_void_p)
_visit_children = _bind("visitChildren", c_uint, Cursor, _ChildVisitor, ctypes.py_object)
_evaluate = _bind("Cursor_Evaluate", c_void_p, Cursor)
_result_kind = _bind("EvalResult_getKind", c_int, c_void_p)
_is_unsigned = _bind("EvalResult_isUnsignedInt", c_uint, c_void_p)
_as_signed = _bind("EvalResult_getAsLongLong", c_longlong, c_void_p)
_as_unsigned = _bind("EvalResult_getAsUnsigned", c_ulonglong, c_void_p)
_as_double = _bind("EvalResult_getAsDouble", c_double, c_void_p)
_set_size = _bind("getNumDiagnosticsInSet", c_uint, c_void_p)
_set_item = _bind("getDiagnosticInSet", c_void_p, c_void_p, c_uint)


def parse(main: str, arguments: Sequence[str], files: Mapping[str, str], options: int) -> int | None:
    """The translation unit, or None if libclang gave up. `files` are laid over the disk."""
    contents = [(name.encode(), text.encode()) for name, text in files.items()]
    unsaved = (_Unsaved * len(contents))(*(_Unsaved(name, data, len(data)) for name, data in contents))
    words = (c_char_p * len(arguments))(*(argument.encode() for argument in arguments))
    # With the first argument set, a unit's children are what the parser handed on: nothing from a precompiled
    # header, and every function that it instantiated.
    index, unit = _bind("createIndex", c_void_p, c_int, c_int)(1, 0), c_void_p()
    call = _bind(
        "parseTranslationUnit2", c_int, c_void_p, c_char_p, c_void_p, c_int, c_void_p, c_uint, c_uint, c_void_p
    )
    failed = call(index, main.encode(), words, len(words), unsaved, len(unsaved), options, byref(unit))
    return None if failed else unit.value


def _collector(step: int) -> Callable[[Cursor], list[Cursor]]:
    def append(cursor: Cursor, parent: Cursor, cursors: list[Cursor]) -> int:
        cursors.append(cursor)
        return step

    visitor = _ChildVisitor(append)

    def collect(parent: Cursor) -> list[Cursor]:
        cursors: list[Cursor] = []
        _visit_children(parent, visitor, cursors)
        return cursors

    return collect


children, descendants = _collector(_CONTINUE), _collector(_RECURSE)


_file, _line, _offset = c_void_p(), c_uint(), c_uint()
_column = c_uint()
_PLACE = (byref(_file), byref(_line), byref(_column), byref(_offset))


def spelt_at(where: Location) -> tuple[int | None, int, int]:
    """The file, line and column of a token's own text, which for one that a macro brings is in its definition."""
    _spelt_at(where, *_PLACE)
    return _file.value, _line.value, _column.value


def ends(cursor: Cursor) -> tuple[tuple[int, int], tuple[int, int]]:
    """The line and column at which a cursor's text starts and ends, or else the use of the macro that brings it."""
    extent = _extent(cursor)
    _expansion(_range_start(extent), *_PLACE)
    start = _line.value, _column.value
    _expansion(_range_end(extent), *_PLACE)
    return start, (_line.value, _column.value)


def place(where: Location) -> tuple[int | None, int, int]:
    """Gives a location's file, line and byte offset. For text from a macro, they are those of the macro's use."""
    _expansion(where, *_PLACE)
    return _file.value, _line.value, _offset.value


def written_at(cursor: Cursor) -> tuple[int | None, int]:
    """Gives a cursor's file and byte offset. For a macro's argument, they are those of the argument itself."""
    _written_at(location(cursor), *_PLACE)
    return _file.value, _offset.value


def span(cursor: Cursor, file: int) -> tuple[int, int]:
    """The byte offsets of a cursor's text; zeros unless it starts and ends in this file."""
    extent = _extent(cursor)
    first_file, _, start = place(_range_start(extent))
    last_file, _, end = place(_range_end(extent))
    return (start, end) if first_file == last_file == file else (0, 0)


def parameter_types(function: Type) -> list[Type]:
    return [_parameter_type(function, index) for index in range(_parameter_count(function))]


def integer_size(type_: Type) -> int:
    """The size of a canonical type if it is an integer, and else 0."""
    return size_of(type_) if type_.kind in _INTEGER_TYPES else 0


def overloads(overload_set: Cursor) -> list[Cursor]:
    return [_overload(overload_set, index) for index in range(_overload_count(overload_set))]


def components(type_: Type) -> list[Type]:
    """The types that a canonical type is spelt with, as far as libclang shows them."""
    kind = type_.kind
    if _UNEXPOSED_TYPE < kind <= _LAST_BUILTIN_TYPE or not kind:
        return []
    if kind == _FUNCTION_TYPE:
        return [result_type(type_), *parameter_types(type_)]
    if kind in _POINTER_TYPES or kind in _ARRAY_TYPES:
        return [_pointee(type_) if kind in _POINTER_TYPES else _element(type_)]
    return [_argument_type(type_, index) for index in range(_argument_count(type_))]


def constant(cursor: Cursor) -> str:
    """A variable's value, if it is a number that the compiler knows."""
    result = _evaluate(cursor)
    kind = _result_kind(result) if result else 0
    if kind == _INTEGER:
        return str(_as_unsigned(result) if _is_unsigned(result) else _as_signed(result))
    return repr(_as_double(result)) if kind == _FLOAT else ""


def terse_policy(cursor: Cursor) -> int:
    policy: int = _bind("getCursorPrintingPolicy", c_void_p, Cursor)(cursor)
    set_property = _bind("PrintingPolicy_setProperty", None, c_void_p, c_int, c_uint)
    anonymous_tag_locations, terse_output = 8, 17
    set_property(policy, anonymous_tag_locations, 0)
    set_property(policy, terse_output, 1)
    return policy


def each_diagnostic(diagnostics: int | None) -> list[int]:
    return [_set_item(diagnostics, index) for index in range(_set_size(diagnostics) if diagnostics else 0)]


def lines(cursor: Cursor) -> tuple[int | None, int, int]:
    """The file in which a cursor's text starts, and its first and last line."""
    return _lines_of(_extent(cursor))


def _lines_of(extent: _SourceRange) -> tuple[int | None, int, int]:
    file, first, _ = place(_range_start(extent))
    return file, first, place(_range_end(extent))[1]


def skipped_lines(unit: int) -> list[tuple[int | None, int, int]]:
    """The inactive branches, from directive to directive. The unit must be parsed with RECORD_PREPROCESSING."""
    listed = _bind("getAllSkippedRanges", POINTER(_Ranges), c_void_p)(unit).contents
    return [_lines_of(listed.ranges[index]) for index in range(listed.count)]


def inclusion_stacks(unit: int) -> dict[int, list[tuple[int | None, int, int]]]:
    """For each file, the `#include` lines that first led to it, innermost first."""
    stacks: dict[int, list[tuple[int | None, int, int]]] = {}

    def visit(file: int, stack: Any, depth: int, data: Any) -> None:
        stacks.setdefault(file, [place(stack[level]) for level in range(depth)])

    _bind("getInclusions", None, c_void_p, _InclusionVisitor, c_void_p)(unit, _InclusionVisitor(visit), None)
    return stacks
