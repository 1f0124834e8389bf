"""Whether YARN gives what Spark asks for: admission, limits, how containers fit, and who else is there."""

from collections.abc import Callable

from tuning_assistant.advice.rule import Judge, Rule, Topic, rule

# Findings of equal severity and gain come in this order. A rule that is not listed comes after these.
ORDER = (
    "abandoned-start",
    "max-allocation",
    "am-limit",
    "cannot-start",
    "memory-full-vcores-idle",
    "user-limit",
    "queue-max",
    "nodes-out",
    "node-fit",
    "am-displaces-executor",
    "rounding-waste",
    "own-applications",
    "other-tenants",
    "crowding-others",
    "labelled-nodes",
    "nodes-full",
    "vcores-not-counted",
)


def yarn_rule(id: str, *, topic: Topic = "YARN", reads: str, threshold: str, fix: str) -> Callable[[Judge], Rule]:
    """Make a rule that stays quiet unless the master is YARN."""
    make = rule(id, topic=topic, reads=reads, threshold=threshold, fix=fix)
    return lambda judge: make(lambda context: judge(context) if context.on_yarn else None)
