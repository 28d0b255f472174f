"""Lines that start with `#`: comments, W3C directives, and the header of each entry in a slow query log."""

import re

from .structured import COMMENTS, W3c
from .traces import LONGEST_ENTRY_LINES

_FIELDS = re.compile(r"^#Fields:(.*\bsc-status\b.*)", re.MULTILINE)
_DIRECTIVE = re.compile(r"#(?:Software|Version|Date|Start-Date|End-Date|Remark|Fields):")
# What is in Docker's envelopes need not be JSON.
_STARTS_AS_JSON = re.compile(rf'(?:\s*+(?:{"|".join(COMMENTS)}).*+\n)*+\s*+\{{\s*+"(?!.*"std(?:out|err)")')
_START = r"# (?:Time: [0-9]{4}|User@Host: |Query_time: )"
_QUERY_START = re.compile(f"^{_START}", re.MULTILINE)
_QUERY = re.compile(
    rf"^(?:(?P<header>{_START}.*+\n(?:(?:#(?! administrator command).*+|use \S+;|SET \S*timestamp=\S+;)\n)*+)"
    rf"(?P<statement>(?:(?!{_START}).*+(?<!;)\n)*+(?:(?!{_START}).++|))"
    # Statements after an entry's first, and what the server writes when it opens the file.
    r"|.*+(?:(?<=;)|(?<= started with:))|(?:(?i:tcp port): |Time ++Id ++Command).*+)",
    re.MULTILINE,
)
_LITERAL = re.compile(r"""'(?:[^'\\]++|\\.|'')*+'?|"(?:[^"\\]++|\\.)*+"?""")


class Headers:
    """Of one file, which begins with `head`."""

    def __init__(self, head: str) -> None:
        self._is_json, self._has_queries = bool(_STARTS_AS_JSON.match(head)), bool(_QUERY_START.search(head))
        self.fields: list[str] = next((names.split() for names in _FIELDS.findall(head)), [])
        """The names in the last `#Fields` line."""
        self.unfinished: list[str] = []
        """The lines of a slow query whose statement has yet to end."""

    def take_out(self, text: str, lines: list[str]) -> list[tuple[int, W3c]]:
        """Blank such lines. Returns the places from which on rows have a W3C format. `text` holds all the lines."""
        formats = [(0, W3c(self.fields))] if self.fields else []
        self._has_queries |= "#" in text and bool(_QUERY_START.search(text))
        if self._has_queries:
            self._join_queries(lines)
        comments = COMMENTS if self._is_json or _STARTS_AS_JSON.match(text) else ()
        for place, line in enumerate(lines if "#" in text or (comments and min(lines, default="") < "{") else ()):
            if line[:1] in "#/`" and (line.startswith(comments) or _DIRECTIVE.match(line)):
                lines[place] = ""
                if match := _FIELDS.match(line):
                    self.fields = match[1].split()
                    formats.append((place, W3c(self.fields)))
        return formats

    def _join_queries(self, lines: list[str]) -> None:
        """Put each entry on its last line, as its header, a tab, and its statement without string literals.

        A statement without a semicolon ends with the first line of the next entry.
        """
        text, self.unfinished = "\n".join([*self.unfinished, *map(str.rstrip, lines), ""]), []

        def on_one_line(match: re.Match[str]) -> str:
            whole, header, statement = match.group(0, "header", "statement")
            blanks = "\n" * whole.count("\n")
            if header and match.end() == len(text):
                self.unfinished = whole.split("\n")[:-1][:LONGEST_ENTRY_LINES]
                return blanks
            entry = statement and header.replace("\t", " ") + "\t" + _LITERAL.sub("?", statement.rstrip())
            return blanks + (entry or "").replace("\n", " ")

        lines[:] = _QUERY.sub(on_one_line, text).split("\n")[-len(lines) - 1 : -1]
