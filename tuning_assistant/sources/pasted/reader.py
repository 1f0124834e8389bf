"""From pasted text to a snapshot."""

import re
from collections.abc import Iterable

from tuning_assistant.errors import SourceError
from tuning_assistant.privacy.secrets import HIDDEN
from tuning_assistant.privacy.settings import hide_secrets, secret_values
from tuning_assistant.privacy.text import safe_lines, safe_text
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.snapshot.pasted import Asked, Pasted
from tuning_assistant.sources import emr
from tuning_assistant.sources.pasted import (
    clusters,
    code,
    commands,
    hadoop_xml,
    jdbc,
    lifetime,
    noise,
    precedence,
    properties,
)
from tuning_assistant.sources.pasted.description import with_described_cluster
from tuning_assistant.sources.pasted.document import Document, Entry
from tuning_assistant.sources.pasted.plans import printed_plans
from tuning_assistant.sources.yarn.description import of_workers

MAX_CHARS = 2_000_000
MAX_MESSAGE_CHARS = 2_000
_MAX_KEY_CHARS = 300
_MAX_SECRETS_SOUGHT = 200
_TROUBLE = re.compile(r"Exception|Error\b|[Kk]illed|[Ee]xit (?:code|status)|exceed|above the max|[Dd]iagnostics")
_LOG = re.compile(
    rf"{_TROUBLE.pattern}|\b(?:INFO|WARN|WARNING|ERROR|FATAL)\b|Traceback"
    r"|^\s+at [\w.$]+\(|(?:application|container)_e?\d+_\d"
)
_VERSION = re.compile(r"(?:Spark version|/_/ +version) (\d\.\d{1,2}\.\d{1,2}(?:-amzn-\d{1,2})?)")
_SCHEDULERS = {
    "Airflow": re.compile(
        r"Spark-Submit cmd|\{\{?(?:spark_submit\w*|taskinstance)\.py:|SparkSubmitOperator|\bairflow\."
    ),
    "Oozie": re.compile(r"uri:oozie:|org\.apache\.oozie"),
    "cron": re.compile(r"^(?:[\d*/,-]{1,20} +){5}[^\n]{0,200}spark-submit", re.M),
}
# These hand a job to the cluster, so its driver is not on the scheduler's machine in any deploy mode.
_REMOTE = re.compile(r"add-steps|command-runner\.jar|\b(?:Emr|Dataproc|Livy|SSH)\w{0,40}Operator\(")
_NOT_MODELLED = {
    "Dataproc's driver pools": re.compile(r"--driver-(?:pool|required)-|auxiliaryNodeGroups"),
    "EMR's node labels for ApplicationMasters": re.compile(r"yarn\.node-labels\.am\."),
    "Kyuubi's profiles and advisors": re.compile(r"kyuubi\.session\.conf\.(?:profile|advisor)"),
}
_QUOTED_CODE = re.compile(r"(?=[- >\d]{6}\d )(?: {2,}|-+> )\d+ ")  # as IPython numbers it in a traceback
_OTHER_PROPERTY = re.compile(r"\s*([\w-]{1,60}(?:\.[\w-]{1,60}){1,20})\s+(\S+)\s*")
_YARN_KEPT = ("yarn.scheduler.", "yarn.resource-types", "yarn.nodemanager.", "yarn.resourcemanager.scheduler.")


def read_text(text: str) -> Snapshot:
    """Return what a text says about one application. `pasted.is_recognised` is False if it says nothing.

    >>> read_text("spark-submit --executor-memory 8g job.py").conf["spark.executor.memory"]
    '8g'
    """
    if not isinstance(text, str):
        raise SourceError(f"Pasted text is a str, not a {type(text).__name__}. For a file, use Path(name).read_text().")
    if text.startswith('{"Event":"SparkListener'):
        raise SourceError("This is an event log. Open it with ta.load(path), or with `tuning-assistant diagnose`.")
    if len(text) > MAX_CHARS:
        raise SourceError(
            f"The text has {len(text):,} characters, and at most {MAX_CHARS:,} are read. "
            "Paste the command and the part around the first error."
        )
    rest, plans = printed_plans(noise.without_prefixes(text))
    document = Document(*noise.plain_lines(rest))
    whole = document.text
    clusters.read_cluster(document)
    for reader in (hadoop_xml.read_xml, commands.read_commands, properties.read_comments, jdbc.read_urls):
        reader(document)
        document.next_reader()
    # These two look at the same text: a SET statement may be inside one of the code's strings.
    properties.read_statements(document)
    events = code.read_code(document)
    document.next_reader()
    for reader in (properties.read_properties, properties.read_mentions):
        reader(document)
        document.next_reader()

    jdbc.apply_servers_lists(document)
    maximized = emr.maximizing(whole)
    entries = sorted(
        (entry for entry in document.entries if len(entry.key) <= _MAX_KEY_CHARS), key=lambda each: each.at
    )
    lifetime.mark_late(document, events, whole)
    conf = precedence.settle(entries)
    if conf.get("spark.master") == "yarn-cluster":
        conf.setdefault("spark.submit.deployMode", "cluster")
    if document.is_python:
        conf.setdefault("spark.yarn.isPython", "true")

    own_rule = {key: conf[key] for key in ("spark.redaction.regex",) if key in conf}
    asked = tuple(_asked(document, entry, own_rule) for entry in entries)
    secrets = [each for entry in entries if entry.value for each in secret_values(own_rule | {entry.key: entry.value})]
    messages = safe_lines(_messages(document.remaining(), set(secrets)), MAX_MESSAGE_CHARS)
    version = _VERSION.search(whole)
    is_for_a_platform = document.launcher == "gcloud" or emr.is_meant(whole) or re.search(jdbc.SCHEME, whole)
    snapshot = Snapshot(
        source="text",
        conf=hide_secrets(conf),
        spark_version=version[1] if version else None,
        user=document.user,
        dataproc_image=document.image,
        messages=messages,
        pasted=Pasted(
            asked=asked,
            yarn=hide_secrets(
                {key: value for key, value in of_workers(document.yarn).items() if key.startswith(_YARN_KEPT)}
            ),
            workers=document.workers,
            secondary_workers=document.secondary_workers,
            machine=safe_text(document.machine.rpartition("/")[2]),
            secondary_machine=safe_text(document.secondary_machine.rpartition("/")[2]),
            master_machine=safe_text(document.master_machine.rpartition("/")[2]),
            on_emr=emr.is_meant(whole),
            serverless=document.serverless,
            autoscales=document.autoscales,
            faults=tuple(dict.fromkeys(document.faults)),
            launcher=document.launcher or "%%configure" * ("%%configure" in whole),
            application=safe_text(document.application),
            scheduler=next(
                (name for name, sign in _SCHEDULERS.items() if sign.search(text) and not _REMOTE.search(text)), ""
            ),
            plans=plans,
            has_log=any(_LOG.search(line) for line in messages),
        ),
        assumed=(
            *(document.notes if asked or is_for_a_platform else ()),
            *_unknown_values(asked),
            *maximized,
            *(note("pasted-not-modelled", what=what) for what, sign in _NOT_MODELLED.items() if sign.search(whole)),
        ),
    )
    return with_described_cluster(snapshot)


def _asked(document: Document, entry: Entry, own_rule: dict[str, str]) -> Asked:
    value = entry.value and hide_secrets(own_rule | {entry.key: entry.value})[entry.key]
    return Asked(
        key=entry.key if re.fullmatch(r"[\w.:<>*\[\]/@-]+", entry.key) else safe_text(entry.key),
        value=value,
        origin=entry.origin,
        line=document.line_at(entry.at),
        option=entry.option,
        outcome=entry.outcome,
        session=entry.session,
    )


def _unknown_values(asked: Iterable[Asked]) -> list[Note]:
    keys = tuple(dict.fromkeys(each.key for each in asked if each.outcome == "unknown"))
    return [note("pasted-values-unknown", keys=keys)] if keys else []


def _messages(lines: Iterable[tuple[str, bool]], secrets: set[str]) -> Iterable[str]:
    """What is left of a command or of code is dropped, unless it tells of trouble."""
    known = sorted(secrets, key=len, reverse=True)
    known_secret = re.compile("|".join(map(re.escape, known[:_MAX_SECRETS_SOUGHT])) or "(?!)")
    for line, touched in lines:
        other = _OTHER_PROPERTY.fullmatch(line[:MAX_MESSAGE_CHARS])
        if not re.search(r"\w", line) or _QUOTED_CODE.match(line) or (touched and not _TROUBLE.search(line)):
            yield ""
        elif other and hide_secrets({other[1]: other[2]})[other[1]] == HIDDEN:
            yield f"{other[1]} {HIDDEN}"
        else:
            yield known_secret.sub(HIDDEN, (line.strip() if touched else line)[: MAX_MESSAGE_CHARS + 500])
