"""The output of `explain()`, wherever it stands in a pasted text."""

import re
import textwrap

from tuning_assistant.snapshot.plans import Operator
from tuning_assistant.sources.plans.operators import operators
from tuning_assistant.sources.plans.text import HEADING, read_plan

_MOST_PLANS = 20
_QUOTING = re.compile(r"^(> ?|\|(?=\S*== ))", re.M)
_START = re.compile(rf"(?:== Parsed Logical Plan ==.*?)?{HEADING}|^(?= *AdaptiveSparkPlan isFinalPlan)", re.S | re.M)
# A tree ends at a blank line, unless the numbered details of the formatted mode follow.
_END = re.compile(r"\n[ \t]*\n(?!\s*(\(\d+\) |=====|Subquery:|$))|\n```|\n(?=== P)")


def printed_plans(text: str) -> tuple[str, tuple[tuple[Operator, ...], ...]]:
    """Return the text with blank lines in place of its plans, whose literals are table data, and the plans."""
    if HEADING not in text and "AdaptiveSparkPlan isFinalPlan" not in text:
        return text, ()
    text = _QUOTING.sub("", text.replace("\xa0", " "))
    plans, rest, at = list[tuple[Operator, ...]](), list[str](), 0
    while len(plans) < _MOST_PLANS and (start := _START.search(text, at)):
        end = found.start() if (found := _END.search(text, start.end() + 1)) else len(text)
        if root := read_plan(textwrap.dedent(text[start.end() : end])):
            plans.append(operators(root, ()))
        rest += [text[at : start.start()], "\n" * text.count("\n", start.start(), end)]
        at = end
    return "".join([*rest, text[at:]]), tuple(plans)
