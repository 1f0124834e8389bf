"""The Fair Scheduler: it rounds by an increment, has no limit on one user's resources, and shares out AM room."""

import math

from tuning_assistant.model.yarn.results import Ceiling
from tuning_assistant.model.yarn.scheduler import Scheduler, refusal
from tuning_assistant.snapshot.cluster import NOTHING, Resources
from tuning_assistant.snapshot.cluster_tree import float32, lineage


class FairScheduler(Scheduler):
    @property
    def step(self) -> Resources:
        return self.cluster.increment

    def admission(self, copies: int = 1) -> list[Ceiling]:
        return [*super().admission(copies), *self._am_wait(copies)]

    def _am_wait(self, copies: int) -> list[Ceiling]:
        """Mirrors FSLeafQueue.canRunAppAM, which makes no exception for the first application."""
        quota = self.leaf.quota("")
        if self.am is None or quota.am_share == -1:
            return []
        shares = [self._fair_share()]
        if not self.leaf.running and copies == 1:
            shares.append(NOTHING)  # an idle queue has no share until the next update, and a heartbeat may come first
        used = quota.am_used + self.am * (copies - 1)
        earlier = (self.am + self.executor * (self.request.executors or 0)) * (copies - 1)
        calculator = self.calculator("")
        limits = [self._am_limit(share, earlier) for share in shares]
        exceeded = [limit for limit in limits if not calculator.fits(used + self.am, limit)]
        if not exceeded:
            return []
        sentence = (
            f"ApplicationMasters may hold {calculator.show(exceeded[0])} in {self.leaf.path} (maxAMShare "
            f"{quota.am_share:g}); they hold {calculator.show(used)}, and this one needs {calculator.show(self.am)}."
        )
        return [refusal("am-limit", sentence, certain=len(exceeded) == len(limits))]

    def _am_limit(self, share: Resources, taken: Resources) -> Resources:
        """Mirrors FSLeafQueue.computeMaxAMResource: a dimension with no share uses what the cluster has free."""
        free = self.tree.total("").less(self.chain[0].quota("").used + taken)
        fallback = free.at_most(self.tree.maximum(self.leaf.path, ""))
        part = float32(self.leaf.quota("").am_share)
        return Resources(
            math.ceil((share.memory_mb or fallback.memory_mb) * part),
            math.ceil((share.vcores or fallback.vcores) * part),
        )

    def _fair_share(self) -> Resources:
        """Return the leaf's instantaneous share once it runs this application."""
        reported = self.leaf.quota("").reported
        if reported and reported.fair_share and self.leaf.running:
            return reported.fair_share
        busy = [queue.path for queue in self.cluster.queues if queue.running]
        active = {step for path in (*busy, self.leaf.path) for step in lineage(path)}
        share = self.tree.total("")
        for queue in self.chain[1:]:
            siblings = [sibling for sibling in self.tree.children[queue.parent] if sibling.path in active]
            share = self.tree.fair_shares(queue.parent, share, siblings)[queue.path]
        return share
