"""Reads the kernels in a binary that `ocloc` wrote. It is an ELF file, with a description in YAML."""

import io
from collections.abc import Iterator
from typing import Any

import msgspec
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection
from msgspec import Struct

from forksync import cache
from forksync.policy.machine_code import KernelCode

# The functions that kernels call without inlining them lie in a kernel of this name.
_FUNCTIONS = "Intel_Symbol_Table_Void_Program"
_COMPACT_BIT = 1 << 29
_DATA_ARGUMENTS = ("const_base", "global_base")


class UnreadableBinary(Exception):
    pass


class XeKernel(Struct, frozen=True):
    symbol: str
    code: KernelCode
    digest: str
    """Identifies its instructions, what they refer to, and how it is launched, but not its name."""


class _Description(Struct, frozen=True):
    kernels: list[dict[str, Any]] = []


def read_kernels(data: bytes) -> list[XeKernel]:
    try:
        binary = _Binary(ELFFile(io.BytesIO(data)))
        if not any(name.startswith(".text") for name in binary.contents):  # a program for the host alone
            return []
        described = msgspec.yaml.decode(binary.contents[".ze_info"], type=_Description).kernels
        return [binary.kernel(entry) for entry in described if entry["name"] != _FUNCTIONS]
    except (ELFError, msgspec.DecodeError, KeyError) as error:
        raise UnreadableBinary(f"{type(error).__name__}: {error}") from error


class _Binary:
    def __init__(self, elf: ELFFile) -> None:
        self._sections = {section.name: section for section in elf.iter_sections()}
        self.contents = {name: section.data() for name, section in self._sections.items()}
        shared = (name for name in self.contents if name.startswith((".data", ".bss", f".text.{_FUNCTIONS}")))
        self._shared = cache.digest({name: self.contents[name] for name in shared})

    def kernel(self, entry: dict[str, Any]) -> XeKernel:
        name, launch = entry["name"], entry["execution_env"]
        text, references = self.contents[f".text.{name}"], list(self._references(name))
        # A kernel that can reach the module's data or functions is the same only if all of those are.
        reaches_shared = any(is_defined for *_, is_defined in references) or any(
            argument["arg_type"] in _DATA_ARGUMENTS for argument in entry.get("payload_arguments", ())
        )
        code = KernelCode(
            spill_bytes=launch.get("spill_size", 0),
            registers=launch["grf_count"],
            instructions=_count_instructions(text),
            local_bytes=launch.get("slm_size", 0),
            private_bytes=launch.get("private_size", 0),
        )
        shared = self._shared if reaches_shared else None
        return XeKernel(name, code, cache.digest(text, entry | {"name": ""}, references, shared))

    def _references(self, kernel: str) -> Iterator[tuple[int, int, int | str, bool]]:
        """Yield each relocation's place, kind and target, and whether the target lies in this module."""
        symbols = self._sections[".symtab"]
        for prefix in (".rel", ".rela"):
            section = self._sections.get(f"{prefix}.text.{kernel}")
            if isinstance(section, RelocationSection) and isinstance(symbols, SymbolTableSection):
                for relocation in section.iter_relocations():
                    symbol = symbols.get_symbol(relocation["r_info_sym"])
                    is_defined = symbol["st_shndx"] != "SHN_UNDEF"
                    target = symbol["st_value"] + relocation.entry.get("r_addend", 0) if is_defined else symbol.name
                    yield relocation["r_offset"], relocation["r_info_type"], target, is_defined


def _count_instructions(text: bytes) -> int:
    """An instruction has 16 bytes, or 8 if it is compacted. Zeros pad the section."""
    count = at = 0
    while at < len(text):
        first_word = int.from_bytes(text[at : at + 4], "little")
        count += first_word != 0
        at += 8 if first_word & _COMPACT_BIT or not first_word else 16
    return count
