"""Checks that the public interface keeps all that baseline.txt promises, in source and in binary form.

Usage: baseline.py HEADER_FOLDER SHARED_LIBRARY MILLRACE [--extend]
With --extend, compatible additions are written to the baseline. Nothing is ever taken from it.
"""

import re
import subprocess
import sys
from pathlib import Path

from command import command_promises
from headers import Headers, parameters

BASELINE = Path(__file__).with_name("baseline.txt")
ALIGNED_TO_EIGHT = re.compile(r".*\*|double|u?int64_t|size_t|mr_(optional|shape|numbers|array|regularizer|constraint)")


def signature(result, text):
    return f"{result} ({', '.join([kind for kind, _, _ in parameters(text)] + ['...'] * ('...' in text))})"


def passed_by_value(headers):
    """The structs whose size a program has built in, so that they cannot grow."""
    types = {kind for members in headers.structs.values() for kind, _, _ in members}
    for result, _, text in headers.functions:
        types |= {result, *(kind for kind, _, _ in parameters(text))}
    return types & headers.structs.keys()


def promises(headers, library):
    """A line for each fact that a program may depend on. A struct's layout follows from its fields' places and types."""
    yield from re.findall(r"SONAME +(\S+)", subprocess.check_output(["objdump", "-p", library], text=True))
    yield from (f"handle {name}" for name in headers.handles)
    yield from (f"macro {definition}" for definition in headers.macros)
    yield from (f"function {name}: {signature(result, text)}" for result, name, text in headers.functions)
    yield from (f"callback {name}: {signature(result, text)}" for result, name, text in headers.callbacks)
    for name, constants in headers.enums.items():
        yield from (f"enum {name} {place}: {constant}" for place, constant in enumerate(constants))
    for name, members in headers.structs.items():
        yield from (f"struct {name} {place}: {' '.join(member).strip()}" for place, member in enumerate(members))
    yield from (f"sealed {name}: {len(headers.structs[name])} fields" for name in sorted(passed_by_value(headers)))


def problems(headers, library, now, before):
    yield from (f"no longer holds: {line}" for line in before if line not in now)
    exported = set(subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True).split())
    declared = {name for _, name, _ in headers.functions}
    yield from (f"declared, but not exported: {name}" for name in declared - exported)
    yield from (f"exported, but not declared: {name}" for name in exported - declared if not name.startswith("_"))
    for name, members in headers.structs.items():
        known = sum(line.startswith(f"struct {name} ") for line in before)
        has_grown = name.endswith("_options") and 0 < known < len(members)
        if has_grown and not any(ALIGNED_TO_EIGHT.fullmatch(kind) for kind, *_ in members[known - 1 : known + 1]):
            yield f"{name}.{members[known][1]} may lie in an older program's padding; add a field of 8 bytes first"


def main(folder, library, millrace, *flags):
    headers = Headers(folder)
    now = [*promises(headers, library), *command_promises(millrace)]
    before = BASELINE.read_text().splitlines()
    found = list(problems(headers, library, now, before))
    if not found and flags == ("--extend",):
        BASELINE.write_text("".join(f"{line}\n" for line in now))
    elif not found:
        found = [f"is new; promise it with --extend: {line}" for line in now if line not in before]
    sys.exit("\n".join(found) or 0)


main(*sys.argv[1:])
