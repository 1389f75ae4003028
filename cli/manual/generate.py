"""Prints the man page, filled in from the command's tables.

It reads the sources, since a cross build cannot run the command. scripts/check-install compares it with --help.
Usage: generate.py VERSION millrace.1.in main.c flags.c flags.h
"""

import re
import sys
from pathlib import Path

STRING = r'"(?:[^"\\]|\\.)*"'


def rows(source: str, table: str) -> list[list[str]]:
    """The fields of each row of a C array of structs, as they are written."""
    body = source.split(f" {table}[] = {{")[1].split("\n};")[0]
    return [
        re.findall(rf'(?:{STRING}|[^",])+', row)
        for row in re.findall(rf'\{{((?:{STRING}|[^"}}])*)\}}', body)
    ]


def text(field: str) -> str:
    """A field's string literals as one line of roff. NULL is empty."""
    joined = "".join(literal[1:-1] for literal in re.findall(STRING, field))
    return joined.replace("\\n", " ").replace('\\"', '"').replace("-", "\\-").replace("'", "\\(aq")


def bits(expression: str, sets: dict[str, int]) -> int:
    """The value of an expression such as FOR_READING & ~FOR_BENCH, which Python writes as C does."""
    return int(eval(f"({expression})", {"__builtins__": {}}, sets))


def entry(name: str, value: str, description: str) -> str:
    return f".TP\n\\fB{name}\\fR" + (f" \\fI{value}\\fR" if value else "") + f"\n{description}.\n"


def main() -> None:
    template, main_c, flags_c, flags_h = (Path(path).read_text(encoding="utf-8") for path in sys.argv[2:])
    sets: dict[str, int] = {}
    for name, expression in re.findall(r"(FOR_\w+) = ([^,]+),", flags_h):
        sets[name] = bits(expression, sets)

    commands = ""
    command_bits = {}
    for name, argument, bit, _, description in rows(main_c, "commands"):
        commands += entry(text(name), text(argument), text(description))
        command_bits[text(name)] = bits(bit, sets)

    groups: dict[tuple[str, ...], str] = {}
    for name, value, _, _, takers, description in rows(flags_c, "table"):
        group = tuple(command for command, bit in command_bits.items() if bit & bits(takers, sets))
        groups[group] = groups.get(group, "") + entry("\\-\\-" + text(name), text(value), text(description))
    flags = "".join(f".SS For {', '.join(group)}\n{groups[group]}" for group in sorted(groups, key=len, reverse=True))

    page = template.replace("@VERSION@", sys.argv[1]).replace("@COMMANDS@\n", commands).replace("@FLAGS@\n", flags)
    sys.stdout.write(page)


if __name__ == "__main__":
    main()
