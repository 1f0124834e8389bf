"""How many executors each limit allows once the application has started, with the arithmetic."""

from collections import defaultdict
from dataclasses import replace

from tuning_assistant.model.yarn.nodes import MEMORY, VCORES, Span
from tuning_assistant.model.yarn.results import Ceiling
from tuning_assistant.model.yarn.scheduler import UNLIMITED, Scheduler, refusal
from tuning_assistant.model.yarn.user_limit import Claim, UserLimits
from tuning_assistant.snapshot.cluster import NOTHING, Containers, Resources
from tuning_assistant.snapshot.units import counted


class Ceilings:
    """Other applications that wait for containers may be served first or last, which is what makes a range."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._path, self._label, self._size = scheduler.leaf.path, scheduler.label, scheduler.executor
        self._am = scheduler.am if scheduler.am_label == scheduler.label else None
        self._calculator = scheduler.calculator(self._label)
        self._pool = scheduler.pool(self._label)
        self._claims = self._outstanding()
        self.rivals: list[tuple[str, Containers]] = []  # what they could take, by leaf queue
        self._most = UNLIMITED if scheduler.request.executors is None else scheduler.request.executors
        if self._claims:
            self._most = min(self._most, *(ceiling.executors_high for ceiling in (*self._nodes(), self._queue())))
            self.rivals = self._serve_rivals()

    def for_executors(self) -> list[Ceiling]:
        ceilings = [*self._nodes(), self._queue()]
        if user := self._user(min(ceiling.executors for ceiling in ceilings) >= self._most):
            ceilings.append(user)
        if self._scheduler.cluster.scheduler == "fifo":
            ceilings = [ceiling for ceiling in ceilings if ceiling.limit != "queue-max"]
        return [self._with_borrowed(ceiling) for ceiling in ceilings]

    def for_am(self) -> list[Ceiling]:
        """Return the limits that leave no room for the AM's own container."""
        scheduler, am, label = self._scheduler, self._scheduler.am, self._scheduler.am_label
        if am is None:
            return []
        calculator, pool = scheduler.calculator(label), scheduler.pool(label)
        rivals = self.rivals if self._am else []
        needs = f"the ApplicationMaster's {calculator.show(am)}"
        found = []
        on_nodes = pool.fit(am, rivals=[group for _, group in rivals])
        if not on_nodes.low:
            by_vcores = calculator.counts_vcores and not pool.fit(am, dimensions=VCORES).high
            resource = "vcores" if by_vcores and pool.fit(am, dimensions=MEMORY).high else "memory"
            sentence = f"No node {'is sure to have' if on_nodes.high else 'has'} room for {needs}."
            found.append(refusal(f"node-{resource}", sentence, certain=not on_nodes.high, resource=resource))
        room = scheduler.headroom(self._path, label, am, [(path, g.size * g.count) for path, g in rivals])
        if not room.count:
            sentence = (
                f"{room.queue} may hold {calculator.show(room.maximum)} and holds {calculator.show(room.used)}, "
                f"which leaves no room for {needs}."
            )
            certain = not scheduler.headroom(self._path, label, am).count
            found.append(refusal("queue-max", sentence, certain=certain))
        limits = scheduler.user_limits(scheduler.leaf, label)
        if limits:
            certain = not limits.room(scheduler.user, am)
            limits.serve([claim for claim in self._claims.get(self._path, []) if self._am])
            if not limits.room(scheduler.user, am):
                sentence = (
                    f"One user may hold {calculator.show(limits.limit(scheduler.user))} in {self._path}, and this "
                    f"user's other applications hold {calculator.show(limits.used.get(scheduler.user, NOTHING))}."
                )
                found.append(refusal("user-limit", sentence, certain=certain))
        return found

    def _outstanding(self) -> dict[str, list[Claim]]:
        """Return the requests of others in this partition, by leaf queue, leaving out queues that cannot move."""
        scheduler = self._scheduler
        claims = defaultdict(list)
        on_nodes: dict[Resources, int] = {}
        for app in scheduler.cluster.applications:
            wants = app.wants
            if not wants or not app.admitted or wants.label != self._label or app.queue not in scheduler.tree.queues:
                continue
            if wants.size not in on_nodes:
                on_nodes[wants.size] = self._pool.most(wants.size)
            most = min(wants.count, on_nodes[wants.size])
            if most:  # what it has reserved is already counted in its queue
                counted_twice = app.reserved * -1 if scheduler.cluster.scheduler == "capacity" else NOTHING
                room = scheduler.headroom(app.queue, self._label, wants.size, [(app.queue, counted_twice)])
                most = min(most, room.count)
            claims[app.queue].append(Claim(app.user, wants.size, wants.count, most))
        return {path: group for path, group in claims.items() if any(claim.most for claim in group)}

    def _serve_rivals(self) -> list[tuple[str, Containers]]:
        rivals = []
        for path, claims in self._claims.items():
            limits = self._scheduler.user_limits(self._scheduler.tree.queues[path], self._label)
            if limits is None:
                counts = [claim.most for claim in claims]
            elif path == self._path:
                counts = self._grow(limits, claims, self._most)[:-1]
            else:
                counts = limits.serve(claims)
            rivals += [(path, Containers(c.size, n)) for c, n in zip(claims, counts, strict=True) if n]
        return rivals

    def _grow(self, limits: UserLimits, claims: list[Claim], most: int) -> list[int]:
        """Start the AM, then ask for executors. Return what each claim gets, and last the executors."""
        user = self._scheduler.user
        limits.add(user, self._am or NOTHING)
        early = limits.serve(claims)
        left = [replace(c, wanted=c.wanted - n, most=c.most - n) for c, n in zip(claims, early, strict=True)]
        late = limits.serve([*left, Claim(user, self._size, UNLIMITED, most)], until_last=True)
        return [first + second for first, second in zip([*early, 0], late, strict=True)]

    def _nodes(self) -> list[Ceiling]:
        pool, size = self._pool, self._size
        rivals = [group for _, group in self.rivals]
        beside = ", beside the ApplicationMaster" if self._am else ""
        kinds = [("memory", MEMORY, f"{pool.free.memory_mb:,} MiB", f"{size.memory_mb:,} MiB")]
        if self._calculator.counts_vcores:
            kinds.append(("vcores", VCORES, counted(pool.free.vcores, "vcore"), counted(size.vcores, "vcore")))
        spans = [pool.fit(size, self._am, rivals, dimensions) for _, dimensions, _, _ in kinds]
        if len(spans) > 1:
            both = pool.fit(size, self._am, rivals)
            if both.low < min(span.low for span in spans):
                spans, beside = [both, both], f"{beside}; memory runs out on some nodes and vcores on others"
            elif both.high < min(span.high for span in spans):
                spans = [both if span.low == both.low else span for span in spans]
        return [
            Ceiling(
                f"node-{resource}",
                span.low,
                span.high,
                f"{free} free on {counted(pool.workers, 'node')}, packed node by node, hold {_executors(span)} "
                f"of {each}{beside}.",
                resource,
            )
            for (resource, _, free, each), span in zip(kinds, spans, strict=True)
        ]

    def _queue(self) -> Ceiling:
        show = self._calculator.show
        own = [(self._path, self._am or NOTHING)]
        best = worst = self._scheduler.headroom(self._path, self._label, self._size, own)
        if self.rivals:
            taken = [(path, group.size * group.count) for path, group in self.rivals]
            worst = self._scheduler.headroom(self._path, self._label, self._size, own + taken)
        span = Span(min(worst.count, best.count), best.count)
        sentence = (
            f"{best.queue} may hold {show(best.maximum)}; less {show(best.used)} in use"
            f"{' with the ApplicationMaster' if self._am else ''}, that is {_executors(span)} of {show(self._size)}."
        )
        resource = self._calculator.scarce(self._size, best.maximum - best.used)
        return Ceiling("queue-max", span.low, span.high, sentence, resource)

    def _user(self, room_for_all: bool) -> Ceiling | None:
        scheduler, user, calculator = self._scheduler, self._scheduler.user, self._calculator

        def run(claims: list[Claim]) -> tuple[int, UserLimits]:
            limits = scheduler.user_limits(scheduler.leaf, self._label)
            assert limits
            return self._grow(limits, claims, UNLIMITED)[-1], limits

        if not (before := scheduler.user_limits(scheduler.leaf, self._label)):
            return None
        count, limits = run([])
        span = Span(count, count)
        if claims := self._claims.get(self._path):
            # Other users' growth raises this user's share; the same user's other applications use it up.
            others = [claim for claim in claims if claim.user != user]
            own = [claim for claim in claims if claim.user == user]
            high = max(run(others)[0], count)
            span = Span(min(run(claims if room_for_all else own)[0], high), high)
        held, limit = before.used.get(user, NOTHING) + (self._am or NOTHING), limits.limit(user)
        if limit != limits.cap(user):
            basis = f"a share among {len(limits.active | {user})} users who wait for containers"
        elif limits.uncapped:
            basis = "the queue's maximum"
        else:
            factor = scheduler.leaf.user_limit_factor
            basis = f"{calculator.show(limits.guaranteed)} guaranteed × user-limit-factor {factor:g}"
        if limits.weight(user) != 1:
            basis += f", at weight {limits.weight(user):g}"
        sentence = (
            f"One user may hold {calculator.show(limit)} ({basis}), and the last container may overshoot; "
            f"from {calculator.show(held)}, that is {_executors(span)}."
        )
        reach = calculator.total * calculator.rank(limit)[0] if calculator.counts_vcores else limit
        return Ceiling("user-limit", span.low, span.high, sentence, calculator.scarce(self._size, reach - held))

    def _with_borrowed(self, ceiling: Ceiling) -> Ceiling:
        """Unlabelled executors also fill idle non-exclusive partitions, where no queue limit applies."""
        scheduler = self._scheduler
        low = high = 0
        for label in () if self._label else scheduler.cluster.shared_labels:
            waiting = [app.wants for app in scheduler.cluster.applications if app.wants and app.admitted]
            pool = scheduler.pool(label)
            rivals = [
                Containers(wants.size, min(wants.count, pool.most(wants.size)))
                for wants in waiting
                if wants.label in ("", label)
            ]
            span = pool.fit(self._size, scheduler.am if scheduler.am_label == label else None, rivals)
            low, high = low + span.low, high + span.high
        if not high:
            return ceiling
        return replace(
            ceiling,
            executors=ceiling.executors + low,
            executors_high=ceiling.executors_high + high,
            arithmetic=f"{ceiling.arithmetic[:-1]}; idle labelled nodes lend room for {_executors(Span(low, high))}.",
        )


def _executors(span: Span) -> str:
    return counted(span.low, "executor") if span.low == span.high else f"{span.low:,} to {span.high:,} executors"
