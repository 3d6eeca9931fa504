"""Writes docs/rules.md from rules/*.toml: python docs/generate_rules.py"""

from pathlib import Path

from forksync.policy.rules import Rule, get_rule, rule_ids

PAGE = Path(__file__).with_name("rules.md")


def section(rule: Rule) -> str:
    example = rule.example
    level = f"{rule.severity}; {rule.when_new} in the change that brings it" if rule.when_new else rule.severity
    client = "breaks" if example.harm == "breaks" else "compiles against both"
    parts = {"before": example.old, "after": example.new, client: example.client}
    code = "\n".join(f"// {title}\n{text.strip()}" for title, text in parts.items() if text)
    return f"## {rule.id}\n\n{rule.summary} ({level})\n\n{rule.why}\n\nTo fix: {rule.mend}\n\n```cpp\n{code}\n```\n"


def page() -> str:
    rules = [get_rule(name) for name in rule_ids()]
    rows = [f"| [{rule.id}](#{rule.id}) | {rule.severity} | {rule.summary.replace('|', '&#124;')} |" for rule in rules]
    intro = "Generated from `rules/*.toml` by `python docs/generate_rules.py`. `forksync explain RULE` prints the same."
    table = "\n".join(["| rule | severity | |", "|---|---|---|", *rows])
    return "\n".join(["# Rules\n", intro + "\n", table + "\n", *map(section, rules)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
