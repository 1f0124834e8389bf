"""The ways to get a Tuner, and the Tuner itself."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from typing import TYPE_CHECKING, Any

from tuning_assistant.errors import SourceError, TuningError
from tuning_assistant.model.prediction import Predictor
from tuning_assistant.plan import Plan
from tuning_assistant.snapshot import saved
from tuning_assistant.snapshot.cluster_input import Node, Tenant
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.sources import files, folder, outside, session
from tuning_assistant.sources.discovery import resource_manager_urls
from tuning_assistant.sources.files import PathLike
from tuning_assistant.sources.hadoop_conf import local_conf

if TYPE_CHECKING:
    from tuning_assistant.dashboard.widget import Dashboard


class Tuner:
    """One application and its cluster, as they were when read.

    >>> tuner = ta.attach()
    >>> tuner.what_if({"spark.executor.cores": "4"}).grant
    >>> tuner.dashboard()
    """

    def __init__(self, snapshot: Snapshot, read_again: Callable[[], Snapshot] | None = None) -> None:
        self._predictor = Predictor(snapshot)
        self._read_again = read_again

    def what_if(
        self,
        changes: Mapping[str, object] | None = None,
        *,
        yarn: Mapping[str, object] | None = None,
        workers: int | None = None,
    ) -> Plan:
        """Predict the application with these Spark settings changed; a value of None means Spark's default.

        `yarn` holds an administrator's changes, under YARN's own key names. `workers` resizes the cluster.
        """
        return Plan(self._predictor.evaluate({} if changes is None else changes, yarn, workers))

    def dashboard(self) -> "Dashboard":
        """Return the widget. Its `plan` is the plan on screen."""
        from tuning_assistant.dashboard.widget import Dashboard

        return Dashboard(self._predictor, self._refreshed if self._read_again else None)

    def save(self, path: PathLike) -> None:
        """Write the snapshot, without secrets, for `ta.load`."""
        files.write_text(path, saved.dumps(self._predictor.snapshot))

    def _refreshed(self) -> Predictor:
        before = self._predictor.snapshot
        snapshot = self._read_again() if self._read_again else before
        if (before.cluster and not snapshot.cluster) or (before.app_id and not snapshot.app_id):
            raise SourceError(snapshot.missing[0] if snapshot.app_id else "the Spark session has stopped.")
        return Predictor(snapshot)

    def __repr__(self) -> str:
        return repr(self.what_if())

    def _repr_html_(self) -> str:
        return self.what_if()._repr_html_()


def attach(spark: Any = None, *, resource_manager: str | None = None, ca_bundle: PathLike | None = None) -> Tuner:
    """Read the running Spark session, its UI and its ResourceManager. Nothing is started or changed.

    >>> ta.attach()
    >>> ta.attach(spark, resource_manager="https://master:8090", ca_bundle="company-ca.pem")
    """
    snapshot = session.read_session(session.active_session() if spark is None else spark, resource_manager, ca_bundle)
    # The exported cell replaces the session, so a refresh follows whichever one is running then.
    return Tuner(snapshot, lambda: session.read_session(session.active_session(), resource_manager, ca_bundle))


def connect(
    rm_url: str | Sequence[str],
    *,
    app_id: str | None = None,
    queue: str | None = None,
    user: str | None = None,
    conf: Mapping[str, object] | None = None,
    ca_bundle: PathLike | None = None,
) -> Tuner:
    """Read an application from outside, or a queue alone with the settings in `conf`.

    >>> ta.connect("http://master:8088", app_id="application_1700000000000_0042")
    >>> ta.connect("http://master:8088", queue="etl", user="reports", conf={"spark.executor.memory": "8g"})
    """

    def read() -> Snapshot:
        return outside.connect(rm_url, app_id=app_id, queue=queue, user=user, conf=conf, ca_bundle=ca_bundle)

    return Tuner(read(), read)


def describe(
    path: PathLike | None = None,
    *,
    nodes: Sequence[Node] = (),
    yarn: Mapping[str, object] | None = None,
    conf: Mapping[str, object] | None = None,
    queue: str | None = None,
    user: str | None = None,
    applications: Sequence[Tenant] = (),
    dataproc: str | None = None,
    spark_version: str | None = None,
) -> Tuner:
    """Describe a cluster that is not at hand, by arguments, a folder of its configuration files, or both.

    >>> ta.describe(nodes=[ta.Node(vcores=8, memory_mb=26448, count=4)], dataproc="2.2")
    >>> ta.describe("copy-of-etc-hadoop-conf", queue="etl", conf={"spark.executor.memory": "8g"})
    """
    return Tuner(
        folder.describe(
            path,
            nodes=nodes,
            yarn=yarn,
            conf=conf,
            queue=queue,
            user=user,
            applications=applications,
            dataproc=dataproc,
            spark_version=spark_version,
        )
    )


def load(source: PathLike) -> Tuner:
    """Open a snapshot written by `tuner.save`.

    >>> ta.load("before.json")
    """
    return Tuner(saved.loads(files.read_bytes(source, saved.MAX_BYTES), str(source)))


def demo(name: str = "idle-queue") -> Tuner:
    """Open a recording that needs no cluster, Spark or Java: "idle-queue" or "busy-nodes"."""
    recordings = {each.name[:-5]: each for each in _DEMOS.iterdir() if each.name.endswith(".json")}
    if not isinstance(name, str) or name not in recordings:
        raise TuningError(f"There is no demo {name!r}. Choose from: {', '.join(sorted(recordings))}.")
    return Tuner(saved.loads(recordings[name].read_bytes(), name))


_DEMOS = resources.files("tuning_assistant").joinpath("demos")


def is_application_id(text: str) -> bool:
    return bool(re.fullmatch(r"application_[0-9]+_[0-9]+", text))


def is_web_address(text: str) -> bool:
    return bool(re.match(r"https?://|[\w.-]+:[0-9]+($|[/,])", text, re.IGNORECASE))


def own_resource_manager() -> list[str]:
    """Return the addresses that this machine's Hadoop configuration names."""
    if urls := resource_manager_urls(local_conf(os.environ).keys, {}):
        return urls
    raise SourceError("No ResourceManager is configured here. Give its address: %tune http://master:8088 --app ID")
