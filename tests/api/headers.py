"""What the public headers declare."""

import re
from pathlib import Path


def fields(declarations):
    """The type, name and dimensions of each thing that C declarations declare."""
    for declaration in declarations:
        first, *others = declaration.split(",")
        base, declarator = re.fullmatch(r"\s*((?:const )?\w+)\s+(.*)", first).groups()
        for text in [declarator, *others]:
            stars, name, dimensions = re.fullmatch(r"\s*(.*?)(\w+)((?:\[\w+\])*)\s*", text).groups()
            yield f"{base} {stars}".strip(), name, dimensions


def parameters(text):
    return list(fields(one for one in text.split(",") if one.strip() not in ("void", "...")))


class Headers:
    def __init__(self, folder):
        text = "".join(header.read_text() for header in sorted(Path(folder).rglob("*.h")))
        text = re.sub(r"/\*.*?\*/|\\\n", " ", text, flags=re.S)
        self.macros = [" ".join(line.split()) for line in re.findall(r"^#define ((?:mr|MR)_.*)", text, flags=re.M)]
        text = " ".join(re.sub(r"^#.*", "", text, flags=re.M).split())
        self.functions = re.findall(r"MR_API (.*?) ?(\w+)\( ?(.*?)\)", text)
        self.callbacks = re.findall(r"typedef ([\w *]+?) ?(\w+_fn)\((.*?)\)", text)
        self.enums = {name: [one.strip() for one in body.split(",") if one.strip()] for name, body in re.findall(r"enum (\w+) \{(.*?)\}", text)}
        self.structs = {
            name: list(fields(body.split(";")[:-1])) for name, body in re.findall(r"struct (\w+) \{(.*?)\}", text)
        }
        self.structs |= {alias: self.structs[name] for name, alias in re.findall(r"typedef (\w+_options) (\w+);", text)}
        self.handles = re.findall(r"typedef struct (\w+) \1;", text)
