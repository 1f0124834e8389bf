"""Every application that a ResourceManager still remembers."""

import time

from msgspec import Struct

from tuning_assistant.privacy.text import safe_label, safe_text
from tuning_assistant.snapshot.cluster import Whole
from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.snapshot.surveyed import Listed
from tuning_assistant.sources.io.http import Endpoint

_OUTCOMES = {"SUCCEEDED": "finished", "ENDED": "finished", "FAILED": "failed", "KILLED": "interrupted"}
_USUALLY_KEPT = 1000  # yarn.resourcemanager.max-completed-applications


class _App(Struct, rename="camel"):
    id: str
    name: str = ""
    user: str = ""
    queue: str = ""
    application_type: str = ""
    application_tags: str = ""
    final_status: str = "UNDEFINED"
    started_time: Whole = 0
    launch_time: Whole = 0
    finished_time: Whole = 0
    memory_seconds: int = 0
    vcore_seconds: int = 0


class _Apps(Struct):
    app: list[_App] = []


class _Reply(Struct):
    apps: _Apps | None = None


class _Info(Struct, rename="camel"):
    started_on: Whole = 0


def list_applications(rm: Endpoint, since: int) -> tuple[list[Listed], list[Note]]:
    """Return the applications, and notes on what is missing. YARN's `queue` filter compares strings, so is not used."""
    info = rm.get("/ws/v1/cluster/info", type=dict[str, _Info]).get("clusterInfo", _Info())
    params = {"deSelects": "resourceRequests"}
    apps = (rm.get("/ws/v1/cluster/apps", params, type=_Reply, patience_seconds=120).apps or _Apps()).app
    ends, notes = [app.finished_time for app in apps if app.finished_time], []
    if len(ends) >= _USUALLY_KEPT and min(ends) > since:
        notes.append(note("rm-forgot", count=len(ends), at=min(ends)))
    elif min([info.started_on, *ends]) == info.started_on > since:
        notes.append(note("rm-restarted", at=info.started_on))
    if hidden := sum(not app.started_time for app in apps):
        notes.append(note("rm-hides-times", count=hidden))
    return [_listed(app, int(time.time() * 1000)) for app in apps], notes


def _listed(app: _App, now: int) -> Listed:
    return Listed(
        id=safe_text(app.id),
        name=safe_label(app.name),
        user=app.user,
        queue=app.queue,
        kind=app.application_type,
        tags=tuple(safe_label(tag) for tag in app.application_tags.split(",") if tag),
        outcome=_OUTCOMES.get(app.final_status, "unfinished"),
        started_at=app.started_time,
        launched_at=app.launch_time,
        ended_at=max(app.finished_time or now, app.started_time),
        mb_seconds=max(app.memory_seconds, 0),
        vcore_seconds=max(app.vcore_seconds, 0),
    )
