"""What `deltad --help` and `deltactl [COMMAND] --help` say, taken apart."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    """A command, an option or an exit status."""

    name: str
    takes: str
    meaning: str


class Help(NamedTuple):
    prose: list[str]
    """The paragraphs that are neither the usage nor a list."""
    commands: list[Row]
    options: list[Row]
    statuses: list[Row]


def _rows(lines: list[str]) -> list[Row]:
    rows: list[Row] = []
    for line in lines:
        if line.startswith("    ") and rows:
            rows[-1] = rows[-1]._replace(meaning=f"{rows[-1].meaning} {line.strip()}".strip())
            continue
        term, _, meaning = line.strip().partition("  ")
        name, _, takes = term.partition(" ")
        if not re.fullmatch(r"[a-z0-9-]+", name):
            raise ValueError(f"not a row of a help's list: {line!r}")
        rows.append(Row(name, takes, meaning.strip()))
    return rows


def read(program: Path, *command: str) -> Help:
    text = subprocess.check_output([program.absolute(), *command, "--help"], encoding="utf-8")
    found = Help([], [], [], [])
    lists = {"Commands:": found.commands, "Options:": found.options, "Exit status:": found.statuses}
    for paragraph in text.rstrip().split("\n\n")[1:]:
        lines = paragraph.splitlines()
        if lines[0] in lists:
            lists[lines[0]] += _rows(lines[1:])
        elif not command and lines[0].startswith("  --"):
            found.options.extend(_rows(lines))
        else:
            found.prose.append(paragraph)
    if not found.options:
        raise ValueError(f"found no options in the help of {program.name}")
    return found
