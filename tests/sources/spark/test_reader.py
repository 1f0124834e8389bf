"""Paging, eviction, addresses and faults. tests/model/work/test_real_spark.py reads a real UI."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from tuning_assistant.errors import SourceError
from tuning_assistant.render.notes import sentence, worded
from tuning_assistant.sources.plans import graph
from tuning_assistant.sources.plans.queries import read_query
from tuning_assistant.sources.spark import read_application, replies

APP = "application_1700000000000_0007"
TIMES = {"submissionTime": "2024-01-01T00:00:00.000GMT", "completionTime": "2024-01-01T00:00:02.500GMT"}
PLAN = "Exchange hashpartitioning(k#1L, 17), ENSURE_REQUIREMENTS, [plan_id=5]"


@pytest.fixture
def served():
    """A server with an application whose first 3 jobs were dropped, and the replies that it gives by path."""
    attempts = [{"attemptId": "2", "appSparkVersion": "3.5.1"}, {"attemptId": "1"}]
    jobs = [{"jobId": n, "status": "SUCCEEDED", "stageIds": [n], "numCompletedStages": 1, **TIMES} for n in (3, 4)]
    routes = {
        "": [{"id": APP}],
        f"/{APP}": {"id": APP, "attempts": attempts},
        f"/{APP}/2/environment": {"sparkProperties": [["spark.my.token", "hunter2"]]},
        f"/{APP}/2/jobs": jobs,
        f"/{APP}/2/stages": [{"stageId": 4, "status": "COMPLETE", "numTasks": 30, "numCompleteTasks": 30, **TIMES}],
        f"/{APP}/2/stages/4/0/taskList": [{"taskId": n, "index": n, "duration": n} for n in range(30)],
        f"/{APP}/2/sql": [{"id": n, "successJobIds": [4] * (n == 449), "planDescription": PLAN} for n in range(450)],
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            prefix, _, path = address.path.partition("/api/v1/applications")
            reply, query = routes.get(path, 404), dict(parse_qsl(address.query))
            if prefix not in ("", f"/proxy/{APP}"):
                reply = 404
            if isinstance(reply, list) and path.endswith(("sql", "taskList")):
                reply = reply[int(query.get("offset", 0)) :][: int(query.get("length", 20))]
            self.send_response(reply if isinstance(reply, int) else 200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", routes
        server.shutdown()


@pytest.mark.parametrize(
    "page",
    ["", "/stages/stage/?id=4", f"/proxy/{APP}/SQL/", f"/history/{APP}/2/jobs/", f"/api/v1/applications/{APP}/2/jobs"],
)
def test_any_page_leads_to_the_application(served, page):
    snapshot = read_application(served[0] + page)

    assert (snapshot.app_id, snapshot.spark_version) == (APP, "3.5.1")
    assert snapshot.workload.stages[0].durations_ms == tuple(range(30))
    assert [query.id for query in snapshot.workload.queries] == [449]
    assert snapshot.conf["spark.sql.shuffle.partitions"] == "17"
    assert "hunter2" not in repr(snapshot)


def test_what_the_ui_dropped_is_reported(served):
    gaps = tuple(worded(read_application(served[0]).workload.gaps))
    assert [gap.split(".")[0] for gap in gaps] == [
        "The Spark UI has dropped 3 jobs",
        "The Spark UI has dropped 1 stage",
    ]


def test_dropped_executors_are_reported(served):
    url, routes = served
    times = {"addTime": TIMES["submissionTime"], "removeTime": TIMES["completionTime"]}
    routes[f"/{APP}/2/allexecutors"] = [{"id": str(n), "totalCores": 4, **times} for n in range(101, 201)]
    assert "dropped 100 ended executors" in " ".join(worded(read_application(url).workload.gaps))


def test_a_failing_detail_costs_only_itself(served):
    url, routes = served
    routes[f"/{APP}/2/stages/4/0/taskList"] = 500
    workload = read_application(url).workload

    assert workload.stages[0].completed_tasks == 30
    assert "details are missing" in sentence(workload.gaps[0])


@pytest.mark.parametrize(
    ("page", "cause"),
    [("", "several applications"), ("/history/app-1", "no application app-1"), (f"/history/{APP}/5", "no attempt 5")],
)
def test_an_address_that_names_no_application(served, page, cause):
    url, routes = served
    routes[""] = [{"id": APP}, {"id": "another"}]
    with pytest.raises(SourceError, match=cause):
        read_application(url + page)


def test_displayed_metrics_are_read_back():
    spread = "total (min, med, max (stageId: taskId))\n1.2 s (1 ms, 2 ms, 9 ms (stage 12.0: task 40))"
    shown = {"number of files read": "1,024", "size of files read": "1.5 GiB", "scan time": spread}
    node = graph.node(replies.PlanNode("Scan parquet ", [replies.Metric(*item) for item in shown.items()]))

    assert (node.metrics["number of files read"], node.metrics["size of files read"]) == (1024, 1.5 * 2**30)
    assert node.stage_id == 12


@pytest.mark.parametrize(
    ("line", "governed", "fixed"),
    [
        ("+- Exchange hashpartitioning(a#1, f(b#2, 3), 200)", 200, ()),
        ("Arguments: rangepartitioning(a#1 ASC NULLS FIRST, 50), ENSURE_REQUIREMENTS, [plan_id=9]", 50, ()),
        ("Arguments: hashpartitioning(a#1, 9), REPARTITION_BY_NUM, [plan_id=9]", None, (9,)),
        ("Arguments: RoundRobinPartitioning(7), false, [id=#3]", None, (7,)),
        ("Arguments: SinglePartition, ENSURE_REQUIREMENTS, [plan_id=9]", None, (1,)),
        ("Arguments: SinglePartition, REPARTITION_BY_COL, [plan_id=802]", 1, ()),
    ],
)
def test_which_exchanges_follow_the_settings(line, governed, fixed):
    query = read_query(0, line, None, [], {})
    assert (query.shuffle_partitions, query.fixed_partitions) == (governed, fixed)


def test_of_many_stages_the_longest_the_skewed_and_the_latest_are_read_closely(served):
    url, routes = served
    stage = {"status": "COMPLETE", "numTasks": 5000, "numCompleteTasks": 5000, **TIMES}
    stage["firstTaskLaunchedTime"] = TIMES["submissionTime"]
    stages = [{**stage, "stageId": n, "executorRunTime": 10_000 - n} for n in range(200)]
    stages[100]["executorRunTime"], stages[150]["completionTime"] = 500_000, "2024-01-01T00:01:00.000GMT"
    routes[f"/{APP}/2/stages"] = stages
    routes |= {f"/{APP}/2/stages/{n}/0/taskSummary": {"executorRunTime": [2] * 9} for n in range(200)}

    read = [stage.id for stage in read_application(url).workload.stages if stage.spread]
    assert read == [*range(6), 100, 150, *range(192, 200)]
