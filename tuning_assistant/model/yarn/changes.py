"""The same cluster after something has changed: applications ended, workers added, settings edited."""

import operator
from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from tuning_assistant.errors import SettingError
from tuning_assistant.snapshot.cluster import (
    NOTHING,
    Application,
    Cluster,
    Containers,
    Queue,
    QueueUser,
    Resources,
    Worker,
)
from tuning_assistant.snapshot.notes import note
from tuning_assistant.yarn_config import values
from tuning_assistant.yarn_config.described import MAX_NODES
from tuning_assistant.yarn_config.queue_keys import is_too_new, needs_hadoop_3_4, unreported
from tuning_assistant.yarn_config.refusals import refusal
from tuning_assistant.yarn_config.settings import apply_settings, as_texts, not_modelled
from tuning_assistant.yarn_config.tree import lineage, running_under
from tuning_assistant.yarn_config.values import CAPACITY


def with_settings(cluster: Cluster, yarn: Mapping[str, object]) -> Cluster:
    """Return the cluster after an administrator's change, given in YARN's own key names."""
    keys = as_texts(yarn)
    if not keys:
        return cluster
    for key in keys:
        if key.endswith("maximum-am-resource-percent"):
            values.parsed(key, keys[key], values.intended_share)
        if is_too_new(key, cluster):
            own = key.replace(CAPACITY, f"{CAPACITY}root.QUEUE.")
            instead = f"Set {own} for each queue." if needs_hadoop_3_4(key, "") else "It takes a later one."
            raise SettingError(f"Hadoop {cluster.hadoop_version} ignores {key}. {instead}")
    changed, unknown = apply_settings(cluster, keys)
    names = {queue.path.split(".")[1] for queue in cluster.queues if "." in queue.path}
    for key in unknown:
        if key.startswith(CAPACITY) and key.removeprefix(CAPACITY).partition(".")[0] in names:
            raise SettingError(f"YARN ignores {key[:120]}. Write root. before the queue's name.")
    if reason := refusal(cluster, changed, keys):
        raise SettingError(reason)
    notes = list(not_modelled(unknown))
    if cluster.hadoop_version is None and (new := _too_new_for_3_3(cluster, changed, keys)):
        notes.append(note("needs-hadoop-3.4", keys=tuple(new)))
    if changed.dominant and not cluster.dominant and cluster.applications:
        notes.append(note("others-keep-vcores"))
    if (changed.dominant, changed.minimum) != (cluster.dominant, cluster.minimum):
        changed = replace(changed, queues=tuple(_forget(queue, "am_limit") for queue in changed.queues))
    if any(app.parked for app in changed.applications):
        queues = {queue.path: queue for queue in changed.queues}
        applications = _unpark(changed, queues, changed.applications)
        changed = replace(changed, applications=applications, queues=tuple(queues.values()))
    return changed.assuming(*notes)


def _too_new_for_3_3(before: Cluster, after: Cluster, keys: Mapping[str, str]) -> list[str]:
    if new := [key for key in keys if needs_hadoop_3_4(key, keys[key])]:
        return new
    older = [replace(each, hadoop_version="3.3") for each in (before, after)]
    return list(keys) if refusal(older[0], older[1], keys) else []


def worker_count(cluster: Cluster) -> int:
    """Return the number of nodes that take new containers."""
    return sum([not node.draining for node in cluster.nodes])


def with_workers(cluster: Cluster, count: int) -> Cluster:
    """Return the cluster with this many workers. New ones are like the commonest; the emptiest leave first."""
    if isinstance(count, bool) or not hasattr(type(count), "__index__") or not 0 <= count <= MAX_NODES:
        raise SettingError(f"workers={count!r:.40} needs a whole number from 0 to {MAX_NODES:,}.")
    live = [node for node in cluster.nodes if not node.draining]
    more = operator.index(count) - len(live)
    if not more:
        return cluster
    if not cluster.nodes:
        raise SettingError("The cluster has no node to take as a model for new workers.")
    usual = [node for node in live if not node.label] or live or cluster.nodes
    label = usual[0].label
    sizes = Counter([node.total for node in usual if node.label == label])
    total = sizes.most_common(1)[0][0]
    notes = []
    if more > 0:
        nodes = [*cluster.nodes, *(Worker(id=f"new-{len(live) + n}", total=total, label=label) for n in range(more))]
        if sizes[total] < len(live):
            notes.append(note("new-workers", memory_mb=total.memory_mb, vcores=total.vcores))
    else:
        live.sort(key=lambda node: (node.label != label, node.used.memory_mb, node.total != total))
        # A busy node's containers start again where there is room. Failing that YARN lets the node drain.
        leaving = {node.id for node in live[:-more]}
        nodes, busy = [node for node in cluster.nodes if node.id not in leaving], []
        for gone in (node for node in live[:-more] if node.used.memory_mb):
            fitting = (at for at, node in enumerate(nodes) if _can_take_over(node, gone))
            if (at := next(fitting, None)) is None:
                busy.append(replace(gone, draining=True))
            else:
                nodes[at] = replace(nodes[at], used=nodes[at].used + gone.used)
                cluster = replace(
                    cluster, applications=tuple(_moved(app, gone.id, nodes[at].id) for app in cluster.applications)
                )
        nodes += busy
        if busy:
            notes.append(note("workers-drain", count=len(busy)))
    return replace(cluster, nodes=tuple(nodes), queues=tuple(unreported(cluster.queues))).assuming(*notes)


def _can_take_over(node: Worker, gone: Worker) -> bool:
    both = node.used + gone.used
    return not node.draining and node.label == gone.label and both.at_most(node.total) == both


def _moved(app: Application, source: str, target: str) -> Application:
    if not app.placed or source not in app.placed:
        return app
    placed = {node: held for node, held in app.placed.items() if node != source}
    return replace(app, placed=placed | {target: placed.get(target, NOTHING) + app.placed[source]})


def without(cluster: Cluster, app_ids: Iterable[str]) -> Cluster:
    """Return the cluster after these applications have ended. Ids that it does not list are ignored."""
    ids = set(app_ids)
    ended = [app for app in cluster.applications if app.id in ids]
    if not ended:
        return cluster
    staying = tuple(app for app in cluster.applications if app.id not in ids)
    nodes, freed, perhaps_freed = _free_nodes(cluster, ended, staying)
    queues = {queue.path: queue for queue in cluster.queues}
    for app in ended:
        if app.queue in queues:
            _leave_queue(queues, app, staying, reservations_count=cluster.scheduler == "capacity")
    staying = _unpark(cluster, queues, staying)
    result = list(queues.values())
    if any(new.draining and new is not old for new, old in zip(nodes, cluster.nodes, strict=True)):
        result = unreported(result)  # the cluster shrinks, and every queue with it
    elif cluster.scheduler == "fair" and any(a.queue in queues and not queues[a.queue].running for a in ended):
        result = [_forget(queue, "fair_share") if queue.running else queue for queue in result]
    return replace(
        cluster, applications=staying, nodes=nodes, queues=tuple(result), freed=freed, perhaps_freed=perhaps_freed
    )


def _unpark(cluster: Cluster, queues: dict[str, Queue], apps: tuple[Application, ...]) -> tuple[Application, ...]:
    """Let the applications that a limit on running ones held back move up, oldest first, where there is now room."""
    result = list(apps)
    for index, app in enumerate(apps):
        if not app.parked or app.queue not in queues:
            continue
        limits = cluster.user_max_running
        allowed = limits.get(app.user, limits.get("", len(apps)))
        if sum(other.user == app.user and not other.parked for other in result) >= allowed:
            continue
        capped = [(path, most) for path in lineage(app.queue) if (most := queues[path].max_running) is not None]
        if all(running_under(queues.values(), path) < most for path, most in capped):
            leaf = queues[app.queue]
            user = leaf.users.get(app.user, QueueUser())
            users = {**leaf.users, app.user: replace(user, waiting=user.waiting + 1)}
            queues[app.queue] = replace(leaf, waiting=leaf.waiting + 1, parked=max(leaf.parked - 1, 0), users=users)
            result[index] = replace(app, parked=False)
    return tuple(result)


def _forget(queue: Queue, figure: str) -> Queue:
    """Drop one reported figure, so that it is worked out anew."""
    quotas = {
        label: replace(quota, reported=replace(quota.reported, **{figure: None})) if quota.reported else quota
        for label, quota in queue.quotas.items()
    }
    return replace(queue, quotas=quotas)


def _free_nodes(
    cluster: Cluster, ended: list[Application], staying: tuple[Application, ...]
) -> tuple[tuple[Worker, ...], tuple[Containers, ...], tuple[Containers, ...]]:
    """Return the nodes, then the ended containers whose nodes are unknown: surely freed, and perhaps."""
    unplaced = [app for app in ended if app.placed is None and app.used.memory_mb]
    if (unplaced or cluster.freed) and all(app.placed is not None or not app.used.memory_mb for app in staying):
        listed_mb = sum(app.used.memory_mb for app in cluster.applications)
        listed_mb += sum(group.size.memory_mb * group.count for group in (*cluster.freed, *cluster.perhaps_freed))
        if listed_mb == sum(node.used.memory_mb for node in cluster.nodes):  # so whatever else a node holds is theirs
            kept = _by_node(staying)
            return tuple(_holding(node, kept.get(node.id, NOTHING)) for node in cluster.nodes), (), ()
    gone = _by_node(ended)
    if len(cluster.nodes) == 1:
        gone, unplaced = {cluster.nodes[0].id: sum((app.used for app in ended), NOTHING)}, []
    nodes = tuple([_holding(n, n.used.less(gone[n.id])) if n.id in gone else n for n in cluster.nodes])
    freed, perhaps = list(cluster.freed), list(cluster.perhaps_freed)
    draining_mb = sum(node.used.memory_mb for node in nodes if node.draining) if unplaced else 0
    for app in unplaced:
        for group in _containers(app):  # those that may be on a draining node free nothing
            lost = min(group.count, draining_mb // group.size.memory_mb)
            freed.append(replace(group, count=group.count - lost))
            perhaps += [replace(group, count=lost)] if lost else []
    return nodes, tuple(freed), tuple(perhaps)


def _holding(node: Worker, used: Resources) -> Worker:
    return node if used == node.used else replace(node, used=used)


def _by_node(apps: Iterable[Application]) -> dict[str, Resources]:
    held: dict[str, Resources] = {}
    for app in apps:
        for node, used in (app.placed or {}).items():
            held[node] = held.get(node, NOTHING) + used
    return held


def _containers(app: Application) -> list[Containers]:
    """Return an application's containers, taking all but its AM to be equal, as Spark's are."""
    am = NOTHING if app.unmanaged else app.am.at_most(app.used)
    count = max(app.containers - (am != NOTHING), 1)
    rest = app.used - am
    size = Resources(rest.memory_mb // count, rest.vcores // count)
    groups = [Containers(am, 1, app.am_label)]
    for label, held in app.labelled.items():
        held = held.less(am * (label == app.am_label) + app.reserved * bool(app.wants and app.wants.label == label))
        groups.append(Containers(size, min(held.memory_mb // max(size.memory_mb, 1), count), label))
        count -= groups[-1].count
    return [group for group in (*groups, Containers(size, count)) if group.size.memory_mb > 0 and group.count]


def _leave_queue(
    queues: dict[str, Queue], app: Application, staying: tuple[Application, ...], *, reservations_count: bool
) -> None:
    total = app.used + app.reserved if reservations_count else app.used
    held = {"": total.less(sum(app.labelled.values(), NOTHING)), **app.labelled}
    am = {app.am_label: app.am if app.admitted else NOTHING}
    for path in lineage(app.queue):
        quotas = {
            label: replace(
                q, used=q.used.less(held.get(label, NOTHING)), am_used=q.am_used.less(am.get(label, NOTHING))
            )
            for label, q in queues[path].quotas.items()
        }
        queues[path] = replace(queues[path], quotas=quotas)
    leaf = queues[app.queue]
    running, waiting, parked = leaf.running, leaf.waiting, leaf.parked
    if app.parked and parked:
        parked -= 1
    elif waiting and (not app.admitted or not running):
        waiting -= 1
    else:
        running = max(running - 1, 0)
    users = dict(leaf.users)
    if user := users.get(app.user):
        others = [other for other in staying if other.queue == app.queue and other.user == app.user]
        users[app.user] = replace(
            user,
            used={
                label: used.less(held.get(label, NOTHING)) + used.at_most(NOTHING) for label, used in user.used.items()
            },
            am_used={label: used.less(am.get(label, NOTHING)) for label, used in user.am_used.items()},
            running=max(user.running - app.admitted, 0),
            waiting=max(user.waiting - (not app.admitted and not app.parked), 0),
            active=user.active and any(other.wants and other.admitted for other in others),
        )
    queues[app.queue] = replace(leaf, running=running, waiting=waiting, parked=parked, users=users)
