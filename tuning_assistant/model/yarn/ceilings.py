"""How many executors each limit allows once the application has started, with the arithmetic."""

from tuning_assistant.model.yarn.competitors import Competitors
from tuning_assistant.model.yarn.nodes import MEMORY, VCORES, Span
from tuning_assistant.model.yarn.results import Ceiling
from tuning_assistant.model.yarn.scheduler import Scheduler, adding, refusal
from tuning_assistant.model.yarn.user_limit import Claim, UserLimits
from tuning_assistant.snapshot.cluster import NOTHING, QUEUE_LIMITS, Containers
from tuning_assistant.units import counted
from tuning_assistant.yarn_config.values import UNLIMITED


class Ceilings:
    """Each ceiling is a range: the low end lets the competitors go first and puts the AM where it costs most."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._calculator = scheduler, scheduler.calculator
        self._path, self._label, self._size = scheduler.leaf.path, scheduler.label, scheduler.executor
        self._am = scheduler.am_in(scheduler.label)
        self._pool = scheduler.pool(self._label)
        self.competitors = Competitors(scheduler, self._label)
        self._most = UNLIMITED if scheduler.request.executors is None else scheduler.request.executors
        if self.competitors.claims:
            self._most = min(self._most, *(ceiling.executors_high for ceiling in (*self._nodes(), self._queue())))
            self.competitors.serve(self._most)

    def for_executors(self) -> list[Ceiling]:
        ceilings = [*self._nodes(), self._queue()]
        if user := self._user(min(ceiling.executors for ceiling in ceilings) >= self._most):
            ceilings.append(user)
        if self._scheduler.cluster.scheduler == "fifo":
            ceilings = [ceiling for ceiling in ceilings if ceiling.limit != "queue-max"]
        if self._scheduler.cluster.assumes(QUEUE_LIMITS):
            ceilings = [ceiling for ceiling in ceilings if ceiling.limit.startswith("node-")]
        borrowed = self._borrowed()
        return [self._plus(ceiling, borrowed) for ceiling in ceilings] if borrowed.high else ceilings

    def for_am(self) -> list[Ceiling]:
        """Return the limits that leave no room for the AM's own container."""
        scheduler, am, label = self._scheduler, self._scheduler.am, self._scheduler.am_label
        if am is None:
            return []
        calculator, pool = scheduler.calculator, scheduler.pool(label)
        competitors = self.competitors
        if label != self._label:
            competitors = Competitors(scheduler, label)
            competitors.serve(0)
        needs = f"the ApplicationMaster's {calculator.show(am)}"
        found = []
        on_nodes = pool.fit(am, competitors=competitors.containers)
        if not on_nodes.low:
            by_vcores = calculator.counts_vcores and not pool.fit(am, dimensions=VCORES).high
            resource = "vcores" if by_vcores and pool.fit(am, dimensions=MEMORY).high else "memory"
            sentence = f"No node {'is sure to have' if on_nodes.high else 'has'} room for {needs}."
            found.append(refusal(f"node-{resource}", sentence, certain=not on_nodes.high, resource=resource))
        room = scheduler.headroom(self._path, label, am, adding(competitors.usage(am, worst=True)))
        if not room.count:
            sentence = (
                f"{room.queue} may hold {calculator.show(room.maximum)}, and {calculator.show(room.used)} "
                f"is taken or waited for, which leaves no room for {needs}."
            )
            certain = not scheduler.headroom(self._path, label, am, adding(competitors.usage(am, worst=False))).count
            found.append(refusal("queue-max", sentence, certain=certain))
        limits = scheduler.user_limits(scheduler.leaf, label)
        if limits:
            certain = not limits.room(scheduler.user, am)
            limits.serve(competitors.claims.get(self._path, []))
            if not limits.room(scheduler.user, am):
                sentence = (
                    f"One user may hold {calculator.show(limits.limit(scheduler.user))} in {self._path}, and this "
                    f"user's other applications hold {calculator.show(limits.used.get(scheduler.user, NOTHING))}."
                )
                found.append(refusal("user-limit", sentence, certain=certain))
        return found

    def _nodes(self) -> list[Ceiling]:
        pool, size = self._pool, self._size
        competitors = self.competitors.containers
        beside = ", beside the ApplicationMaster" if self._am else ""
        kinds = [("memory", MEMORY, f"{pool.free.memory_mb:,} MiB", f"{size.memory_mb:,} MiB")]
        if self._calculator.counts_vcores:
            kinds.append(("vcores", VCORES, counted(pool.free.vcores, "vcore"), counted(size.vcores, "vcore")))
        spans = [pool.fit(size, self._am, competitors, dimensions) for _, dimensions, _, _ in kinds]
        if len(spans) > 1:
            both = pool.fit(size, self._am, competitors)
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
        certain, at_worst = (self.competitors.usage(self._size, worst=worst) for worst in (False, True))
        best = worst = self._scheduler.headroom(self._path, self._label, self._size, adding(own + certain))
        if at_worst != certain:
            worst = self._scheduler.headroom(self._path, self._label, self._size, adding(own + at_worst))
        kept = " or kept for an earlier application" if certain else ""
        span = Span(min(worst.count, best.count), best.count)
        span, stranded = self._stranded(span, self._scheduler.jams_at(adding(own + at_worst)))
        sentence = (
            f"{best.queue} may hold {show(best.maximum)}; less {show(best.used)} in use{kept}"
            f"{' (your ApplicationMaster included)' if self._am else ''}, that is {_executors(span)} "
            f"of {show(self._size)}{stranded}."
        )
        resource = self._calculator.scarce(self._size, best.maximum - best.used)
        return Ceiling("queue-max", span.low, span.high, sentence, resource)

    def _user(self, room_for_all: bool) -> Ceiling | None:
        scheduler, user, calculator = self._scheduler, self._scheduler.user, self._calculator

        def run(claims: list[Claim]) -> tuple[int, UserLimits]:
            limits = scheduler.user_limits(scheduler.leaf, self._label)
            assert limits
            return self.competitors.grow(limits, claims, UNLIMITED)[-1], limits

        if not (before := scheduler.user_limits(scheduler.leaf, self._label)):
            return None
        count, limits = run([])
        span = Span(count, count)
        if claims := self.competitors.claims.get(self._path):
            # Other users' growth raises this user's share; the same user's other applications use it up.
            others = [claim for claim in claims if claim.user != user]
            own = [claim for claim in claims if claim.user == user]
            high = max(run(others)[0], count)
            span = Span(min(run(claims if room_for_all else own)[0], high), high)
        held, limit = before.used.get(user, NOTHING) + (self._am or NOTHING), limits.limit(user)
        # To go on over its limit, it must give up one reservation that covers the excess in both dimensions.
        jams = not calculator.fits(held + self._size * span.low - limit, self._size)
        span, stranded = self._stranded(span, span.low if jams and calculator.counts_vcores else None)
        # Under the dominant calculator YARN compares only the larger share, so the other resource may pass its figure.
        reach = calculator.total * calculator.rank(limit)[0] if calculator.counts_vcores else limit
        if limit != limits.cap(user):
            basis = f"a share among {len(limits.active | {user})} users who wait for containers"
        elif limits.uncapped:
            basis = "the queue's maximum"
        else:
            factor = scheduler.leaf.user_limit_factor
            basis = f"{calculator.show(limits.guaranteed)} guaranteed × user-limit-factor {factor:g}"
        if limits.weight(user) != 1:
            basis += f", at weight {limits.weight(user):g}"
        sentence = f"The queue lets one person hold {calculator.show(limit)} ({basis})."
        resource = calculator.scarce(self._size, reach - held)
        field, unit = ("vcores", "vcores") if resource == "vcores" else ("memory_mb", "MiB")
        most, taken, each = (getattr(amount, field) for amount in (reach, held, self._size))
        if calculator.counts_vcores and most != getattr(limit, field):
            sentence += (
                f" YARN checks only the larger share of the cluster, which lets {resource} reach {most:,} {unit}."
            )
        if taken <= most and span.low == span.high == (most - taken) // max(each, 1) + 1:
            sentence += (
                f" The last container may overshoot: ({most:,} − {taken:,} held) ÷ {each:,} each + 1 = {span.low:,}."
            )
        else:
            sentence += f" From {calculator.show(held)} held, YARN's rounds give {_executors(span)}{stranded}."
        return Ceiling("user-limit", span.low, span.high, sentence, resource)

    def _stranded(self, span: Span, jams_at: int | None) -> tuple[Span, str]:
        """Lower the sure count by the nodes that the application reserves, which count against a limit too.

        `jams_at` is the count at which YARN stops trading those reservations for executors, if there is one.
        """
        if jams_at is None:
            return span, ""
        sure = max(jams_at - self._pool.own_reservations(self._size, self._am, jams_at), 0)
        if sure >= span.low:
            return span, ""
        return Span(sure, span.high), ", since nodes that it reserves may use up the rest"

    def _borrowed(self) -> Span:
        """Unlabelled executors also fill idle non-exclusive partitions, where the queue's maximum does not apply."""
        scheduler = self._scheduler
        waiting = [app.wants for app in scheduler.cluster.applications if app.wants and app.admitted]
        low = high = 0
        for label in () if self._label else scheduler.cluster.shared_labels:
            pool = scheduler.pool(label)
            competitors = [
                Containers(w.size, min(w.count, pool.most(w.size))) for w in waiting if w.label in ("", label)
            ]
            span = pool.fit(self._size, scheduler.am_in(label), competitors)
            limits = scheduler.user_limits(scheduler.leaf, label, borrowing=True)
            sure = limits.serve([Claim(scheduler.user, self._size, UNLIMITED, span.low)])[0] if limits else span.low
            only_user_limit_binds = not competitors and not self.competitors.unknown and sure < span.low
            low += 0 if self.competitors.unknown else sure
            high += sure if only_user_limit_binds else span.high
        return Span(low, high)

    def _plus(self, ceiling: Ceiling, borrowed: Span) -> Ceiling:
        cluster, high = self._scheduler.cluster, ceiling.executors_high + borrowed.high
        if ceiling.limit == "queue-max" and cluster.scheduler == "capacity":
            # A reservation on a lending node can be traded for a container here, which the maximum then misses.
            high += sum(self._scheduler.pool(label).workers for label in cluster.shared_labels)
        sentence = f"{ceiling.arithmetic[:-1]}; idle labelled nodes lend room for {_executors(borrowed)}."
        return Ceiling(ceiling.limit, ceiling.executors + borrowed.low, high, sentence, ceiling.resource)


def _executors(span: Span) -> str:
    return counted(span.low, "executor") if span.low == span.high else f"{span.low:,} to {span.high:,} executors"
