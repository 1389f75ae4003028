"""Writes the public functions, with their arguments, as the table that api.h declares.

Usage: list_api.py OUTPUT.c HEADER_FOLDER
"""

import re
import sys
from pathlib import Path

from headers import Headers, parameters

SUCCESS = {
    "mr_status": "{} == MR_OK",
    "mr_array": "{}.shape.rank > 0",
    "mr_shape": "{}.rank > 0",
    "mr_mode": "({}, true)",
    "void": "({}, true)",
}


def describe(result, function, signature, structs):
    """The C code that calls a function, and its row of the table."""
    options = re.fullmatch(r"const (\w+_options) \*options", signature)
    if options:
        struct, code, call = options[1], "", f"{function}(given)"
        members = structs[struct]
    else:
        struct = f"{function}_arguments"
        members = parameters(signature)
        body = "".join(f"{kind} {name}; " for kind, name, _ in members)
        code = f"typedef struct {{ {body}char end; }} {struct};\n"
        arguments = [f"given->{name}" for _, name, _ in members]
        if "..." in signature:
            arguments[-1] += ' ? "text" : NULL'
        call = f"{function}({', '.join(arguments)})"
    value = call if "*" in result else SUCCESS.get(result, "{} > 0").format(call) + ' ? "" : NULL'
    code += f"static const void *call_{function}(const void *arguments)\n"
    code += f"{{ const {struct} *given = arguments; (void)given; return {value}; }}\n"
    code += f"static const api_field fields_{function}[] = {{\n"
    for kind, name, _ in members:
        code += f'    {{"{name}", "{kind}", offsetof({struct}, {name}), sizeof((({struct} *)0)->{name})}},\n'
    code += "    {0}};\n"
    name = function.removesuffix("_ex")
    return code, f'{{"{name}", "{result}", call_{function}, fields_{function}, sizeof({struct}), {int(bool(options))}}},\n'


def main(output, folder):
    headers = Headers(folder)
    code, rows = zip(*(describe(*function, headers.structs) for function in headers.functions))
    Path(output).write_text(
        f'#include "tests/api/api.h"\n{"".join(code)}const api_function api_functions[] = {{\n{"".join(rows)}{{0}}}};\n'
    )


main(*sys.argv[1:])
