"""MLlib turns a DataFrame into RDDs, so Spark keeps no plan of what it computes again."""

from collections import defaultdict

from tuning_assistant.advice.rule import Context, Problem, rule
from tuning_assistant.advice.rules.sql.suspects import severity_of
from tuning_assistant.advice.stakes import stage_location
from tuning_assistant.analysis.stage_runs import StageRun
from tuning_assistant.units import show_seconds

PASSES = 4  # one fit takes two or three
_MOST_FILE_ROW_BYTES = 20  # MLlib's own caches count as input too, but their objects are larger than this
_SAVED_SHARE = 0.7  # of a pass; the rest is the model's own work


@rule(
    "mllib-recomputed",
    topic="Query",
    reads="The stages of a notebook's `fit` and `evaluate`, and the rows that they read",
    threshold="4 passes over the same columnar files or the same shuffle",
    fix="Cache the DataFrame that they are given",
)
def mllib_recomputed(context: Context) -> Problem | None:
    alike = defaultdict[object, list[StageRun]](list)
    for run in context.stage_runs:
        stage, totals = run.stage, run.stage.totals
        reads_files = 0 < totals.input_bytes < _MOST_FILE_ROW_BYTES * totals.input_records and not stage.cached_rdds
        if run.query is None and (reads_files or (stage.name.startswith("rdd at ") and not totals.input_records)):
            action = context.lines.action(stage.submitted_at or 0, stage.ended_at or 0)
            if action and action.call in ("fit", "evaluate"):
                alike[action.frames[-1][0], totals.input_records, totals.shuffle_read_records].append(run)
    repeated = [sorted(runs, key=lambda run: -run.own_seconds) for runs in alike.values() if len(runs) >= PASSES]
    seconds = _SAVED_SHARE * sum(run.own_seconds for runs in repeated for run in runs[1:])
    if (severity := severity_of(context, seconds)) is None:
        return None
    passes = max(repeated, key=lambda runs: sum(run.own_seconds for run in runs))
    return Problem(
        severity,
        f"MLlib computes the same input {len(passes):,} times",
        "A DataFrame is a recipe, and each fit(), fold and evaluate() runs it again from its files. "
        f"That costs about {show_seconds(seconds)} of the {show_seconds(context.run_seconds)}.",
        "Cache the DataFrame that you give to fit() or evaluate(), with only the columns that they use.",
        example='data = data.select("features", "label").cache()  # or the predictions\n...\ndata.unpersist()',
        seconds=seconds,
        location=stage_location(passes[0]),
        in_code=True,
    )
