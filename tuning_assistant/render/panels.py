"""The text of the dashboard's heading and tabs."""

import contextlib
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from tuning_assistant.advice.diagnosis import Diagnosis
from tuning_assistant.errors import TuningError
from tuning_assistant.model import yarn
from tuning_assistant.model.assumptions import assumptions
from tuning_assistant.model.containers import Container, in_cluster_mode
from tuning_assistant.model.neighbours import neighbours, other_applications, rooms_for_others
from tuning_assistant.model.packing import TighterFit, tighter_fit
from tuning_assistant.model.prediction import Prediction, Predictor
from tuning_assistant.privacy.settings import hide_secrets
from tuning_assistant.render import answer, chart_rows, live, sentences
from tuning_assistant.render.html import fill
from tuning_assistant.render.notes import sentence, worded
from tuning_assistant.render.runtime_rows import longest_stages
from tuning_assistant.snapshot.cluster import Resources
from tuning_assistant.snapshot.facts import Sample, Snapshot
from tuning_assistant.snapshot.notes import Note
from tuning_assistant.units import counted, cut, listed, show_mb, show_seconds

_ROWS_LISTED = 8
_STAGES_LISTED = 5
_KEPT = "<!--as it was-->"  # widget.js leaves the rest of such an element alone
_GOALS = {
    "fastest": "Move the sliders to the shortest run",
    "balanced": "Move the sliders to the best trade of time against resources, leaving other queues their share",
    "cheapest": "Move the sliders to the least use of cores and memory",
}


def head(
    diagnosis: Diagnosis,
    prediction: Prediction,
    *,
    applied: Collection[int],
    notices: Iterable[str | None],
    error: str | None,
    can_refresh: bool,
) -> str:
    told = [*notices, not prediction.changes and prediction.advice, sentences.engines(prediction)]
    told += [] if sentences.is_unpredictable(prediction) else sentences.caveats(prediction)
    told += worded(_new_risks(prediction))
    told += ["With your other changes, the administrator's gives you no more executors."] * _is_needless(prediction)
    return fill(
        "head",
        answer=answer.answer(diagnosis, prediction),
        is_failure=answer.failure(diagnosis),
        leads=answer.leads(diagnosis, prediction),
        applied=applied,
        notices=[*filter(None, told), *sentences.notices(prediction)],
        error=error,
        can_refresh=can_refresh,
    )


def _is_needless(prediction: Prediction) -> bool:
    """Whether the plan's changes of the scheduler leave its grant as it is without them."""
    keys = prediction.yarn
    if not (keys and prediction.changes and prediction.cluster and all(".scheduler." in key for key in keys)):
        return False
    with contextlib.suppress(TuningError):  # the plan may name a queue that only those changes make
        without = Predictor.after(prediction).evaluate(prediction.changes, None, *prediction.conditions[1:])
        return 0 < without.grant.executors == prediction.grant.executors
    return False


def _new_risks(prediction: Prediction) -> list[Note]:
    """Return the warnings about memory that today's settings and data do not have."""
    known = {each.kind for each in prediction.today.memory.warnings} if prediction.today.memory else set()
    return [each for each in prediction.memory.warnings if each.kind not in known] if prediction.memory else []


def outcome(prediction: Prediction, pinned: Prediction | None, *, with_price: bool) -> str:
    def row(name: str, plan: Prediction) -> tuple[str, str, list[str]]:
        grant, runtime = plan.grant, None if plan.saw_failure else plan.runtime
        changed = (f"{key.rpartition('.')[2]} {value}" for key, value in _changed(plan).items() if key != "data_scale")
        changes = ", ".join(changed)
        time = ""
        if runtime:
            time = sentences.time_range(runtime) if plan.changes_anything else show_seconds(runtime.observed)
        count = sentences.executor_range(grant)
        return name, cut(changes, 70), [count, f"{plan.slots:,}", show_mb(grant.used_mb), time]

    named = {"Today": prediction.today, "Pinned": pinned, "On the sliders": prediction} if pinned else {}
    plans = [row(name, _on_the_data_of(prediction, plan)) for name, plan in named.items()]
    return fill(
        "outcome",
        verdict=sentences.plain_grant(prediction),
        plans=plans,
        data_scale=prediction.data_scale,
        price=sentences.price(prediction) if with_price else None,
        keeps_price=not with_price,
        basis=sentences.price_basis(prediction),
    )


def _on_the_data_of(prediction: Prediction, plan: Prediction) -> Prediction:
    data = prediction.data_scale, prediction.growing
    if (plan.data_scale, plan.growing) == data:
        return plan
    return Predictor.after(prediction).evaluate(plan.changes, plan.yarn, plan.workers, *data)


def context(snapshot: Snapshot) -> list[str]:
    """Return what the figures are about, in a few words each."""
    if snapshot.label:
        return [snapshot.label]
    parts = [
        snapshot.app_id,
        snapshot.spark_version and f"Spark {snapshot.spark_version}",
        snapshot.dataproc_image is not None and f"Dataproc {snapshot.dataproc_image}".strip(),
        snapshot.taken_at and time.strftime("read %d %b %H:%M:%S", time.localtime(snapshot.taken_at)),
    ]
    return [part for part in parts if isinstance(part, str)]


def tools(prediction: Prediction, controls: Collection[str], *, can_undo: bool, has_error: bool) -> str:
    """A fix or a recommendation may change a setting that has no slider, and that must not go unseen."""
    return fill(
        "tools",
        changes={key: value for key, value in _changed(prediction).items() if key not in controls},
        goals=_GOALS if prediction.has_work or prediction.cluster else {},
        can_undo=can_undo,
        changed=prediction.changes_anything or has_error,
    )


def _changed(prediction: Prediction) -> dict[str, str]:
    values = {key: "unset" if value is None else value for key, value in hide_secrets(prediction.changes).items()}
    if prediction.data_scale != 1:
        values["data_scale"] = f"{prediction.data_scale:g}× {listed(prediction.growing)}".strip()
    return values | prediction.yarn | ({} if prediction.workers is None else {"workers": str(prediction.workers)})


def queue(prediction: Prediction, *, is_whole: bool, followed: Sequence[Sample] | None, can_follow: bool) -> str:
    """`is_whole` is false while a slider moves, and the parts that are folded away then keep their old content."""
    return fill(
        "queue",
        on_yarn=prediction.allocation is not None,
        am=prediction.am and prediction.allocation and prediction.allocation.am,
        am_is_driver=in_cluster_mode(prediction.settings),
        why=why(prediction) if is_whole else _KEPT,
        others=others(prediction) if is_whole else _KEPT,
        other_count=len(other_applications(prediction)),
        assumptions=worded(assumptions(prediction)) if is_whole else None,
        strips=live.strips(prediction.snapshot.samples if followed is None else followed, prediction.today),
        is_following=followed is not None,
        ignores_cores=prediction.allocation and not prediction.allocation.counts_vcores,
        can_follow=can_follow,
        overshoots=_overshoots(prediction),
    )


def _overshoots(prediction: Prediction) -> bool:
    allocation = prediction.allocation
    if allocation is None or (limit := allocation.queue.user_limit) is None:
        return False
    return bool(allocation.executors) and (allocation.used + allocation.queue.used_by_user).memory_mb > limit.memory_mb


def nodes(prediction: Prediction) -> str:
    allocation = prediction.allocation
    if allocation is None or not allocation.packing:
        return fill("notes", lines=["No node can take these executors."])
    return fill("nodes", fit=_fit(prediction, allocation), notes=chart_rows.node_notes(allocation))


def _task_notes(prediction: Prediction) -> list[str]:
    shown = chart_rows.largest_stages(prediction)
    by_note: dict[str, list[str]] = {}
    for stage in shown:
        if stage.note:
            by_note.setdefault(sentence(stage.note), []).append(str(stage.stage_id))
    lines = [f"Stage{'s' if ids[1:] else ''} {listed(ids)}: {note}" for note, ids in by_note.items()]
    if not prediction.slots:
        lines.insert(0, "With no executors there are no slots to run tasks in.")
    if unshown := len(prediction.stages) - len(shown):
        lines.append(f"{counted(unshown, 'smaller stage')} not drawn.")
    return lines


def run_time(prediction: Prediction) -> str:
    runtime = prediction.runtime
    if runtime is None:
        return fill("notes", lines=["With no executors the work cannot run."])
    lines = [
        sentences.cost(prediction),
        sentences.price_basis(prediction),
        sentences.memory_per_task(prediction),
        sentences.while_running(prediction),
    ]
    risks = prediction.memory.warnings if prediction.memory else ()
    return fill(
        "runtime",
        warnings=worded(each for each in risks if each not in _new_risks(prediction)),
        lines=filter(None, lines),
        task_notes=_task_notes(prediction),
        stages=longest_stages(prediction, runtime, _STAGES_LISTED),
        predicts=prediction.changes_anything and not sentences.is_unpredictable(prediction),
    )


def others(prediction: Prediction) -> str:
    allocation = prediction.allocation
    if allocation is None:
        return ""

    def room(free: Resources) -> str:
        return show_mb(free.memory_mb) + (f", {counted(free.vcores, 'vcore')}" if allocation.counts_vcores else "")

    before = {each.name: each for each in rooms_for_others(prediction.today)}
    return fill(
        "neighbours",
        neighbours=neighbours(prediction, _ROWS_LISTED),
        unshown=max(len(other_applications(prediction)) - _ROWS_LISTED, 0),
        executors=allocation.executors,
        queue=allocation.queue.path,
        now=prediction.snapshot.taken_at,  # None where the cluster is only described
        rooms=[(before.get(after.name), after) for after in rooms_for_others(prediction)[:_ROWS_LISTED]],
        room=room,
    )


def why(prediction: Prediction) -> str:
    cluster, allocation, grant = prediction.cluster, prediction.allocation, prediction.grant
    am_name = "The driver" if in_cluster_mode(prediction.settings) else "ApplicationMaster"
    unmanaged = "Unmanaged: it runs in the driver and takes no container."
    containers = [
        ("One executor", _terms(prediction.executor, grant.container_mb)),
        (am_name, _terms(prediction.am, grant.am_mb) if prediction.am else unmanaged),
    ]
    values: dict[str, object] = {}
    if cluster and allocation:
        request = prediction.request
        lift = yarn.lift(cluster, request) if grant.executors != request.executors else {}
        values = {
            "fit": _fit(prediction, allocation),
            "lift": lift,
            "lifted": lift and yarn.allocate(yarn.with_settings(cluster, lift), request).executors,
            "concurrency": grant.executors and yarn.concurrent(cluster, replace(request, executors=grant.executors)),
        }
    return fill(
        "why",
        containers=containers,
        grant=grant,
        note=sentences.vcores_note(prediction),
        **values,
    )


def _fit(prediction: Prediction, allocation: yarn.Allocation) -> TighterFit | None:
    """A heap that the work was seen to outgrow is not offered."""
    fit, memory = tighter_fit(prediction.settings, allocation), prediction.memory
    return None if fit and fit.heap_mb and memory and fit.heap_mb < (memory.heap_need_mb or 0) else fit


def _terms(container: Container, granted_mb: int) -> str:
    terms = [f"{container.heap_mb:,} heap", f"{container.overhead_mb:,} overhead"]
    terms += [
        f"{mb:,} {name}" for name, mb in (("off-heap", container.off_heap_mb), ("Python", container.python_mb)) if mb
    ]
    rounding = f", which YARN rounds up to {granted_mb:,}" if granted_mb > container.memory_mb else ""
    return f"{' + '.join(terms)} = {container.memory_mb:,} MiB{rounding}, with {counted(container.vcores, 'core')}."
