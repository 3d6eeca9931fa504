"""Edits after which every program that was right still compiles and means the same."""

import re

from .mutation import (
    Edits,
    body,
    brace,
    closing,
    first,
    following,
    insert,
    is_constructor,
    is_idle,
    is_specialisation,
    is_whole,
    mutator,
    rename,
    siblings,
    source,
    stop,
    swap,
    value,
)
from .sites import Node

_INTEGER = r"(?<![\w.])[1-9]\d*(?![\w.])"


def _is_integer_constant(node: Node) -> bool:
    return bool(value(node) and node.find(r"\b(const|constexpr)\b", end=node.at) and node.find(r"\bint\b", end=node.at))


def _returned(node: Node) -> re.Match[str] | None:
    """Group 1 is the return type, where it is one word that needs no `typename`."""
    found = node.find(r"(?:^|(?<=\s))(void|bool|int|size_t|Status|Index|LongIndex|TensorCoord)\s+$", end=node.at)
    plain = found and not node.find(r"\b(const|unsigned|long|short)\s+\w+\s+$|::\s*\w+\s+$", end=node.at)
    return found[0] if plain else None


@mutator("harmless", "header")
def header_moved_and_forwarded(node: Node) -> Edits:
    return [(0, node.end, "")] if node.find("#pragma once") else None


@mutator("harmless", "header")
def include_guard_respelt(node: Node) -> Edits:
    guard = "CUTLASS_" + re.sub(r"\W", "_", node.path).upper()
    once = first(node.find("#pragma once"), f"#ifndef {guard}\n#define {guard}")
    return [*once, insert(node.end, "\n#endif\n")] if once else None


@mutator("harmless", "macro")
def macro_parameter_renamed(node: Node) -> Edits:
    named = re.match(r"\w+\((\w+)[,)]", node.code)
    return rename(node, named[1], "argument_") if named else None


@mutator("harmless", "class")
def reflowed_and_commented(node: Node) -> Edits:
    if "#" in node.code or "\\" in node.code:
        return None
    return [insert(one.end(), " /* was: int x; } */\n   ") for one in node.find(r"[,;{](?=\s)")]


@mutator("harmless", "function")
def parameter_renamed(node: Node) -> Edits:
    names = [one.name for one in node.parts("parameter") if one.name and not node.find(rf"\b{one.name}\s*[({{]")]
    return rename(node, names[-1], "renamed_") if names and body(node) else None


@mutator("harmless", "function")
def local_renamed(node: Node) -> Edits:
    inside = body(node)
    for local in inside.find(r"[;{(]\s*(?:int|auto|bool|float) (\w+) =") if inside else ():
        if node.uses(local[1])[0].start() == local.start(1) and all(one.name != local[1] for one in siblings(node)):
            return rename(node, local[1], "local_")
    return None


@mutator("harmless", "class")
def class_template_parameter_renamed(node: Node) -> Edits:
    names = [one.name for one in node.parts("head") if one.name]
    return rename(node, names[len(names) // 2], "Renamed_") if names else None


@mutator("harmless", "function")
def function_template_parameter_renamed(node: Node) -> Edits:
    names = [one.name for one in node.parts("head") if one.name]
    return rename(node, names[0], "Renamed_") if names else None


@mutator("harmless", "class")
def class_for_typename(node: Node) -> Edits:
    keywords = [one.find(r"\b(class|typename)\b(?=\s*(\.\.\.)?\s*\w*\s*(=|$))")[:1] for one in node.parts("head")]
    return [(*one.span(), "class" if one[0] == "typename" else "typename") for found in keywords for one in found]


@mutator("harmless", "alias")
def using_to_typedef(node: Node) -> Edits:
    given = value(node)
    if not given or not node.code.startswith("using") or not is_whole(node) or not re.search(r"[\w>*&]$", given[1]):
        return None
    return [(node.start, node.end, f"typedef {source(node, given.start(1))} {node.name}")]


@mutator("harmless", "alias")
def typedef_to_using(node: Node) -> Edits:
    written = re.fullmatch(rf"typedef\s+([^{{(]*?)\s*\b{node.name}", node.code)
    return [(node.start, node.end, f"using {node.name} = {written[1]}")] if written and is_whole(node) else None


@mutator("harmless", "function")
def parameter_made_const(node: Node) -> Edits:
    inside = body(node)
    for one in node.parts("parameter") if inside else ():
        written = rf"\b{one.name}\s*([-+*/%&|^]|<<|>>)?=(?!=)|(\+\+|--|&)\s*{one.name}\b|\b{one.name}\s*(\+\+|--)"
        passed = rf"[(,]\s*{one.name}\s*[,)]"
        if re.fullmatch(r"(int|bool|float|Index|LongIndex) \w+", one.code) and not node.find(
            f"{written}|{passed}", one.end + 1
        ):
            return [insert(one.start, "const ")]
    return None


@mutator("harmless", "function")
def const_moved_west(node: Node) -> Edits:
    own = [one for one in node.parts("parameter") if re.match(r"[\w:]+ const\s*[&*]", one.code)]
    return [edit for one in own for edit in (insert(one.start, "const "), *(first(one.find(" const"), "") or ()))]


@mutator("harmless", "function")
def int_respelt(node: Node) -> Edits:
    return [insert(one.start, "signed ") for one in node.parts("parameter") if re.match(r"int \w", one.code)]


@mutator("harmless", "function")
def methods_reordered(node: Node) -> Edits:
    other = following(node)
    applies = other and node.owner and is_whole(node) and is_whole(other) and body(node) and body(other)
    return swap(node, other) if other and applies and not node.outermost.uses("virtual") else None


@mutator("harmless", "class")
def specialisations_reordered(node: Node) -> Edits:
    other = following(node)
    applies = other and all(is_specialisation(one) and is_whole(one) for one in (node, other))
    return swap(node, other) if other and applies else None


@mutator("harmless", "variable")
def literal_in_hexadecimal(node: Node) -> Edits:
    return first(node.find(_INTEGER, node.at), lambda number: hex(int(number))) if _is_integer_constant(node) else None


@mutator("harmless", "alias")
def template_argument_computed(node: Node) -> Edits:
    return first(node.find(rf"[<,]\s*({_INTEGER})\s*[,>]", node.at), lambda number: f"({int(number) - 1} + 1)", 1)


@mutator("harmless", "variable")
def constant_parenthesised(node: Node) -> Edits:
    given = value(node)
    return [insert(given.start(1), "("), insert(node.end, ")")] if given and _is_integer_constant(node) else None


@mutator("harmless", "variable")
def factors_commuted(node: Node) -> Edits:
    product = node.find(r"=\s*([\w:]+) \* ([\w:]+)$", node.at) if _is_integer_constant(node) else []
    return [(one.start(1), one.end(2), f"{one[2]} * {one[1]}") for one in product if one[1] != one[2]]


@mutator("harmless", "variable")
def const_to_constexpr(node: Node) -> Edits:
    return (
        first(node.find(r"static (int const|const int)\s+$", end=node.at), "constexpr int", 1) if value(node) else None
    )


@mutator("harmless", "enum")
def enumerators_numbered(node: Node) -> Edits:
    listed = node.parts("enumerator")
    return (
        None
        if "=" in node.code or "#" in node.code
        else [insert(one.end, f" = {number}") for number, one in enumerate(listed)]
    )


@mutator("harmless", "class")
def struct_to_class(node: Node) -> Edits:
    opening, keyword = brace(node), node.find(r"\bstruct(?=\s+$)", end=node.at)
    if not opening or not keyword or not all(one.code.startswith("public") for one in node.parts("base")):
        return None
    return [(*keyword[0].span(), "class"), insert(opening, "\npublic:")]


@mutator("harmless", "function")
def trailing_return_type(node: Node) -> Edits:
    returned, inside, end = _returned(node), body(node), closing(node)
    if not (returned and inside and end) or node.between(end + 1, inside.start).strip() not in ("", "const"):
        return None
    return [(*returned.span(1), "auto"), insert(inside.start, f" -> {returned[1]} ")]


@mutator("harmless", "function")
def defined_out_of_line(node: Node) -> Edits:
    owner, returned, inside = node.owner, _returned(node), body(node)
    if not (owner and returned and inside and is_whole(node) and is_whole(owner)) or owner.owner or node.parts("head"):
        return None
    heads, signature = owner.parts("head"), node.between(node.at, inside.start)
    if (
        is_specialisation(owner)
        or re.search(r"=|override|final|\.\.\.", signature)
        or not all(one.name for one in heads)
    ):
        return None
    declared = ", ".join(one.code.partition("=")[0] for one in heads)
    if "..." in declared or node.find(r"\b(friend|virtual)\b", end=node.at):
        return None
    scope = f"{owner.name}<{', '.join(one.name for one in heads)}>" if heads else owner.name
    specifiers = re.sub(r"\bstatic\b", "", node.between(node.start, returned.start(1)))
    specifiers += "" if re.search(r"CUT|inline|constexpr", specifiers) else "inline "
    head = f"template <{declared}>\n" if heads else ""
    definition = f"\n{head}{specifiers}auto {scope}::{signature} -> {returned[1]} {source(inside)}\n"
    return [(inside.start, inside.end, ";"), insert(stop(owner), definition)]


@mutator("harmless", "class")
def declared_ahead(node: Node) -> Edits:
    """The default template arguments go to the new declaration."""
    if node.owner or node.namesakes or not brace(node) or not is_whole(node):
        return None
    defaults = [(*given.span(), "") for given in map(value, node.parts("head")) if given]
    return [insert(node.start, f"{node.between(node.start, node.at)}{node.name};\n"), *defaults]


@mutator("harmless", "class")
def moved_with_using_left_behind(node: Node) -> Edits:
    """Not for a class that argument-dependent lookup may need to find free functions for."""
    if node.owner or node.parts("field", "base") or not (brace(node) and is_idle(node) and is_whole(node)):
        return None
    return [insert(node.start, "namespace moved_here {\n"), insert(stop(node), f"\n}}\nusing moved_here::{node.name};")]


@mutator("harmless", "variable")
def moved_to_a_public_base(node: Node) -> Edits:
    owner, given = node.owner, value(node)
    if not (owner and given and re.fullmatch(r"\d+", given[1]) and _is_integer_constant(node) and is_whole(node)):
        return None
    opening = brace(owner)
    if (
        not opening
        or owner.owner
        or owner.parts("base")
        or not is_whole(owner)
        or not any(map(is_constructor, owner.children))
    ):
        return None
    base = f"{owner.name}Constants{node.start}"
    return [
        insert(owner.start, f"struct {base} {{ {node.code}; }};\n"),
        insert(opening - 1, f": public {base} "),
        (node.start, stop(node), ""),
    ]


@mutator("harmless", "alias")
def through_a_new_alias(node: Node) -> Edits:
    given = value(node)
    if not given or not node.owner or not is_whole(node):
        return None
    return [
        (
            node.start,
            node.end,
            f"private: using Step_ = {source(node, given.start(1))};\npublic: using {node.name} = Step_",
        )
    ]


@mutator("harmless", "alias")
def alias_expanded(node: Node) -> Edits:
    """A use of `using Element = Element_` becomes `Element_`."""
    heads = {one.name for one in node.owner.parts("head")} if node.owner else set()
    for other in siblings(node) if value(node) else ():
        given = value(other) if other.kind == "alias" and other.end < node.start else None
        if given and given[1] in heads and (uses := node.find(rf"[<,]\s*({other.name})\s*[,>]", node.at)):
            return first(uses, given[1], 1)
    return None


@mutator("harmless", "alias")
def name_qualified(node: Node) -> Edits:
    used = node.find(r"[=<,]\s+()(?:layout::(?:Row|Column)Major|Array<|MatrixShape<)", node.at)
    return first(used, "::cutlass::", 1) if node.symbol.startswith("cutlass::") else None


@mutator("harmless", "class")
def access_widened(node: Node) -> Edits:
    """Not where the class would become an aggregate."""
    return (
        first(node.find(r"\b(private|protected)(?=\s*:)"), "public")
        if any(map(is_constructor, node.children))
        else None
    )


@mutator("harmless", "class")
def private_field_renamed(node: Node) -> Edits:
    names = [one.name for one in node.parts("field") if one.access == "PRIVATE"]
    return rename(node, names[0], "renamed_field_") if names and not node.uses("friend") else None


@mutator("harmless", "namespace")
def detail_function_renamed(node: Node) -> Edits:
    """With all its uses, which this header holds."""
    header = node.library.nodes[node.path][0]
    for inner in (one for one in node.parts("namespace") if one.name == "detail"):
        for one in inner.parts("function"):
            uses = header.uses(one.name)
            declared = sum(other.name == one.name for other in node.library.nodes[node.path])
            if node.library.words[one.name] == len(uses) and declared == len(one.namesakes) + 1:
                return [insert(use.end(), "_v2") for use in uses]
    return None


@mutator("harmless", "class")
def method_added(node: Node) -> Edits:
    return (
        [insert(node.end - 1, "public: static constexpr int added_method() { return 1; }\n")] if brace(node) else None
    )


@mutator("harmless", "class")
def backend_member_added(node: Node) -> Edits:
    guarded = "\n#if defined(CUTLASS_ENABLE_SYCL)\n  sycl::queue *queue_;\n#endif\n"
    return [insert(node.end - 1, guarded)] if brace(node) else None


@mutator("harmless", "function")
def backend_branch_added(node: Node) -> Edits:
    guarded = "\n#if defined(CUTLASS_ENABLE_SYCL)\n  void on_sycl(sycl::queue &);\n#else\n"
    return [insert(node.start, guarded), insert(stop(node), "\n#endif\n")] if is_whole(node) else None


@mutator("harmless", "assertion")
def assertion_reworded(node: Node) -> Edits:
    return first(node.find(r',\s*"()'), "Check failed: ", 1) if node.code.startswith("static_assert") else None


@mutator("harmless", "variable")
def through_a_private_constant(node: Node) -> Edits:
    given = value(node)
    if (
        not given
        or not node.owner
        or not is_whole(node)
        or not re.match(r"static (int const|const int|constexpr int) ", node.code)
    ):
        return None
    hidden = f"private: static int const kStep_ = {source(node, given.start(1))};\npublic: "
    return [insert(node.start, hidden), (given.start(1), node.end, "kStep_")]


@mutator("harmless", "alias")
def through_a_detail_alias_template(node: Node) -> Edits:
    given, outer = value(node), node.outermost
    if not given or not node.owner or not is_whole(outer):
        return None
    same = f"Same{node.start}_"
    return [
        insert(outer.start, f"namespace detail {{ template <class T> using {same} = T; }}\n"),
        insert(given.start(1), f"detail::{same}<"),
        insert(node.end, " >"),
    ]


@mutator("harmless", "class")
def trait_base_respelt(node: Node) -> Edits:
    """Not as `integral_constant`, which in CuTe is another class."""
    used = [match for one in node.parts("base") for match in one.find(r"\b(true|false)_type$")]
    return first(used, lambda name: f"bool_constant<{name.removesuffix('_type')}>")


@mutator("harmless", "function")
def enable_if_respelt(node: Node) -> Edits:
    used = node.find(r"\b__CUTE_REQUIRES\(([^\n]*)\)(?=>\s*\n)", end=node.at) if not node.owner or body(node) else []
    return [(*one.span(), f"cute::enable_if_t<({one[1]})>* = nullptr") for one in used[:1] if "REQUIRES" not in one[1]]


@mutator("harmless", "function")
def default_argument_respelt(node: Node) -> Edits:
    found = [match for one in node.parts("parameter") for match in one.find(r"\b(?:int|Index) \w+ = (\d+)$")]
    return first(found, lambda number: f"({number} + 0)", 1)


@mutator("harmless", "function")
def parameter_type_through_its_alias(node: Node) -> Edits:
    """`Element` becomes `Element_`, where the class has `using Element = Element_`."""
    heads = {one.name for one in node.owner.parts("head")} if node.owner else set()
    for other in siblings(node) if heads and body(node) else ():
        given = value(other) if other.kind == "alias" and other.end < node.start else None
        uses = (
            [
                match
                for one in node.parts("parameter")
                for match in one.find(rf"(?<![\w:]){other.name}(?=\s)", end=one.at)
            ]
            if given and given[1] in heads
            else []
        )
        if given and uses:
            return first(uses, given[1])
    return None


@mutator("harmless", "function")
def noexcept_gained(node: Node) -> Edits:
    """On a constructor that does nothing."""
    empty = node.find(r"\(\s*\)()\s*\{\s*\}$", node.at)
    return first(empty, " noexcept", 1) if is_constructor(node) else None
