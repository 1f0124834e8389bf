"""The watcher and the reader of containers' logs, against servers that the tests set up."""

import queue
import threading

from msgspec.structs import replace

from tools.faults.servers import Servers
from tuning_assistant.render.notes import worded
from tuning_assistant.snapshot.cluster import Resources
from tuning_assistant.snapshot.facts import Sample, Snapshot
from tuning_assistant.snapshot.workload import Executor, Job, Workload
from tuning_assistant.sources.io.http import Access, Endpoint
from tuning_assistant.sources.session import reader, watching
from tuning_assistant.sources.yarn.container_logs import MOST_CONTAINERS, with_log_tails

APP = {"id": "application_1_0001", "queue": "etl", "allocatedMB": 2048, "allocatedVCores": 2}


def test_the_watcher_carries_on_after_an_error_and_says_so(monkeypatch):
    enough = threading.Event()

    def fails_once(request):
        if len(request.server.requests) > 6:
            enough.set()
        request.reply({"apps": {"app": [APP]}} if len(request.server.requests) > 1 else b"{broken")

    with Servers() as servers:
        rm = Endpoint("the ResourceManager", [servers.start(fails_once).url])
        for name in ("FIRST_PAUSE_SECONDS", "PAUSE_SECONDS"):
            monkeypatch.setattr(watching, name, 0.01)
        monkeypatch.setattr(reader, "started_session", lambda: None)
        known = reader.Target(rm, None, APP["id"]), Snapshot(source="session", conf={}, taken_at=1.0)
        monkeypatch.setattr(reader, "before_cell", lambda *_: known)
        watcher = watching.Watcher(object(), reader.Where())
        watcher.start()
        assert enough.wait(20)
        watcher.stop()
    assert watcher.samples[0].application.memory_mb == 2048
    (said,) = worded(watcher.notes)
    assert said.startswith("1 of ") and "ResourceManager" in said


def test_only_the_last_few_logs_are_read_and_only_their_failures_kept():
    log = b"row: ann@example.com\n# java.lang.OutOfMemoryError: Java heap space\n"
    with Servers() as servers:
        node = servers.start(lambda request: request.reply(log))
        dead = [
            Executor(
                id=str(n),
                removed_at=n,
                removed_reason="Exit status: 143.",
                log_url=f"{node.url}/node/containerlogs/container_1_{n}",
            )
            for n in range(1, 30)
        ]
        tails = [each.log_tail for each in with_log_tails(Workload(executors=tuple(dead)), Access()).executors]
        assert len(node.requests) == 2 * MOST_CONTAINERS
    assert (
        tails == [None] * (29 - MOST_CONTAINERS) + ["# java.lang.OutOfMemoryError: Java heap space"] * MOST_CONTAINERS
    )


def test_what_the_watcher_shows_has_no_secret(monkeypatch):
    job = Job(id=0, name="load Planted-1")
    snapshot = Snapshot(source="session", conf={"spark.my.password": "Planted-1"}, taken_at=1.0)
    monkeypatch.setattr(watching, "FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(reader, "started_session", lambda: None)
    monkeypatch.setattr(reader, "before_cell", lambda *_: (reader.Target(None, None, None), snapshot))
    monkeypatch.setattr(watching.Watcher, "_glance", lambda self, _: vars(self).update(latest=with_job))
    with_job, shown = replace(snapshot, workload=Workload(jobs=(job,))), queue.Queue()
    watcher = watching.Watcher(object(), reader.Where(), shown.put)
    watcher.start()
    seen = shown.get(timeout=20)
    watcher.stop()
    assert seen.workload.jobs[0].name == "load (hidden)" and "Planted" not in repr(seen)


def test_the_samples_of_an_hour_cover_it_evenly_and_keep_its_peak_and_its_loads():
    samples = []
    for look in range(1440):
        used = Resources(9000 if look == 77 else 100, 1)
        samples = [*watching._thinned(samples), Sample(2.5 * look, used, used, 8.0 if look % 4 == 1 else None)]
    early = [each for each in samples if each.at < 1800]
    assert len(samples) <= 242 and abs(len(early) - len(samples) / 2) < 3
    assert max(each.queue.memory_mb for each in early) == 9000 and all(each.host_cpus for each in early)
