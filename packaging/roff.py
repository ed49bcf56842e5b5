"""The part of Markdown that the manual uses, as man(7) source."""

import re
from collections.abc import Iterator


def escape(text: str) -> str:
    glyphs = {"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "~": r"\(ti", "`": r"\(ga"}
    text = "".join(glyphs.get(c, c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)
    return re.sub(r"(?m)^\.", r"\\&.", text)


def inline(text: str) -> str:
    """Code and emphasis become bold, and a link its words."""
    text = re.sub(r"\[([^][]+)\]\([^)]+\)", r"\1", " ".join(text.split()))
    pieces = re.split(r"(`[^`]+`|\*\*[^*]+\*\*)", text)
    return "".join(
        rf"\fB{escape(piece[1:-1] if piece[0] == '`' else piece[2:-2])}\fR"
        if i % 2
        else escape(piece)
        for i, piece in enumerate(pieces)
    )


def example(text: str) -> str:
    return f".PP\n.RS 4\n.nf\n{escape(text)}\n.fi\n.RE"


def item(term: str, meaning: str) -> str:
    """Both are roff already."""
    return f".TP\n{term}\n{meaning}"


def _table(block: str) -> Iterator[str]:
    """Each row is an item: its first cell the term, its last the text, and others by title."""
    titles, _, *rows = (
        [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in block.splitlines()
    )
    for term, *middle, last in rows:
        notes = [f"{title}: {cell}" for title, cell in zip(titles[1:-1], middle, strict=True)]
        yield item(inline(term), "\n.br\n".join(map(inline, [last, *notes])))


def from_markdown(text: str) -> Iterator[str]:
    for i, part in enumerate(re.split(r"(?m)^```.*\n", text)):
        if i % 2:
            yield example(part.rstrip())
            continue
        for block in filter(None, map(str.strip, part.split("\n\n"))):
            if heading := re.fullmatch(r"(#+) (.*)", block):
                title = escape(heading[2].replace("`", ""))
                yield f'.{"SS" if len(heading[1]) > 2 else "SH"} "{title}"'
            elif block.startswith("|"):
                yield from _table(block)
            elif block.startswith("- "):
                yield from (f".IP \\(bu 2\n{inline(point)}" for point in block[2:].split("\n- "))
            else:
                yield f".PP\n{inline(block)}"
