"""The rules about tasks, executors and CPU together: on healthy runs, on public logs, and on odd records."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import tuning_assistant as ta
from tests.advice.rules.runs import START, Took, run, stage
from tools.provoked import healthy, recording
from tuning_assistant.advice.diagnosis import diagnose
from tuning_assistant.advice.rules import rules_on
from tuning_assistant.model.prediction import Predictor
from tuning_assistant.render.cpu import cpu_view
from tuning_assistant.snapshot.workload import Query, Scan

RULES = rules_on("Demand", "Allocation", "CPU", "Work")
KUBERNETES = "kubeflow/eventlog_v2_spark-cc4d115f011443d787f03a71a476a745"
# Model-labelled, from each log's stages. Every other log gives nothing.
JUDGED = {
    # An hour of even, CPU-bound tasks. They read S3, which shows as RACK_LOCAL.
    # It ends in ten minutes of random forests, on one task at a time.
    "emr/emr.zip": {"serial-small-stages": "warning", "single-core-executors": "info"},
    # repartition(2) writes 10 GB on two of four slots.
    KUBERNETES: {"too-few-tasks": "warning", "single-core-executors": "info"},
    # Most splits of the scan are empty, and one reads 57 MiB.
    "rapids/attempt_1_eventlog.zstd": {"skew": "warning"},
    # A 10 s idle time-out releases the executors between the shell's commands.
    "rapids/eventlog_4nodes_8cores_dynamic_alloc.zstd": {"slow-start": "info"},
    # It asked for 8 executors, and its log adds 5.
    "spark/application_1516285256255_0012": {
        "executors-not-granted": "info",
        "single-core-executors": "info",
        "idle-executors": "info",
    },
    # Spark's own test of speculation: one task of four takes a minute.
    "spark/application_1628109047826_1317105": {"skew": "warning", "single-core-executors": "info"},
}


@pytest.mark.parametrize("scenario", healthy.SCENARIOS, ids=lambda scenario: scenario.name)
def test_the_whole_diagnosis_gives_no_warning_on_a_healthy_run(scenario):
    snapshot = recording(scenario.name).before
    assert snapshot.cluster and snapshot.workload.stages
    assert [finding.title for finding in ta.Tuner(snapshot).diagnose() if finding.severity != "info"] == []


def test_public_logs(corpus):
    found = {}
    for log in corpus.glob("eventlogs/*/*"):
        if problems := diagnose(ta.load(log)._predictor, RULES).found:
            found[f"{log.parent.name}/{log.name}"] = {each.id: each.problem.severity for each in problems}
    assert found == JUDGED


def test_a_kubernetes_log_gets_no_yarn_advice(corpus):
    findings = ta.load(corpus / "eventlogs" / KUBERNETES).diagnose()
    assert findings
    for finding in findings:
        assert "yarn" not in f"{finding.title} {finding.evidence} {finding.fix} {finding.changes}".lower()
        assert not finding.yarn


amounts = st.sampled_from([0, 1, 10**6, 10**10])
tasks = st.builds(Took, st.sampled_from([0, 0.01, 3, 500]), amounts, amounts, st.sampled_from([0, 400]))
gaps = st.fixed_dictionaries(
    {},
    optional={
        "spread": st.none(),
        "durations_ms": st.just(()),
        "slowest": st.just(()),
        "launched_at": st.none(),
        "completed_tasks": st.sampled_from([0, 1]),
        "cached_by": st.just(0),
        "cached_rdds": st.just((1,)),
        "runs_python": st.booleans(),
        "status": st.sampled_from(["active", "failed"]),
    },
)
scans = st.builds(
    Scan,
    format=st.sampled_from(["csv", "parquet", "jdbc"]),
    stage_id=st.just(0),
    files=st.sampled_from([None, 0, 1, 5000]),
    size_bytes=st.none() | amounts,
    splittable=st.none() | st.booleans(),
)


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.lists(tasks, min_size=1, max_size=4), st.sampled_from([1, 1, 150]), gaps), min_size=1, max_size=2
    ),
    st.none()
    | st.builds(Query, id=st.just(0), scans=st.tuples(scans), shuffle_partitions=st.sampled_from([None, 200])),
    st.lists(st.sampled_from([{}, {"cores": 0}, {"added_at": START + 9000}, {"removed_at": START + 10}]), max_size=4),
    st.booleans(),
    st.booleans(),
)
def test_records_with_gaps_never_crash_a_rule_or_the_cpu_view(stages, query, executors, dynamic, shuffled):
    built = [
        replace(stage(some * times, 4, id=number, shuffled=shuffled, locality="NODE_LOCAL"), **lacking)
        for number, (some, times, lacking) in enumerate(stages)
    ]
    conf = {"spark.dynamicAllocation.enabled": str(dynamic), "spark.dynamicAllocation.maxExecutors": "4"}
    predictor = Predictor(
        run(*built, query=query, conf=conf, executors=executors, nodes=2 * shuffled, pause_seconds=99)
    )
    for found in diagnose(predictor, RULES).found:
        assert (found.problem.seconds or 0) <= predictor.today.runtime.observed + 0.01
        assert found.after or not found.problem.changes
    assert "Task CPU" in cpu_view(predictor.today)
