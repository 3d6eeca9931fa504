"""Tells an addition that no existing code can meet from every other edit."""

import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from forksync.cxx.brackets import inside, outermost, split
from forksync.cxx.declarators import Declares, after_template_heads
from forksync.cxx.directives import Header
from forksync.cxx.includes import breadth_first
from forksync.cxx.outline import Node
from forksync.cxx.projection.conditions import FALSE
from forksync.cxx.projection.statements import Place, Statement
from forksync.cxx.stringified import ALL, stringified_spans
from forksync.cxx.templates import classes_in
from forksync.cxx.tokens import Tokens, is_name, tokenize, words
from forksync.cxx.uses import NameIndex
from forksync.cxx.view import macro_name
from forksync.lazy import cached_property

_ACTING_WORDS = frozenset(("_Pragma", "__pragma", "__COUNTER__", '"C"'))
_ACTING_ATTRIBUTE = re.compile(r"_*(constructor|destructor|init_priority|alias|weakref|ifunc|section|allocate|used)_*")
_DECLARING = frozenset((";", "{", "=", "friend", "static_assert"))
_INLINE = frozenset(("inline", "constexpr", "consteval", "__forceinline__", "__forceinline", "__inline__", "__inline"))
_RUNS_NOTHING = frozenset(("constexpr", "typedef", "concept", "namespace", "using"))
_NOT_EXPORTED = _RUNS_NOTHING | {"const", "static", "extern", "struct", "class", "union", "enum"}
# The language or its library gives these a meaning in code that has never heard of the addition.
_SPOKEN_FOR = re.compile(
    r"std|swap|iter_(swap|move)|c?r?(begin|end)|get|s?size|c?data|empty|make_error_(code|condition)"
    r"|concept|requires|co_(await|return|yield)|char8_t|const(eval|init)|module|import"
)
_BESIDE_A_PASTE = re.compile(r"(\w+)[\s\\]*(?=##)|##[\s\\]*(\w+)")
_OPERATOR_WORDS = frozenset(("new", "delete", "sizeof", "throw", "not", "compl", "and", "or", "xor", "typename"))
_ASM = frozenset(("asm", "__asm", "__asm__"))
_LOOP_HINTS = ("#pragma unroll", "#pragma nounroll", "#pragma nv_unroll")
_LOOP_PRAGMA = re.compile(r"""_+[Pp]ragma\(\s*"?(GCC |clang loop |nv_|no)?unroll""")
_PLAIN_TYPES = frozenset(
    ("static", "inline", "const", "bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double")
)


class Additions:
    """Decides whether added code is out of the reach of existing programs. `base` are base's headers, `own` is the
    rest of what upstream's users compiled before the change, and `edited` are the changed headers that they reach.
    """

    def __init__(self, base: Collection[Header], own: Iterable[str], edited: Iterable[Header]) -> None:
        directives = (item for header in (*base, *edited) for item in header.directives if item.name == "define")
        self._definitions = [(macro_name(item), item.rest) for item in directives]
        self._base = [header.code for header in base]
        self._in_use = NameIndex(dict(enumerate((*self._base, *own))))
        self._is_taken = functools.cache(self._may_be_meant)
        self._is_bases_namespace = functools.cache(
            lambda name: any(name in classes_in(text).namespaces for text in self._base if name in text)
        )

    def _may_be_meant(self, name: str) -> bool:
        halves = ((name[:cut], name[cut:]) for cut in range(1, len(name)))
        is_pasted = any(first in self._pieces and second in self._pieces for first, second in halves)
        return is_pasted or bool(_SPOKEN_FOR.fullmatch(name)) or name in self._in_use

    @cached_property
    def _pieces(self) -> set[str]:
        """What base's macros may paste into a name: the words beside a `##`, and the arguments of such macros."""
        definitions = self._definitions
        pasting = {name for name, text in definitions if name and "##" in text}
        pasting |= {name for name, text in definitions if name and not pasting.isdisjoint(words(text))}
        found = {word for _, text in definitions for pair in _BESIDE_A_PASTE.findall(text) for word in pair}
        every_argument = dict.fromkeys(pasting, frozenset({ALL}))
        for code in self._base:
            for span in stringified_spans(code, every_argument):
                found.update(re.findall(r"\w+", code[span.start : span.stop]))
        return found

    def _macros_that(self, test: Callable[[Tokens], bool]) -> set[str]:
        """Return the macros whose body passes `test`, and those that use them."""
        found = [name for name, tokens in self._bodies if test(tokens)]
        return set(breadth_first(found, lambda used: (name for name, tokens in self._bodies if used in tokens)))

    @cached_property
    def _bodies(self) -> list[tuple[str, Tokens]]:
        return [(name, tokenize(_LOOP_PRAGMA.sub("", text))[1:]) for name, text in self._definitions]

    @cached_property
    def _acting_macros(self) -> set[str]:
        """The macros that may have an effect wherever they stand, such as a `_Pragma` or a closing brace."""
        return self._macros_that(lambda body: _acts_by_itself(body) or body.count("{") != body.count("}"))

    @cached_property
    def _declaring_macros(self) -> set[str]:
        """The macros that may hide a declaration or an initialiser, which the text of their use does not show."""
        return self._macros_that(lambda body: not _DECLARING.isdisjoint(body))

    @cached_property
    def _inline_words(self) -> set[str]:
        return self._macros_that(lambda body: not _INLINE.isdisjoint(body)) | _INLINE

    def is_out_of_reach(self, place: Place) -> bool:
        """Whether the place only adds a declaration in the library's namespace, with names that no old code uses."""
        first = place.new[0] if place.new and not place.old else None
        if first is None or first.node is None or first.is_directive or first.offset != first.node.start:
            return False
        scopes = [node for node in first.node.ancestry() if node is not first.node or first.is_namespace_brace]
        if any(scope.kind is not Declares.NAMESPACE or "extern" in scope.head for scope in scopes):
            return False
        if not _is_inert(place.new) or self._has_hidden_effects(first.node, place.new):
            return False
        parts = [part for scope in reversed(scopes) if scope.name for part in scope.name.split("::")]
        if not parts or parts[0] == "std" or not self._is_bases_namespace(parts[0]):
            return False
        names = [] if first.is_namespace_brace else _declared_names(first.node, place.new)
        if names is None or not all(self._may_open(scope) for scope in scopes):
            return False
        is_apart = any(self._is_new_namespace(scope) and "inline" not in scope.head for scope in scopes)
        return is_apart or not any(map(self._is_taken, names))

    def _has_hidden_effects(self, node: Node, statements: Sequence[Statement]) -> bool:
        """Whether the declaration does something in programs that never name it."""
        if any(token in self._acting_macros for statement in statements for token in statement.tokens):
            return True
        if not self._declaring_macros.isdisjoint(node.head):
            return True
        if any(map(self._is_taken, _forward_declared(statements))):
            return True
        if "template" in node.head and node.head[:3] != ("template", "<", ">"):
            return False  # nothing inside it exists until it is instantiated
        if _asserts(statements):
            return True
        # Every file that includes a definition without `inline` emits it, and the program must still link.
        is_inline = not self._inline_words.isdisjoint(node.head)
        if node.kind is Declares.FUNCTION:
            return node.body is not None and not is_inline
        if node.kind is Declares.OTHER and not is_inline and _NOT_EXPORTED.isdisjoint(node.head):
            return True
        return any(self._acts_as_a_member(statement, node) for statement in statements)

    def _acts_as_a_member(self, statement: Statement, owner: Node) -> bool:
        member = statement.node
        if member and member.kind is Declares.FUNCTION:
            return not self._declaring_macros.isdisjoint(member.head)
        if not self._declaring_macros.isdisjoint(statement.tokens):
            return True
        if member is None or member is owner or member.kind is not Declares.OTHER:
            return False
        is_inline = not self._inline_words.isdisjoint(member.head)
        return is_inline and _may_run_at_start(statement.tokens, member.name)

    def _is_new_namespace(self, scope: Node) -> bool:
        return bool(scope.name) and not self._is_taken(scope.name.rpartition("::")[2])

    def _may_open(self, scope: Node) -> bool:
        """Whether opening this namespace is harmless. A new one with a name in use hides what old code means by it."""
        parts = scope.name.split("::") if scope.name else []
        return all(not self._is_taken(part) or (part != "std" and self._is_bases_namespace(part)) for part in parts)


def _is_inert(statements: Sequence[Statement]) -> bool:
    """Whether the statements have no effect on programs that never name them."""
    lines = [line for statement in statements for line in statement.lines]
    return not (
        any(line.is_directive and not line.text.startswith(_LOOP_HINTS) for line in lines)
        or any(line.when & ~lines[0].when is not FALSE for line in lines)
        or any(_acts_by_itself(statement.tokens) for statement in statements)
    )


def _acts_by_itself(tokens: Tokens) -> bool:
    has_attributes = "__attribute__" in tokens or "__declspec" in tokens or ("[", "[") in itertools.pairwise(tokens)
    if has_attributes and any(map(_ACTING_ATTRIBUTE.fullmatch, tokens)):
        return True
    return not _ACTING_WORDS.isdisjoint(tokens)


def _asserts(statements: Sequence[Statement]) -> bool:
    return any("static_assert" in statement.tokens for statement in statements)


def _declared_names(node: Node, statements: Sequence[Statement]) -> list[str] | None:
    """Return the names that a declaration adds to its namespace, or None if it may do more than that."""
    tokens = tuple(token for statement in statements for token in statement.tokens)
    head = node.head[after_template_heads(node.head) :]
    name = re.split("<|::", node.name)[0]  # a member that is defined outside its class goes by the class
    if node.kind is Declares.ENUM:
        return _enum_names(node, tokens)
    if not is_name(name) or "friend" in tokens or _has_a_macro_call(head, name):
        return None
    if node.kind is Declares.CLASS:
        return [name] if node.body is None or _ends_at_its_brace(statements[-1].tokens) else None
    if len(split(head)) > 1 and node.body is None:  # `int fresh, taken;`
        return None
    if node.kind is Declares.FUNCTION:
        return [name] if (node.body is not None or _is_a_prototype(tokens, name)) and not _ASM & set(head) else None
    if head[0] == "using":
        return [name] if "=" in head else None
    return None if _may_run_at_start(tokens[after_template_heads(tokens) :], name) else [name]


def _ends_at_its_brace(tokens: Tokens) -> bool:
    """Whether a class or an enum declares no variable after its closing brace, which is the only one in `tokens`."""
    return tokens[-2:] == ("}", ";") and tokens.count("}") == 1


def _forward_declared(statements: Sequence[Statement]) -> Iterator[str]:
    """Yield the names that a spelling like `struct tm *` may declare in passing."""
    for statement in statements:
        for key, name, following in zip(statement.tokens, statement.tokens[1:], statement.tokens[2:], strict=False):
            if key in ("struct", "class", "union") and following in ("*", "&", "&&", "const"):
                yield name


def _enum_names(node: Node, tokens: Tokens) -> list[str] | None:
    if "{" not in tokens:
        return [node.name]
    if not _ends_at_its_brace(tokens):
        return None
    enumerators = (
        [] if {"class", "struct"} & set(node.head) else split(tokens[tokens.index("{") + 1 : -2], angles=False)
    )
    return [name for name in (node.name, *(item[0] for item in enumerators if item)) if name]


def _is_a_prototype(tokens: Tokens, name: str) -> bool:
    """Whether the tokens surely declare a function. `Registrar entry(table);` may be a variable, so it is not."""
    after_name = tokens[tokens.index(name) + 1 :] if name in tokens else ()
    if after_name[:1] != ("(",):
        return False
    listed = inside(after_name, 0)[0]
    outer = [listed[index] for index in outermost(listed)]
    return not listed or any(
        (first in (*_PLAIN_TYPES, "void") and second not in ("(", "{"))
        or (is_name(first) and is_name(second) and _OPERATOR_WORDS.isdisjoint((first, second)))
        for first, second in itertools.pairwise((*outer, ")"))
    )


def _has_a_macro_call(head: Tokens, name: str) -> bool:
    """Whether `head` starts with a macro call, which without a semicolon reads as part of the next declaration."""
    before = head[: head.index(name)] if name in head else head
    called = (before[index - 1] for index in outermost(before) if before[index] == "(" and index)
    return any(word.isupper() and "ALIGN" not in word for word in called)


def _may_run_at_start(tokens: Tokens, name: str) -> bool:
    """Whether a declaration may be a variable that code initialises: one that is no constant and names something."""
    specifiers = tokens[: tokens.index(name)] if name in tokens else ()
    if not _RUNS_NOTHING.isdisjoint(specifiers):
        return False
    return any(is_name(token) and token != name and token not in _PLAIN_TYPES for token in tokens)
