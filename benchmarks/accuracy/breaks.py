"""Edits that break a public declaration. Each applies only where nothing else can make up for it."""

import re

from .mutation import (
    Edits,
    body,
    brace,
    closing,
    cut,
    first,
    following,
    insert,
    is_aggregate,
    is_constructor,
    is_idle,
    is_only,
    is_specialisation,
    is_unused,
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

_OTHER = {"true": "false", "false": "true", "RowMajor": "ColumnMajor", "ColumnMajor": "RowMajor", "float": "double"}
_CHANGEABLE = rf"(?<![\w.])({'|'.join(_OTHER)}|[1-9]\d*|0)(?![\w.])"


def _another(word: str) -> str:
    return _OTHER.get(word) or str(int(word) * 2 or 1)


def _value_changed(node: Node) -> Edits:
    """Only in a literal or a plain template-id, where no other part can cancel the change."""
    given = value(node)
    if not given or not re.fullmatch(r"[\w\s:<>,]+", given[1]) or re.search(r"::\s*\w+$", given[1].partition(">")[2]):
        return None
    return (
        None
        if re.search(r"_t\s*<|_v\s*<|conditional", given[1])
        else first(node.find(_CHANGEABLE, given.start(1)), _another)
    )


def _is_template(node: Node) -> bool:
    heads = node.parts("head")
    return (
        bool(heads)
        and not node.namesakes
        and brace(node) is not None
        and "..." not in node.between(node.start, node.at)
    )


def _is_shown(node: Node, name: str) -> bool:
    """A public alias or constant of the class is this very parameter."""
    members = [value(one) for one in node.parts("alias", "variable") if one.is_public]
    return any(given and given[1] == name for given in members)


def _is_plain(node: Node) -> bool:
    """A function with one declaration, a body and no pack."""
    return is_only(node) and bool(body(node)) and "..." not in node.code and closing(node) is not None


@mutator("error", "header")
def header_removed(node: Node) -> Edits:
    declares = any(one.kind == "class" and one.is_public for one in node.library.nodes[node.path])
    return [(0, node.end, "")] if declares and node.path.rpartition("/")[2] not in node.library.included else None


@mutator("error", "macro")
def macro_renamed(node: Node) -> Edits:
    """Not one with a second definition, which could take over."""
    definition = re.compile(rf"define\s+{node.name}\b")
    texts = (text for text in node.library.texts.values() if node.name in text)
    applies = node.name.startswith("CUT") and sum(len(definition.findall(text)) for text in texts) == 1
    return [insert(node.at + len(node.name), "_V2")] if applies else None


@mutator("error", "class")
def class_renamed(node: Node) -> Edits:
    return rename(node, node.name, f"{node.name}V2") if brace(node) and is_only(node) and is_unused(node) else None


@mutator("error", "class")
def moved_to_another_namespace(node: Node) -> Edits:
    if node.owner or not (brace(node) and is_idle(node) and is_whole(node)):
        return None
    return [insert(node.start, "namespace moved {\n"), insert(stop(node), "\n}")]


@mutator("error", "class")
def definition_removed(node: Node) -> Edits:
    applies = brace(node) and node.parts("function", "alias") and is_idle(node) and is_whole(node)
    return [(node.at + len(node.name), node.end, "")] if applies else None


@mutator("error", "function")
def free_function_removed(node: Node) -> Edits:
    return cut(node) if not node.owner and is_idle(node) else None


@mutator("error", "function")
def method_removed(node: Node) -> Edits:
    return cut(node) if node.owner and is_idle(node) else None


@mutator("error", "function")
def overload_removed(node: Node) -> Edits:
    others, count = node.namesakes, len(node.parts("parameter"))
    if not others or not node.owner or node.owner.parts("base") or count < 2 or "..." in node.owner.code:
        return None
    return cut(node) if all(len(one.parts("parameter")) < count for one in others) else None


@mutator("error", "alias")
def alias_removed(node: Node) -> Edits:
    return cut(node) if is_idle(node) else None


@mutator("error", "variable")
def constant_removed(node: Node) -> Edits:
    return cut(node) if is_idle(node) else None


@mutator("error", "field")
def field_renamed(node: Node) -> Edits:
    return (
        rename(node.owner, node.name, f"{node.name}_v2")
        if node.owner and is_only(node) and _is_no_parameter(node)
        else None
    )


def _is_no_parameter(node: Node) -> bool:
    return all(part.name != node.name for one in siblings(node) for part in one.children)


@mutator("error", "enumerator")
def enumerator_renamed(node: Node) -> Edits:
    return [insert(node.at + len(node.name), "V2")] if is_unused(node) else None


@mutator("error", "enumerator", "owner")
def enumerators_swapped(node: Node) -> Edits:
    other = following(node)
    return swap(node, other) if other and not value(node) and not value(other) else None


@mutator("error", "variable")
def constant_changed(node: Node) -> Edits:
    given = value(node)
    if not given or not node.find(r"\b(const|constexpr)\b", end=node.at) or node.code.startswith("template"):
        return None
    if node.find(r"\bbool\b", end=node.at):
        return [insert(given.start(1), "!("), insert(node.end, ")")]
    return [insert(given.start(1), "("), insert(node.end, ") * 2 + 1")] if node.find(r"\bint\b", end=node.at) else None


@mutator("error", "alias")
def alias_retargeted(node: Node) -> Edits:
    return _value_changed(node)


@mutator("error", "alias")
def alias_takes_another_parameter(node: Node) -> Edits:
    given = value(node)
    types = (
        [one.name for one in node.owner.parts("head") if re.match(r"(class|typename)\s+\w+\s*(=|$)", one.code)]
        if node.owner
        else []
    )
    if not given or given[1] not in types or len(types) < 2:
        return None
    return [(*given.span(1), types[types.index(given[1]) - 1])]


@mutator("error", "class")
def template_default_changed(node: Node) -> Edits:
    changed = (_value_changed(one) for one in node.parts("head") if one.name and _is_template(node))
    return next(filter(None, changed), None)


@mutator("error", "class")
def template_default_removed(node: Node) -> Edits:
    given = next(filter(None, map(value, node.parts("head"))), None)
    return [(*given.span(), "")] if given and _is_template(node) else None


@mutator("error", "class")
def template_parameter_added(node: Node) -> Edits:
    return (
        [insert(node.parts("head")[0].start, "typename Extra_, ")] if _is_template(node) and is_unused(node) else None
    )


@mutator("warning", "class")
def template_parameter_added_with_default(node: Node) -> Edits:
    return [insert(node.parts("head")[-1].end, ", typename Extra_ = void")] if _is_template(node) else None


@mutator("error", "class")
def template_parameters_swapped(node: Node) -> Edits:
    shown = [
        one
        for one in node.parts("head")
        if re.fullmatch(r"(class|typename)\s+\w+", one.code) and _is_shown(node, one.name)
    ]
    return swap(*shown[:2]) if len(shown) > 1 and _is_template(node) and is_unused(node) else None


@mutator("error", "class")
def specialisation_removed(node: Node) -> Edits:
    return cut(node) if is_specialisation(node) and node.parts("alias", "function", "variable") else None


@mutator("error", "class")
def specialisation_narrowed(node: Node) -> Edits:
    """A free parameter of the pattern now matches pointers only."""
    opening = brace(node)
    if not opening or not is_specialisation(node) or not node.parts("alias", "function"):
        return None
    end = min([opening, *(one.start for one in node.parts("base"))])
    for head in node.parts("head"):
        uses = node.find(rf"\b{head.name}\b(?=\s*[,>])", node.at, end)
        if re.fullmatch(r"(class|typename)\s+Element\w*", head.code) and uses:
            return [insert(use.end(), " *") for use in uses]
    return None


@mutator("error", "class")
def assertion_added(node: Node) -> Edits:
    opening = brace(node)
    elements = [one.name for one in node.parts("head") if re.match(r"(class|typename)\s+(Element\w*|T)\b", one.code)]
    return (
        [insert(opening, f' static_assert(sizeof({elements[0]}) > 4, "too narrow");')] if opening and elements else None
    )


@mutator("error", "function")
def enable_if_tightened(node: Node) -> Edits:
    types = [one.name for one in node.parts("head") if re.fullmatch(r"(class|typename)\s+\w+", one.code)]
    conditions = node.find(r"(?:__CUTE_REQUIRES\(|enable_if(?:_t)?\s*<)()", end=node.at)
    applies = types and conditions and body(node) and conditions[0].start() > node.parts("head")[0].end
    if not applies or "||" in node.between(node.start, node.at):
        return None
    return first(conditions, f"sizeof({types[0]}) == 3 && ", 1)


@mutator("error", "function")
def parameter_added(node: Node) -> Edits:
    own = node.parts("parameter")
    return [insert(own[0].start, "char const *label_, ")] if own and _is_plain(node) and is_idle(node) else None


@mutator("error", "function")
def parameter_removed(node: Node) -> Edits:
    own = node.parts("parameter")
    if len(own) < 2 or not (_is_plain(node) and is_idle(node)) or len(node.uses(own[-1].name or "?")) > 1:
        return None
    return [(own[-2].end, own[-1].end, "")]


@mutator("error", "function")
def parameters_swapped(node: Node) -> Edits:
    own = [one for one in node.parts("parameter") if not value(one) and one.name and len(node.uses(one.name)) > 1]
    types = [one.between(one.start, one.at).split() for one in own]
    return swap(*own[:2]) if len(own) > 1 and types[0] != types[1] and _is_plain(node) and is_idle(node) else None


@mutator("error", "function")
def reference_lost_const(node: Node) -> Edits:
    found = [
        match for one in node.parts("parameter") if not value(one) for match in one.find(r"\bconst\s*(?=&\s*\w+$)")
    ]
    return first(found, "") if _is_plain(node) else None


@mutator("error", "function")
def default_argument_removed(node: Node) -> Edits:
    given = next(filter(None, map(value, node.parts("parameter"))), None)
    return [(*given.span(), "")] if given and _is_plain(node) else None


@mutator("error", "function")
def default_argument_changed(node: Node) -> Edits:
    own = [one for one in node.parts("parameter") if one.name and len(node.uses(one.name)) > 1 and "*" not in one.code]
    return next(filter(None, map(_value_changed, own)), None) if body(node) else None


@mutator("error", "function")
def reference_returned_by_value(node: Node) -> Edits:
    returned = node.find(r"&\s*$", end=node.at)
    return (
        first(returned, " ")
        if body(node) and not node.find(r"\bconst\b|&&", end=node.at) and "operator" not in node.name
        else None
    )


@mutator("error", "function")
def method_lost_const(node: Node) -> Edits:
    end = closing(node)
    return first(node.find(r"\)\s*(const)\s*\{", end)[:1], "", 1) if end and node.owner and _is_plain(node) else None


@mutator("error", "function")
def static_lost(node: Node) -> Edits:
    return first(node.find(r"\bstatic\b", end=node.at), "") if node.owner and is_idle(node) else None


@mutator("error", "function")
def constexpr_lost(node: Node) -> Edits:
    inside = body(node)
    simple = inside and re.fullmatch(r"\{\s*return [^;]*;\s*\}", inside.code) and (node.owner or node.parts("head"))
    return first(node.find(r"\bconstexpr\b", end=node.at), "") if simple else None


@mutator("error", "function")
def explicit_added(node: Node) -> Edits:
    own = node.parts("parameter")
    converts = is_constructor(node) and len(own) == 1 and not own[0].uses(node.name) and not node.uses("explicit")
    return [insert(node.at, "explicit ")] if converts else None


@mutator("error", "function")
def function_deleted(node: Node) -> Edits:
    inside = body(node)
    return [(inside.start, inside.end, "= delete;")] if inside and is_idle(node) and is_whole(node) else None


@mutator("error", "function")
def device_lost(node: Node) -> Edits:
    return first(node.find(r"\bCUT(?:LASS|E)_HOST(_DEVICE)\b", end=node.at), "", 1) if is_idle(node) else None


@mutator("error", "function")
def host_lost(node: Node) -> Edits:
    return (
        first(node.find(r"\bCUTLASS_(HOST_)DEVICE\b", end=node.at), "", 1)
        if is_idle(node) and not node.uses("constexpr")
        else None
    )


@mutator("error", "function")
def access_narrowed(node: Node) -> Edits:
    applies = node.owner and is_only(node) and is_whole(node) and not is_constructor(node)
    return [insert(node.start, "private:\n"), insert(stop(node), "\npublic:")] if applies else None


@mutator("error", "class")
def base_made_private(node: Node) -> Edits:
    bases = node.parts("base")
    return first(bases[0].find(r"\bpublic\b"), "private") if bases else None


@mutator("error", "class")
def final_added(node: Node) -> Edits:
    applies = brace(node) and not is_specialisation(node) and not node.uses("final")
    return [insert(node.at + len(node.name), " final")] if applies else None


@mutator("error", "class", "members")
def copying_deleted(node: Node) -> Edits:
    constructors = [one for one in node.children if is_constructor(one)]
    copies = any(part.uses(node.name) for one in constructors for part in one.parts("parameter"))
    if not constructors or copies or node.parts("base") or node.uses("unique_ptr") or not brace(node):
        return None
    return [insert(node.end - 1, f"public: {node.name}({node.name} const &) = delete;\n")]


@mutator("error", "field", "owner")
def aggregate_fields_swapped(node: Node) -> Edits:
    other = following(node)
    applies = other and node.owner and is_aggregate(node.owner) and is_whole(node) and is_whole(other)
    return swap(node, other) if other and applies else None


@mutator("error", "field", "owner")
def aggregate_field_inserted(node: Node) -> Edits:
    return (
        [insert(node.start, "int inserted_ = 0;\n")]
        if node.owner and is_aggregate(node.owner) and is_whole(node)
        else None
    )


@mutator("error", "field")
def field_narrowed(node: Node) -> Edits:
    return (
        first(node.find(r"\b(int|int64_t|uint32_t|size_t)(?=\s+$)", end=node.at), "short")
        if re.match(r"\w+\s+\w+\s*($|=|\{)", node.code)
        else None
    )


@mutator("error", "field")
def field_default_changed(node: Node) -> Edits:
    return _value_changed(node) if node.owner and is_aggregate(node.owner) and "*" not in node.code else None


@mutator("warning", "function")
def body_changed(node: Node) -> Edits:
    inside = body(node)
    if not inside or "#" in inside.code or node.uses("auto"):
        return None
    return first(inside.find(r"\breturn [^;\"]*?[\w)] (\+) [\w(]"), "-", 1)


@mutator("warning", "function")
def deprecated_added(node: Node) -> Edits:
    applies = is_idle(node) and is_whole(node) and not node.uses("deprecated") and not node.parts("head")
    return [insert(node.start, "[[deprecated]] ")] if applies else None


@mutator("error", "variable")
def operator_changed(node: Node) -> Edits:
    """In a plain product of two names."""
    product = node.find(r"=\s*[A-Za-z][\w:]* (\*) [A-Za-z][\w:]*$", node.at)
    return first(product, "/", 1) if node.owner and node.owner.parts("head") else None


@mutator("error", "variable")
def dimension_confused(node: Node) -> Edits:
    used = node.find(r"=\s*(?:Threadblock|Warp|Instruction)?Shape::k(M)\b[^;?]*$", node.at)
    return first(used, "N", 1) if node.owner and node.owner.parts("head") and not node.uses("kN") else None


@mutator("error", "class", "members")
def hidden_constant_changed(node: Node) -> Edits:
    """A public constant now goes through a private one, which differs."""
    for one in node.parts("variable"):
        given = value(one)
        if (
            given
            and one.is_public
            and is_whole(one)
            and re.match(r"static (int const|const int|constexpr int) ", one.code)
        ):
            hidden = f"private: static int const kHidden = ({source(one, given.start(1))}) + 1;\npublic: "
            return [insert(one.start, hidden), (given.start(1), one.end, "kHidden")]
    return None


@mutator("error", "class", "members")
def base_argument_changed(node: Node) -> Edits:
    """Of a trait: `true_type` and `false_type` change places."""
    used = [match for one in node.parts("base") for match in one.find(r"\b(true|false)(?=_type$)")]
    return first(used, _another)


@mutator("error", "class")
def base_removed(node: Node) -> Edits:
    bases = node.parts("base")
    colon = node.find(r"(?<!:):\s*$", node.at, bases[0].start) if len(bases) == 1 else []
    members = node.parts("function", "alias", "variable", "field", "other")
    return [(colon[0].start(), bases[0].end, "")] if colon and not members and not bases[0].uses("private") else None


@mutator("error", "function")
def operator_removed(node: Node) -> Edits:
    only = node.owner and not node.namesakes and not node.owner.parts("base", "other")
    return cut(node) if only and node.name in ("operator()", "operator[]", "operator+=", "operator++") else None


@mutator("error", "function")
def const_overload_removed(node: Node) -> Edits:
    others = node.namesakes if node.owner else []
    is_const = [bool(one.find(r"\(\s*\)\s*const\s*\{", one.at)) for one in (node, *others)]
    return cut(node) if is_const == [True, False] and not others[0].uses("static") else None


@mutator("error", "class")
def hidden_behind_a_guard(node: Node) -> Edits:
    applies = brace(node) and is_idle(node) and is_whole(node)
    return (
        [insert(node.start, "\n#if defined(CUTLASS_ENABLE_SYCL)\n"), insert(stop(node), "\n#endif\n")]
        if applies
        else None
    )
