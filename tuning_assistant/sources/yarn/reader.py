"""Read a cluster from its ResourceManager, with GET requests only."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from tuning_assistant.errors import SettingError, SourceError
from tuning_assistant.snapshot.cluster import HIDDEN_USE, NOTHING, Application, Cluster, QueueUser, Resources
from tuning_assistant.snapshot.notes import note
from tuning_assistant.sources.io.http import Endpoint
from tuning_assistant.sources.yarn import queues, replies
from tuning_assistant.sources.yarn.inference import Evidence, complete
from tuning_assistant.sources.yarn.replies import Json, items
from tuning_assistant.yarn_config.tree import QueueTree

T = TypeVar("T")
BASE = "/ws/v1/cluster"
MAX_LOCATED = 8  # applications whose containers are looked up, at two requests each
_LARGE_CLUSTER = 200  # nodes or applications, from which replies run to megabytes
_PATIENCE_SECONDS = 30
_MALFORMED = (msgspec.MsgspecError, AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


def read_cluster(
    rm: Endpoint,
    *,
    local: Mapping[str, str] = {},
    fair_xml: str | None = None,
    queue: str | None = None,
    app_id: str | None = None,
) -> Cluster:
    """Return the nodes, queues and applications as they are now, or raise SourceError.

    `local` holds this machine's yarn-site.xml and capacity-scheduler.xml, used only for what the ResourceManager
    does not say. Containers are located for `app_id` and for the largest applications in its queue, or in `queue`.
    """
    # A small reply first, which finds a server that answers and shows how long the others may take.
    patience = _PATIENCE_SECONDS if _optional(rm, f"{BASE}/metrics", _is_large) else 0
    node_states, app_states = {"states": "RUNNING,DECOMMISSIONING,UNHEALTHY,LOST"}, {"states": "ACCEPTED,RUNNING"}
    with ThreadPoolExecutor(MAX_LOCATED) as pool:
        scheduler = pool.submit(rm.get, f"{BASE}/scheduler", patience_seconds=patience)
        nodes = pool.submit(rm.get, f"{BASE}/nodes", node_states, patience_seconds=patience)
        apps = pool.submit(_optional, rm, f"{BASE}/apps", _listed_apps, app_states, patience)
        version = pool.submit(_optional, rm, f"{BASE}/info", lambda r: str(r["clusterInfo"]["hadoopVersion"]))
        conf = pool.submit(_optional, rm, "/conf", lambda r: replies.read_properties(r["properties"]))
        stored = pool.submit(_optional, rm, f"{BASE}/scheduler-conf", lambda r: replies.read_properties(r["property"]))
        overview = pool.submit(_optional, rm, f"{BASE}/scheduler-overview", lambda r: dict(r.get("scheduler", r)))
        shared = pool.submit(_optional, rm, f"{BASE}/get-node-labels", _shared_labels)
        try:
            info = scheduler.result()["scheduler"]["schedulerInfo"]
            cluster = _assemble(info, nodes.result(), apps.result(), version.result(), shared.result())
            cluster = _with_held_back(cluster)
            served = {**(conf.result() or {}), **(stored.result() or {})}
            cluster = complete(cluster, Evidence(info, overview.result() or {}, served, local, fair_xml))
            msgspec.json.decode(msgspec.json.encode(cluster), type=Cluster)  # checks that every figure is in range
        except _MALFORMED as error:
            raise SourceError(
                f"The ResourceManager's reply is not in a form that this release knows ({type(error).__name__}). "
                "Check that the address is a ResourceManager's."
            ) from None
        located = {app.id: app for app in pool.map(lambda app: _locate(rm, app), _to_locate(cluster, queue, app_id))}
    applications = [_charged(cluster, located.get(app.id, app)) for app in cluster.applications]
    return replace(cluster, applications=tuple(applications))


def _is_large(reply: Json) -> bool:
    metrics = reply["clusterMetrics"]
    return max(int(metrics["activeNodes"]), int(metrics["appsRunning"] + metrics["appsPending"])) >= _LARGE_CLUSTER


def _optional(
    rm: Endpoint, path: str, read: Callable[[Any], T], params: Mapping[str, str] | None = None, patience: float = 0
) -> T | None:
    """Return None for what an older or stricter ResourceManager does not serve."""
    try:
        return read(rm.get(path, params, patience_seconds=patience))
    except (SourceError, *_MALFORMED):
        return None


def _listed_apps(reply: Json) -> list[Json]:
    return [app for app in items(reply["apps"], "app") if app["state"] in ("ACCEPTED", "RUNNING")]


def _shared_labels(reply: Json) -> tuple[str, ...]:
    labels = items(reply.get("nodeLabelsInfo", reply), "nodeLabelInfo")
    return tuple(str(label["name"]) for label in labels if label.get("exclusivity") in (False, "false"))


def _assemble(
    info: Json, nodes_reply: Json, apps: list[Json] | None, version: str | None, shared: tuple[str, ...] | None
) -> Cluster:
    nodes, unusable = replies.read_nodes(nodes_reply)
    used = {"": NOTHING}
    for node in nodes:
        used[node.label] = used.get(node.label, NOTHING) + node.used
    if info["type"] == "capacityScheduler":
        cluster = Cluster(scheduler="capacity", queues=tuple(queues.capacity_queues(info, used)))
    elif info["type"] == "fairScheduler":
        cluster = Cluster(scheduler="fair", queues=tuple(queues.fair_queues(info["rootQueue"])))
    elif info["type"] == "fifoScheduler":
        cluster = Cluster(scheduler="fifo", queues=tuple(queues.fifo_queues(sum(used.values(), NOTHING))))
    else:
        raise SourceError(f"The ResourceManager runs a scheduler that is not modelled: {info['type']!s:.60}.")
    if cluster.scheduler != "capacity":  # only the Capacity Scheduler knows partitions
        nodes, shared = tuple(replace(node, label="") for node in nodes), ()
    tree = QueueTree(cluster)
    paths = {name: _path(tree, name) for name in {str(app["queue"]) for app in apps or ()}}
    assumed = []
    if apps is None:
        assumed.append(note("applications-unlisted"))
    if hidden := sum(app.get("startedTime") == 0 for app in apps or ()):
        assumed.append(note("applications-hidden", about=HIDDEN_USE, count=hidden))
    if others := replies.other_resource_types(nodes_reply):
        assumed.append(note("resource-types", types=tuple(others)))
    if shared is None and (labels := len(used) - 1):
        assumed.append(note("labels-exclusive", count=labels))
    return replace(
        cluster,
        nodes=nodes,
        applications=tuple(
            replies.read_application(app, paths[str(app["queue"])])
            for app in sorted(apps or (), key=lambda app: (len(app["id"]), app["id"]))
        ),
        hadoop_version=version,
        shared_labels=tuple(label for label in shared or () if label in used),
        unusable_nodes=unusable,
        assumed=tuple(assumed),
    )


def _with_held_back(cluster: Cluster) -> Cluster:
    """Reconcile the queues' counts with the applications' diagnostics, each of which tells only part."""
    empty: dict[str, list[Application]] = defaultdict(list)
    for app in cluster.applications:
        if app.used == NOTHING:
            empty[app.queue].append(app)
    changed, result = {}, []
    for queue in cluster.queues:
        apps = empty[queue.path]
        if cluster.scheduler == "fair":  # it counts every application without a container as pending
            parked = min(sum(app.parked for app in apps), queue.waiting)
            queue = replace(queue, waiting=queue.waiting - parked, parked=parked)
        else:  # an unmanaged AM is RUNNING, with no diagnostics, even while it is held back
            silent = [app for app in reversed(apps) if app.unmanaged and app.admitted]
            silent.sort(key=lambda app: not queue.users.get(app.user, QueueUser()).waiting)
            waiting = max(queue.waiting - sum(not app.admitted and not app.parked for app in apps), 0)
            parked = max(queue.parked - sum(app.parked for app in apps), 0)
            for index, app in enumerate(silent[: waiting + parked]):
                changed[app.id] = replace(app, admitted=False, parked=index >= waiting)
        result.append(queue)
    applications = tuple(changed.get(app.id, app) for app in cluster.applications)
    return replace(cluster, queues=tuple(result), applications=applications)


def _path(tree: QueueTree, name: str) -> str:
    """Before Hadoop 3.4 an application names its queue by the last part alone."""
    try:
        return tree.leaf("default" if tree.cluster.scheduler == "fifo" else name).path
    except SettingError:
        return name


def _to_locate(cluster: Cluster, queue: str | None, app_id: str | None) -> list[Application]:
    path = next((app.queue for app in cluster.applications if app.id == app_id), None)
    path = path or _path(QueueTree(cluster), queue or "default")
    holding = [app for app in cluster.applications if app.queue == path and app.used.memory_mb]
    return sorted(holding, key=lambda app: (app.id != app_id, -app.used.memory_mb))[:MAX_LOCATED]


def _locate(rm: Endpoint, app: Application) -> Application:
    attempts = f"{BASE}/apps/{app.id}/appattempts"
    number = _optional(rm, attempts, lambda r: max(int(each["id"]) for each in items(r, "appAttempts", "appAttempt")))
    if number is None:
        return app
    attempt = f"{app.id.replace('application', 'appattempt', 1)}_{number:06}"
    placed, first = _optional(rm, f"{attempts}/{attempt}/containers", replies.read_containers) or ({}, NOTHING)
    # The replies are moments apart, so never count more as freed than the application was seen to hold.
    if not placed or sum(used.memory_mb for used in placed.values()) > app.used.memory_mb:
        return app
    return replace(app, placed=placed, am=first if app.am == NOTHING and not app.unmanaged else app.am)


def _charged(cluster: Cluster, app: Application) -> Application:
    """Where an AM's size was not given, take it to be the smallest that it can be."""
    if app.am != NOTHING or (app.unmanaged and cluster.scheduler != "capacity"):
        return app
    if not app.unmanaged and app.containers == 1:
        return replace(app, am=app.used)
    return replace(app, am=Resources(cluster.minimum.memory_mb, 1))
