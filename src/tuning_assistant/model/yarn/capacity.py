"""The Capacity Scheduler: who may start, and how far a queue may grow."""

from collections import defaultdict
from itertools import pairwise

from tuning_assistant.model.yarn.calculator import largest_true
from tuning_assistant.model.yarn.results import Ceiling
from tuning_assistant.model.yarn.scheduler import Added, Headroom, Scheduler, refusal
from tuning_assistant.model.yarn.user_limit import UserLimits
from tuning_assistant.snapshot.cluster import NOTHING, Queue, QueueUser, Resources
from tuning_assistant.snapshot.cluster_tree import float32, fraction
from tuning_assistant.snapshot.units import counted


class CapacityScheduler(Scheduler):
    def partition(self, label: str | None) -> str:
        return self.leaf.default_label if label is None else label.strip()

    def user_limits(self, leaf: Queue, label: str) -> UserLimits:
        return UserLimits(self.tree, leaf, label, self.calculator(label))

    def admission(self, copies: int = 1) -> list[Ceiling]:
        found = [*self._closed(), *self._too_many_submitted(copies), *super().admission(copies), *self._am_wait(copies)]
        return [ceiling for index, ceiling in enumerate(found) if ceiling.limit not in {c.limit for c in found[:index]}]

    def usable_maximum(self, queue: Queue, label: str) -> Resources:
        return self.calculator(label).down(self.tree.maximum(queue.path, label))

    def headroom(self, path: str, label: str, size: Resources, added: Added = ()) -> Headroom:
        """Each level rounds its limit down, which can cost a container that the nodes have room for."""
        plain = super().headroom(path, label, size, added)
        calculator, chain = self.calculator(label), self.tree.chain(path)

        def last_fits(count: int) -> bool:
            before = [*added, (path, size * (count - 1))]
            return calculator.fits(
                self.usage(chain[-1], label, before) + size, self._working_limit(path, label, before)
            )

        in_cluster = min(plain.count, calculator.count(size, calculator.total - self.usage(chain[0], label, added)))
        count = largest_true(last_fits, in_cluster)
        if count == in_cluster:
            return plain
        return Headroom(count, path, self._working_limit(path, label, added), self.usage(chain[-1], label, added))

    def running_for_user(self) -> int:
        users = (queue.users[self.user] for queue in self.cluster.queues if self.user in queue.users)
        return sum(user.running + user.waiting for user in users)

    def _working_limit(self, path: str, label: str, added: Added = ()) -> Resources:
        """Mirrors ParentQueue.getResourceLimitsOfChild."""
        calculator, chain = self.calculator(label), self.tree.chain(path)
        limit = calculator.total
        for parent, child in pairwise(chain):
            left = limit - self.usage(parent, label, added) + self.usage(child, label, added)
            limit = calculator.down(calculator.smaller(left, self.usable_maximum(child, label)))
        return limit

    def _closed(self) -> list[Ceiling]:
        for queue in self.chain:
            if queue.stopped:
                return [refusal("queue-state", f"{queue.path} is stopped and takes no new application.")]
        allowed = next((queue.labels for queue in reversed(self.chain) if queue.labels is not None), ("*",))
        for label in (self.label, self.am_label if self.am else ""):
            if label and label not in allowed and "*" not in allowed:
                return [refusal("node-label", f"{self.leaf.path} may not use nodes labelled {label!r}.")]
            if label and not any(node.label == label for node in self.cluster.nodes):
                return [refusal("node-label", f"No node is labelled {label!r}.")]
        return []

    def _too_many_submitted(self, copies: int) -> list[Ceiling]:
        """Mirrors LeafQueue.validateSubmitApplication."""
        leaf = self.leaf
        most = leaf.max_applications
        if most is None:
            share = max(self.tree.absolute_fraction(leaf.path, label) for label in {"", *leaf.quotas})
            most = int(float32(self.cluster.max_applications * share))
        held = leaf.running + leaf.waiting + leaf.parked + copies - 1
        if held >= most:
            return [refusal("max-apps", f"{leaf.path} accepts {counted(most, 'application')}, and has {held:,}.")]
        per_user = leaf.max_user_applications
        if per_user is None:
            per_user = int(float32(float32(most * fraction(leaf.min_user_percent)) * float32(leaf.user_limit_factor)))
            if leaf.user_limit_factor == -1 and not self.cluster.older_than(3, 4):
                per_user = most
        if per_user < 0:
            return [refusal("max-apps", f"Before Hadoop 3.4, user-limit-factor -1 closes {leaf.path} to everyone.")]
        user = leaf.users.get(self.user, QueueUser())
        held = user.running + user.waiting + copies - 1
        if held >= per_user:
            sentence = f"{leaf.path} accepts {counted(per_user, 'application')} from one user, who has {held:,}."
            return [refusal("max-apps", sentence)]
        return []

    def _am_wait(self, copies: int) -> list[Ceiling]:
        """YARN derives the AM limit from the room that the queue had when it was last served, which may have moved."""
        quota = self.leaf.quota(self.am_label)
        calculator = self.calculator(self.am_label)
        base = self.tree.guaranteed(self.leaf.path, self.am_label)
        if not self.am_label and calculator.fits(base, working := self._working_limit(self.leaf.path, "")):
            base = working
        limits = [calculator.scale_up(base, float32(quota.am_share))]
        if quota.reported and quota.reported.am_limit:
            limits.append(quota.reported.am_limit)
        reasons = [self._am_refusal(limit, copies) for limit in limits]
        if not any(reasons):
            return []
        sentence = next(filter(None, reversed(reasons)))
        return [refusal("am-limit", sentence, certain=all(reasons))]

    def _am_refusal(self, queue_limit: Resources, copies: int) -> str | None:
        """Mirrors LeafQueue.activateApplications. Applications that already wait are looked at first."""
        label, leaf = self.am_label, self.leaf
        calculator = self.calculator(label)
        in_queue = leaf.quota(label).am_used
        by_user = defaultdict(lambda: NOTHING, {name: u.am_used.get(label, NOTHING) for name, u in leaf.users.items()})

        def refuse(user: str, am: Resources) -> str | None:
            if in_queue.memory_mb <= 0:  # the first always starts
                return None
            for whose, used, limit in (
                ("ApplicationMasters", in_queue, queue_limit),
                ("One user's ApplicationMasters", by_user[user], self._user_am_limit(user, queue_limit)),
            ):
                if not calculator.fits(used + am, limit):
                    return (
                        f"{whose} may hold {calculator.show(limit)} in {leaf.path}; they hold "
                        f"{calculator.show(used)}, and this one needs {calculator.show(am)}."
                    )
            return None

        waiting = [a for a in self.cluster.applications if a.queue == leaf.path and not a.admitted]
        for app in waiting[: leaf.waiting]:
            if app.am_label == label and not refuse(app.user, app.am):
                in_queue, by_user[app.user] = in_queue + app.am, by_user[app.user] + app.am
        own = self.am or self.cluster.minimum  # an unmanaged AM is charged one minimum allocation
        in_queue, by_user[self.user] = in_queue + own * (copies - 1), by_user[self.user] + own * (copies - 1)
        return refuse(self.user, own)

    def _user_am_limit(self, user: str, queue_limit: Resources) -> Resources:
        """Mirrors LeafQueue.getUserAMResourceLimitPerPartition."""
        leaf, limits = self.leaf, self.user_limits(self.leaf, self.am_label)
        calculator = self.calculator(self.am_label)
        competing = sum(u.active or (u.waiting > 0 and u.running == 0) for u in leaf.users.values())
        part = max(fraction(leaf.min_user_percent), float32(1 / max(competing, 1)))
        share = float32(leaf.quota(self.am_label).am_share)
        if leaf.user_limit_factor != -1:
            share = float32(share * min(float32(part * limits.weight(user)), 1.0))
            share = float32(share * float32(leaf.user_limit_factor))
        return calculator.smaller(calculator.scale_up(limits.guaranteed, share), queue_limit)
