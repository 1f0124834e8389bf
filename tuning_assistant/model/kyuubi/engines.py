"""What Kyuubi's share level and pool size come to: how many engines start, and what they get between them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from tuning_assistant.errors import SettingError
from tuning_assistant.model import kyuubi, yarn
from tuning_assistant.model.demand import Demand
from tuning_assistant.model.grant import Grant
from tuning_assistant.model.yarn.equal_applications import EqualApplications, start_equal
from tuning_assistant.privacy.secrets import HIDDEN
from tuning_assistant.snapshot.cluster import Application, Cluster
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.snapshot.workload import Job, Workload
from tuning_assistant.spark.kyuubi_values import (
    DO_AS,
    POOL_NAME,
    POOL_SIZE,
    POOL_WINS,
    SHARE_LEVEL,
    SUBDOMAIN,
    THRESHOLD,
    canonical,
    checked,
)
from tuning_assistant.spark.settings import Changes, spelled
from tuning_assistant.units import counted

POOL_THRESHOLD = 9  # the default
MODELLED = (SHARE_LEVEL, POOL_SIZE, SUBDOMAIN, DO_AS, THRESHOLD, POOL_WINS)
ASSUMED_CONNECTIONS = 3
MAX_ENGINES = 50  # each is a step of the prediction
_DEFAULTS = {SHARE_LEVEL: "USER", POOL_SIZE: "-1", DO_AS: "true", THRESHOLD: str(POOL_THRESHOLD), POOL_WINS: "false"}
_STOPS = {
    "requested": "each gets what it asks for",
    "max-executors": "each stops at its maxExecutors",
    "tasks": "each has all that its tasks can use",
    "node-memory": "node memory stops more",
    "node-vcores": "the nodes' vcores stop more",
    "queue-max": "the queue's maximum stops more",
    "user-limit": "they share one user limit",
}
_HOLDS_BACK = {
    "am-limit": "the AM limit",
    "max-apps": "the limit on applications",
    "user-limit": "the user limit",
    "queue-max": "the queue's maximum",
    "node-memory": "node memory",
    "node-vcores": "the nodes' vcore count",
}


@dataclass(frozen=True)
class Engines:
    """One user's engines, when all of them are busy."""

    share_level: str
    wanted: int  # that Kyuubi would launch
    started: int  # that YARN is sure to start
    executors: int  # in all, sure
    executors_high: int  # higher only where placement or arrival order decides
    executors_each: int  # if they shared evenly, which YARN does not promise
    binding: tuple[str, ...]  # the limits that stop more engines or executors
    sentence: str


class Gateway:
    """How Kyuubi shares engines today, as far as a snapshot shows it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.engine = kyuubi.engine_of(snapshot)

    def _listed(self, app: Application) -> kyuubi.Engine | None:
        return kyuubi.listed_engine(app, kyuubi.setting(self._snapshot.conf, POOL_NAME))

    @cached_property
    def siblings(self) -> list[Application]:
        """The other engines of this one's pool, or of its user's other connections."""
        own, snapshot = self.engine, self._snapshot
        if not (own and snapshot.cluster and (own.share_level == "CONNECTION" or own.pool_index is not None)):
            return []
        queue = next((app.queue for app in snapshot.cluster.applications if app.id == snapshot.app_id), None)
        return [
            app
            for app in snapshot.cluster.applications
            if (app.id != snapshot.app_id and app.user == snapshot.user and app.queue == queue)
            and (other := self._listed(app))
            and (other.share_level, other.user, other.type) == (own.share_level, own.user, own.type)
            and (other.pool_index is None) == (own.pool_index is None)
        ][: MAX_ENGINES - 1]

    @cached_property
    def today(self) -> dict[str, str]:
        """The MODELLED settings in effect. What an engine's settings leave out, its name may tell."""
        shown, engine = {}, self.engine
        if engine and engine.pool_index is not None:
            indexes = [other.pool_index or 0 for app in self.siblings if (other := self._listed(app))]
            shown[POOL_SIZE] = str(max([engine.pool_index, *indexes]) + 1)
        elif engine and (engine.subdomain not in (None, "default") or kyuubi.setting(self._snapshot.conf, SUBDOMAIN)):
            shown[SUBDOMAIN] = str(engine.subdomain)
        if engine and engine.user and self._snapshot.user not in (None, engine.user):
            shown[DO_AS] = "false"
        for key in (POOL_SIZE, DO_AS, THRESHOLD, POOL_WINS):
            if (value := canonical(key, kyuubi.setting(self._snapshot.conf, key) or "")) is not None:
                shown[key] = value
        return _DEFAULTS | shown | ({SHARE_LEVEL: engine.share_level} if engine and engine.share_level else {})

    @cached_property
    def statements_at_once(self) -> int:
        return statements_at_once(self._snapshot.work)

    def real_changes(self, asked: Mapping[str, object]) -> tuple[dict[str, str | None], Mapping[str, object]]:
        """Separate Kyuubi's keys from Spark's. The first are validated, and named as the server reads them."""
        if not isinstance(asked, Mapping) or not (ours := {k: v for k, v in asked.items() if _is_kyuubis(k)}):
            return {}, asked
        changes = {}
        for given_key, value in spelled(ours).items():
            key = given_key.removeprefix("spark.")
            key = kyuubi.CURRENT_KEYS.get(key, key)
            if key == "kyuubi.engine.session.timeout" and value is not None:
                raise SettingError(f"Kyuubi has no {key}. Write kyuubi.session.engine.idle.timeout.")
            value = None if value is None else checked(key, value)
            now = self.today.get(key) if key in MODELLED else kyuubi.setting(self._snapshot.conf, key)
            planned = _DEFAULTS.get(key) if value is None else value
            # A pool of one would only give the one engine another subdomain, which is not worth starting it again.
            no_pool = key == POOL_SIZE and max(int(now or 0), int(planned or 0)) <= 1
            if self.engine is None or not (planned == now or no_pool):
                changes[key] = value
        return changes, {key: value for key, value in asked.items() if key not in ours}

    def sharing(self, changes: Changes) -> "Sharing | None":
        """Return the sharing under these changes; None if neither they nor the snapshot involve Kyuubi."""
        if self.engine is None and not any(key in changes for key in MODELLED):
            return None
        settings = {**self.today, **{key: changes[key] or _DEFAULTS.get(key) for key in MODELLED if key in changes}}
        return Sharing(self, self._snapshot, {key: value for key, value in settings.items() if value})


@dataclass(frozen=True, eq=False)
class Sharing:
    """The MODELLED settings under one plan, and what follows from them. Mirrors EngineRef."""

    gateway: Gateway
    snapshot: Snapshot
    settings: dict[str, str]

    @property
    def level(self) -> str:
        return self.settings[SHARE_LEVEL]

    @property
    def is_changed(self) -> bool:
        return self.settings != self.gateway.today

    @property
    def yarn_user(self) -> str | None:
        """Whom YARN charges; None for a user whose name is not known, and who is taken to hold nothing."""
        now, planned, engine = _launcher(self.gateway.today), _launcher(self.settings), self.gateway.engine
        if planned == now:
            return self.snapshot.user
        served = _launcher(self.gateway.today | {DO_AS: "true"})
        return engine.user if engine and planned == served else None

    @property
    def wanted(self) -> int:
        """How many engines Kyuubi launches for one user."""
        if self.level == "CONNECTION":
            return self._connections[0]
        return 1 if self._pool_is_ignored else max(min(int(self.settings[POOL_SIZE]), self._threshold), 1)

    def assumptions(self) -> Iterator[Note]:
        size, engine = int(self.settings[POOL_SIZE]), self.gateway.engine
        if self.level == "CONNECTION":
            yield note(self._connections[1], count=self._connections[0])
            if size > 1:
                yield note("pool-per-connection")
        elif size > 1 and self._pool_is_ignored:
            yield note("pool-ignored")
        elif size > self._threshold:
            yield note("pool-capped", size=self._threshold)
        elif size > 1 and not self.is_changed and not kyuubi.setting(self.snapshot.conf, POOL_SIZE):
            yield note("pool-from-names", size=size)
        if self.wanted > 1:
            yield note("engines-alike")
        if self.is_changed and engine and engine.share_level is None:
            yield note("share-level-unknown")
        if self.yarn_user is None and self.snapshot.user:
            yield note("engines-user", user=_launcher(self.settings))

    def engines(self, cluster: Cluster | None, request: yarn.Request, demand: Demand, grant: Grant) -> Engines:
        """`grant` is what one engine gets on `cluster`."""
        wanted, each = self.wanted, demand.target
        if cluster is None:
            launched = EqualApplications(wanted, grant.executors * wanted, grant.executors * wanted, ())
            each = grant.executors
        else:
            emptied = yarn.without(cluster, [app.id for app in self.gateway.siblings])
            launched = start_equal(emptied, request, wanted, demand.initial)
        content = launched.started and each is not None and each * launched.started <= launched.executors_high
        asked = tuple(ceiling.limit for ceiling in demand.ceilings if ceiling.executors == each) or ("requested",)
        stops = (*(asked if content else ()), *launched.binding)
        return Engines(
            share_level=self.level,
            wanted=wanted,
            started=launched.started,
            executors=launched.executors,
            executors_high=launched.executors_high,
            executors_each=launched.executors // max(launched.started, 1),
            binding=tuple(dict.fromkeys([*filter(None, [launched.held_back_by]), *stops])),
            sentence=_sentence(self._occasion, wanted, launched, stops, checked=cluster is not None),
        )

    @property
    def _occasion(self) -> str:
        if self.level == "CONNECTION":
            return f"With {counted(self.wanted, 'connection')} open"
        return f"In a pool of {self.wanted}" if self.wanted > 1 else f"At share level {self.level}"

    @property
    def _threshold(self) -> int:
        return int(self.settings[THRESHOLD])

    @property
    def _pool_is_ignored(self) -> bool:
        return SUBDOMAIN in self.settings and self.settings[POOL_WINS] != "true"

    @property
    def _connections(self) -> tuple[int, str]:
        """Only the Kyuubi server counts connections, so return the best guess and the kind of note that explains it."""
        gateway = self.gateway
        if gateway.today[SHARE_LEVEL] == "CONNECTION" and self.snapshot.app_id and self.snapshot.cluster:
            return len(gateway.siblings) + 1, "connections-listed"
        if (count := min(gateway.statements_at_once, MAX_ENGINES)) > 1:
            return count, "connections-from-statements"
        return ASSUMED_CONNECTIONS, "connections-unknown"


def statement_of(job: Job) -> int | str | None:
    """Kyuubi gives each statement a job group, but older Sparks move its broadcasts to groups of their own."""
    if job.query_id is not None:
        return job.query_id
    # A statement's id looks like a secret and may have been hidden. Its text then stands in for it.
    return job.name if job.group == HIDDEN else job.group


def statements_at_once(workload: Workload) -> int:
    """Return the most statements that had a job running at one moment."""
    events = []
    for job in workload.jobs:
        ended_at = job.ended_at or workload.seen_until
        if statement_of(job) is not None and job.started_at and ended_at and ended_at > job.started_at:
            events += [(job.started_at, 1, str(statement_of(job))), (ended_at, -1, str(statement_of(job)))]
    running, most = Counter[str](), 0
    for _, step, statement in sorted(events):
        running[statement] += step
        if not running[statement]:
            del running[statement]
        most = max(most, len(running))
    return most


def _sentence(occasion: str, wanted: int, launched: EqualApplications, stops: tuple[str, ...], *, checked: bool) -> str:
    held_back_by = _HOLDS_BACK.get(launched.held_back_by or "", f"YARN's {launched.held_back_by}")
    waits = f"{held_back_by} {'holds' if launched.certain else 'may hold'} back"
    if not launched.started:
        return f"{occasion}, no engine {'starts' if launched.certain else 'is sure to start'}: {waits} the first."
    executors = counted(launched.executors, "executor")
    if launched.executors_high > launched.executors:
        executors = f"{launched.executors:,} to {launched.executors_high:,} executors"
    waiting = wanted - launched.started
    rest = f"; {waits} the other{f' {waiting}' * (waiting > 1)}" if waiting else ""
    if launched.started == 1:
        return f"{occasion}, one engine starts and gets {executors}{rest}."
    cause = _STOPS.get(stops[0], f"{stops[0]} stops more") if checked and stops else "no YARN limit was checked"
    told = "" if waiting and stops[:1] == (launched.held_back_by,) else f": {cause}"
    return f"{occasion}, {launched.started} engines start and get {executors} between them{told}{rest}."


def _launcher(settings: Mapping[str, str]) -> str:
    if settings[SHARE_LEVEL].startswith("SERVER") or settings[DO_AS] == "false":
        return "the Kyuubi server's user"
    return "the group" if settings[SHARE_LEVEL] == "GROUP" else "the connecting user"


def _is_kyuubis(key: object) -> bool:
    """Keys of Kyuubi's plug-ins for Spark are Spark's, and keep their prefix."""
    return isinstance(key, str) and key.strip().startswith(("kyuubi.", *(f"spark.{k}" for k in kyuubi.ENGINE_KEYS)))
