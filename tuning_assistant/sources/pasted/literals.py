"""The values that code spells out. Anything that would have to be computed is unknown."""

import re
from collections import defaultdict

from tuning_assistant.sources.pasted.document import has_hole
from tuning_assistant.sources.pasted.tokens import Token, tokenize

_CONSTANTS = {"True": "true", "true": "true", "TRUE": "true", "False": "false", "false": "false", "FALSE": "false"}
_NOTHING = Token("", "", 0, 0)
_MAX_VALUE_TOKENS = 40
_KEY_MARKS = (":", "->", "=")
_FIELD = re.compile(r"\$?\{(\w+)\}|\$(\w+)")  # in an f-string, or in Scala's s-string


class Code:
    def __init__(self, text: str) -> None:
        self._text = text
        self.tokens = tokenize(text)
        self._known: dict[str, str] = {}  # empty while the variables themselves are read
        self._known = self._constants()

    def at(self, index: int) -> Token:
        return self.tokens[index] if 0 <= index < len(self.tokens) else _NOTHING

    def texts(self, start: int, end: int) -> str:
        return "".join(self.at(index).text[:40] for index in range(start, end))

    def _constants(self) -> dict[str, str]:
        """Return the variables that are only ever given one literal."""
        values: defaultdict[str, set[str | None]] = defaultdict(set)
        for index, token in enumerate(self.tokens):
            if token.kind != "name" or self.at(index - 1).text in ("(", ",", "."):
                continue
            if self.at(index + 1).text == "=":
                value, known, _ = self.value(index + 2)
                values[token.text].add(value if known else None)
            elif self.texts(index + 1, index + 3) in ("+=", "-=", "*=", "/=") or self.at(index - 1).text == "for":
                values[token.text].add(None)
        return {name: value for name, (value, *others) in values.items() if value is not None and not others}

    def _term(self, index: int) -> tuple[str | None, bool, int]:
        """Return a literal, a known variable or its text, whether that is text and no number, and where it ends."""
        token = self.at(index)
        if token.kind == "name" and self.texts(index, index + 2) == "str(" != self.texts(index + 2, index + 4):
            value, _, end = self._term(index + 2)
            return (value, True, end + 1) if self.at(end).text == ")" else (None, True, end)
        if token.kind == "template":
            filled = _FIELD.sub(lambda field: self._known.get(field[1] or field[2], field[0]), token.text)
            return None if re.search(r"[{$]", filled) else filled, True, index + 1
        if token.kind == "number":
            return token.text.replace("_", "").removesuffix("L"), False, index + 1
        value = token.text if token.kind == "string" else _CONSTANTS.get(token.text) or self._known.get(token.text)
        return value, token.kind == "string" or not (value or "").lstrip("-").isdecimal(), index + 1

    def value(self, index: int, *, in_brackets: bool = False) -> tuple[str, bool, int]:
        """Return the value that starts here, whether it is known, and where it ends."""
        index += 2 * (self.texts(index, index + 2) == "value=")
        value, is_text, end = self._term(index)
        while value is not None and end - index < _MAX_VALUE_TOKENS:
            added = self.at(end).text == "+"
            beside = (
                is_text and in_brackets and self.at(end).kind == "string" and self.at(end + 1).text not in _KEY_MARKS
            )
            if not (added or beside):
                break
            more, more_is_text, end = self._term(end + added)
            value, is_text = (value + more if more is not None and (is_text or more_is_text) else None), True
        last, following = self.at(end - 1), self.at(end)
        next_line = "\n" in self._text[last.end : following.start] and following.text not in ("+", "*", ".", "%")
        whole = following.text in (",", ")", "]", "}", ";", "") or next_line
        if value is not None and whole and not has_hole(value):
            return value, True, last.end
        return "", False, max(last.end, self.at(index - 1).end)
