"""What the applications of a replay hold, and what the scheduler's own rules let each have next."""

from dataclasses import replace as changed

from msgspec.structs import replace

from tuning_assistant.model.shared_queue.running import Running
from tuning_assistant.model.yarn.allocation import scheduler_for
from tuning_assistant.model.yarn.scheduler import Scheduler
from tuning_assistant.snapshot.cluster import NOTHING, Application, Cluster, Queue, Resources, Worker
from tuning_assistant.yarn_config.queue_keys import unreported
from tuning_assistant.yarn_config.tree import QueueTree, lineage


def emptied(cluster: Cluster) -> Cluster:
    """Return the default partition with nothing running. A replay does not follow node labels."""

    def idle(queue: Queue) -> Queue:
        quotas = {"": replace(queue.quota(""), used=NOTHING, am_used=NOTHING)}
        return replace(queue, running=0, waiting=0, parked=0, users={}, default_label="", quotas=quotas)

    nodes = tuple(
        Worker(id=node.id, total=node.total) for node in cluster.nodes if not node.draining and not node.label
    )
    queues = tuple(map(idle, unreported(cluster.queues)))
    return replace(cluster, nodes=nodes, queues=queues, applications=(), freed=(), perhaps_freed=())


class Ledger:
    def __init__(self, empty: Cluster) -> None:
        self.empty, self.tree, self._free = empty, QueueTree(empty), [node.total for node in empty.nodes]
        self.started: list[Running] = []

    def size(self, app: Running) -> bool:
        """Give an application its containers' rounded sizes. Return whether an empty cluster would take it."""
        scheduler = scheduler_for(self.empty, app.arrival.request)
        app.executor, app.am = scheduler.executor, scheduler.am or NOTHING
        return bool(self._free) and not scheduler.admission()

    def place_in_queue(self, app: Running) -> tuple[int, float]:
        """A queue serves its oldest application first or, if it is fair, the one that holds least."""
        is_fair = self.empty.scheduler == "fair" or not self.tree.queues[app.arrival.request.queue].first_come
        return app.held.memory_mb * is_fair, app.arrival.at

    def priority(self, app: Running) -> tuple[float, int, float]:
        """The queue that has least of its share is served first."""
        path = app.arrival.request.queue
        used_mb = sum(each.held.memory_mb for each in self.started if each.arrival.request.queue == path)
        return used_mb / max(self.tree.guaranteed(path, "").memory_mb, 1), *self.place_in_queue(app)

    def admit(self, app: Running, now: float) -> str | None:
        """Start an application, or return the limit that keeps it waiting."""
        if app.am != NOTHING and not self._fits(app.am):
            return "node-memory"
        scheduler = self._scheduler(app)
        if refusal := next((each.limit for each in scheduler.admission() if not each.executors_high), None):
            return refusal
        if app.am != NOTHING:
            count, limit = _allowed(scheduler, app.am, 1)
            if not count:
                return limit
            app.am_node = self._take(app.am, 1)[0]
        app.start(now)
        self.started.append(app)
        return None

    def grant(self, app: Running, most: int, now: float) -> str | None:
        """Give it up to so many executors, or return the limit that allows it none."""
        if not self._fits(app.executor):
            return "node-memory"
        count, limit = _allowed(self._scheduler(app), app.executor, most)
        if count:
            app.granted(self._take(app.executor, count), now)
        return None if count else limit

    def release(self, app: Running, keeping: int) -> None:
        while len(app.nodes) > keeping:
            self._free[app.nodes.pop()] += app.executor

    def end(self, app: Running) -> None:
        self.release(app, 0)
        if app.am_node is not None:
            self._free[app.am_node] += app.am
        self.started.remove(app)

    def _fits(self, size: Resources) -> bool:
        return any(self._holds(free, size) for free in self._free)

    def _holds(self, free: Resources, size: Resources) -> bool:
        return free.memory_mb >= size.memory_mb and (free.vcores >= size.vcores or not self.empty.counts_vcores)

    def _take(self, size: Resources, count: int) -> list[int]:
        """Nodes report in turn, so containers spread over them."""
        taken: list[int] = []
        while len(taken) < count and (roomy := [at for at, free in enumerate(self._free) if self._holds(free, size)]):
            roomy.sort(key=lambda at: -self._free[at].memory_mb)
            for at in roomy[: count - len(taken)]:
                self._free[at] -= size
                taken.append(at)
        return taken

    def _scheduler(self, app: Running) -> Scheduler:
        """Return the grant model's scheduler, facing this application on the cluster as it is now."""
        queues = dict(self.tree.queues)
        listed = []
        for number, each in enumerate(self.started):
            request = each.arrival.request
            am = each.am if each.am != NOTHING or self.empty.scheduler != "capacity" else self.empty.minimum
            for path in lineage(request.queue):
                queues[path] = queues[path].joined(
                    request.user or "", each.held, am, wants_more=each.target > len(each.nodes)
                )
            listed.append(
                Application(
                    id=str(number),
                    name="",
                    user=request.user or "",
                    queue=request.queue,
                    state="RUNNING",
                    used=each.held,
                )
            )
        cluster = replace(self.empty, queues=tuple(queues.values()), applications=tuple(listed))
        return scheduler_for(cluster, changed(app.arrival.request, user=app.arrival.request.user or ""))


def _allowed(scheduler: Scheduler, size: Resources, most: int) -> tuple[int, str]:
    count = min(scheduler.headroom(scheduler.leaf.path, "", size, enough=most).count, most)
    limits = scheduler.user_limits(scheduler.leaf, "")
    return (min(count, limits.room(scheduler.user, size)), "user-limit") if limits and count else (count, "queue-max")
