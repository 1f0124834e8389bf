"""A statement's literals are table data, so only its shape may be kept."""

import re

_SQL = re.compile(
    r"\b(select\b.*\b(from|where)|insert (into|overwrite)|merge into|delete from|update (\S+ ){1,3}set|copy into"
    r"|cache table|partition ?\("
    r"|where \S+ ?([=<>!]|in\b|like\b)|(create|alter|replace) (\w+ ){0,3}(table|view))"
    r"|^\W*(select|values|call|with \w+ as)\b|^\W*set \S+ ?=|^Spark Connect",
    re.I | re.S,
)
_LITERAL = re.compile(
    r"""(?P<name>`[^`]*`) | --[^\n]* | /\*(?!\+).*?(?:\*/|\Z) | '(?:[^'\\]|\\.)*(?:'|\Z) | "(?:[^"\\]|\\.)*(?:"|\Z)
      | (?<![\w#])\d[\w.]*""",
    re.X | re.S,
)
_PARTITION = re.compile(r"(?<=PartitionData\{)[^}]*|(?<= files in partition \()[^)]*")  # in a compaction's name
_FOLDER = re.compile(r"(?<=/)(\w+)=[^/\s]+(?:(?: [^/\s:]+){1,3}(?=/))?")
_READ_CHARS = 5000


def without_literals(text: str) -> str:
    """Return a name or a description as it is or, if it is SQL, with a ? for each literal and comment.

    >>> without_literals("SELECT * FROM c WHERE email = 'a@example.com' AND age > 30")
    'SELECT * FROM c WHERE email = ? AND age > ?'
    >>> without_literals("Rewriting 8 files (BIN-PACK, file group 1/20, PartitionData{country=Peru} (1/1))")
    'Rewriting 8 files (BIN-PACK, file group 1/20, PartitionData{?} (1/1))'
    """
    text = _PARTITION.sub("?", without_partitions(text))
    head = text[:_READ_CHARS]
    return _LITERAL.sub(lambda match: match["name"] or "?", head) if _SQL.search(" ".join(head.split())) else text


def without_partitions(text: str) -> str:
    """
    >>> without_partitions("gs://lake/orders/customer=Ann Lee/part-0")
    'gs://lake/orders/customer=*/part-0'
    """
    return _FOLDER.sub(r"\1=*", text)
