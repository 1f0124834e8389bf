"""Two runs side by side, in plain text and in HTML."""

from tuning_assistant.advice.difference import Difference, PlanChange
from tuning_assistant.advice.history import warming
from tuning_assistant.advice.operators import described, rows
from tuning_assistant.render.history import times
from tuning_assistant.render.html import fill
from tuning_assistant.render.notes import sentence
from tuning_assistant.render.sentences import spread, time_range
from tuning_assistant.snapshot.notes import Note, note
from tuning_assistant.units import capitalised, listed, show_seconds

_WAITING_SHARE = 0.25
_CROWDED = 1.5  # times the task time, for the same data


def as_text(difference: Difference) -> str:
    table = [
        f"  {name:<14}{before:>12}{predicted:>24}{actual:>12}" for name, before, predicted, actual in _rows(difference)
    ]
    changes = [f"  {key}: {old or 'unset'} -> {new or 'unset'}" for key, (old, new) in difference.changes.items()]
    heading = f"  {'':<14}{'before':>12}{'predicted':>24}{'actual':>12}"
    return "\n".join([" ".join(_sentences(difference)), heading, *table, *(changes or ["  No setting changed."])])


def as_html(difference: Difference) -> str:
    return fill("comparison", sentences=_sentences(difference), rows=_rows(difference), changes=difference.changes)


def _rows(difference: Difference) -> list[tuple[str, str, str, str]]:
    before, after = difference.before, difference.after
    has_more_data = difference.growth and times(difference.growth.times, "less", "more")
    # With nothing changed, a prediction would only repeat the earlier time.
    predicted = difference.predicted if difference.changes or before.slots != after.slots or has_more_data else None
    slots = f"{difference.predicted_slots or before.slots:,}" if predicted else ""
    cells = [show_seconds(run.cell_seconds) if run.cell_seconds else "" for run in (before, after)]
    whole, outside = "", max((before.cell_seconds or 0) - before.seconds, 0)
    if predicted and before.cell_seconds:  # as the dashboard's heading gave it
        whole = spread(*(outside + each for each in (predicted.seconds, predicted.low, predicted.high)))
    rows = [("Whole cell", cells[0], whole, cells[1])] * any(cells)
    rows += [
        (
            "In Spark" + " jobs" * (not before.building + after.building) if any(cells) else "Run time",
            show_seconds(before.seconds),
            time_range(predicted) if predicted else "",
            show_seconds(after.seconds),
        ),
        ("Task slots", f"{before.slots:,}", slots, f"{after.slots:,}"),
        ("Task time", show_seconds(before.task_seconds), "", show_seconds(after.task_seconds)),
    ]
    if difference.data_measure:
        rows.append((difference.data_measure.capitalize(), f"{before.data:,}", "", f"{after.data:,}"))
    return rows


def _sentences(difference: Difference) -> list[str]:
    if difference.obstacle:
        return [sentence(difference.obstacle)]
    first, second, predicted = difference.before, difference.after, difference.predicted
    before, after = (
        (first.cell_seconds, second.cell_seconds)
        if first.cell_seconds and second.cell_seconds
        else (first.seconds, second.seconds)
    )
    pace = times(after / before if before and after else 1, "faster", "slower") or "about as long"
    when = f"in {difference.earlier_cell}" if difference.earlier_cell else "before"
    sentences = [f"{show_seconds(before)} {when}, {show_seconds(after)} now: {pace}."]
    sentences += [sentence(note("other-code"))] * difference.is_edited
    if building := first.building + second.building:
        which = "earlier" if first.building else "later"
        sentences.append(
            f"The {which} run's time includes {show_seconds(building)} in which the driver built a broadcast."
        )
    if predicted and (difference.changes or first.slots != second.slots):
        held = predicted.low <= second.seconds <= predicted.high
        sentences.append(f"The prediction for the jobs, {time_range(predicted)}, {'held' if held else 'missed'}.")
    if difference.other_rows:
        return [*sentences, sentence(difference.other_rows), *map(_plan_change, difference.plan_changes)]
    data, more = times(difference.data_ratio or 1, "less", "more"), second.warm_up_seconds - first.warm_up_seconds
    is_repeat = first.app_id is not None and first.app_id == second.app_id and not difference.changes
    spans = (before, after) if difference.changes else (first.seconds, second.seconds)  # a setting may spare the driver
    cold = [] if data else warming(*spans, more, is_mere_repeat=is_repeat)
    cold = _waited(difference) + cold
    sentences += map(sentence, cold)
    changes = (each for each in difference.plan_changes if not cold or each.is_more_than_time)
    sentences += map(_plan_change, changes)
    work = times(difference.work_ratio or 1, "faster", "slower")
    if (growth := difference.growth) and growth.tables:
        sentences.append(f"There was {times(growth.times, 'less', 'more')} data in {listed(growth.tables)}.")
    elif data and difference.data_note:
        sentences.append(sentence(difference.data_note))
    elif data and difference.is_edited:
        sentences.append(f"It read {data} data.")
    elif data:
        sentences.append(f"There was {data} data, and tasks handled it {work or 'at the same rate'}.")
    elif _is_crowded(difference) and not (cold and more > 0):
        sentences.append(
            f"With more at once, the tasks ran {work}. The machines' CPUs, disks or network were probably full, "
            "so more slots were of little use."
        )
    elif work and not (difference.plan_changes or cold):
        same = "On the same amount of data" if difference.data_ratio else "The amount of data is not known, but"
        sentences.append(f"{same}{',' if difference.data_ratio else ''} the tasks themselves ran {work}.")
    if difference.changes and not (data or cold) and after > _CROWDED * before:
        sentences.append("If another run is as slow, go back to the earlier settings.")
    return sentences


def _waited(difference: Difference) -> list[Note]:
    """Tell of the slower run's wait for executors, if that is a good part of the difference."""
    quick, slow = sorted((difference.before, difference.after), key=lambda run: run.seconds)
    if slow.waiting - quick.waiting < max(_WAITING_SHARE * (slow.seconds - quick.seconds), 1):
        return []
    which = "later" if slow is difference.after else "earlier"
    return [note("waited-for-executors", which=which, seconds=slow.waiting)]


def _is_crowded(difference: Difference) -> bool:
    """Whether tasks on the same data and plan took much longer once more of them ran at a time."""
    is_alike = difference.data_ratio and not any(each.is_more_than_time for each in difference.plan_changes)
    return (
        bool(is_alike) and difference.after.slots > difference.before.slots and (difference.work_ratio or 1) > _CROWDED
    )


def _plan_change(change: PlanChange) -> str:
    old, new = change.before, change.after
    text = f"{described(new)} went from {show_seconds(change.before_seconds)} to {show_seconds(change.after_seconds)}"
    text += f", as a {new.name} in place of a {old.name}" * (old.name != new.name)
    if old.rows is not None and new.rows is not None:
        text += f", and gave {rows(new.rows)} " + ("as before" if old.rows == new.rows else f"against {rows(old.rows)}")
    return f"{capitalised(text)}."
