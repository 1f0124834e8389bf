"""An application or a queue seen from outside, knowing only the ResourceManager's address."""

import os
import time
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from tuning_assistant.errors import SettingError, SourceError
from tuning_assistant.privacy.scrubbing import without_secrets
from tuning_assistant.snapshot.cluster import APPLICATION_ID, Cluster
from tuning_assistant.snapshot.facts import Snapshot
from tuning_assistant.snapshot.notes import Note, failed, note
from tuning_assistant.snapshot.surveyed import Listed
from tuning_assistant.sources import dataproc
from tuning_assistant.sources.discovery import access_for, resource_manager_urls
from tuning_assistant.sources.hadoop_conf import LocalConf, local_conf
from tuning_assistant.sources.io.addresses import host_of, parse_address
from tuning_assistant.sources.io.background import in_background
from tuning_assistant.sources.io.files import PathLike
from tuning_assistant.sources.io.http import Endpoint, Refused
from tuning_assistant.sources.io.transport import login_name
from tuning_assistant.sources.live import read_live
from tuning_assistant.sources.planned import NOTEBOOK_CONF, checked_name, overlaid, queue_of
from tuning_assistant.sources.plans.queries import with_latest_settings
from tuning_assistant.sources.spark import replies
from tuning_assistant.sources.yarn import read_cluster
from tuning_assistant.sources.yarn.applications import list_applications
from tuning_assistant.sources.yarn.container_logs import ENDED, last_words
from tuning_assistant.sources.yarn.description import with_placement
from tuning_assistant.sources.yarn.diagnostics import diagnostic_lines
from tuning_assistant.yarn_config.fair_xml import fair_keys
from tuning_assistant.yarn_config.new_queues import with_new_queue
from tuning_assistant.yarn_config.tree import QueueTree


class _Application(Struct, rename="camel"):
    user: str
    queue: str
    state: str
    name: str = ""
    application_type: str = "SPARK"
    tracking_url: str | None = None
    unmanaged_application: bool = False
    diagnostics: str | None = None


def connect(
    rm_url: str | Sequence[str],
    *,
    app_id: str | None = None,
    queue: str | None = None,
    user: str | None = None,
    conf: Mapping[str, object] | None = None,
    ca_bundle: PathLike | None = None,
) -> Snapshot:
    """Read an application, or else a queue. The other arguments win over what is read.

    `rm_url` may be a pair, as a list or with a comma. `user` is whose limits count, not who logs in.
    """
    queue, user = checked_name("queue", queue), checked_name("user", user)
    if app_id is not None and not (isinstance(app_id, str) and APPLICATION_ID.fullmatch(app_id := app_id.strip())):
        raise SettingError(f"app_id={app_id!r:.60} is not an application id, such as application_1700000000000_0042.")
    planned_conf = overlaid(NOTEBOOK_CONF, conf)  # a mistake in it is told before any wait for the network
    rm, local = _resource_manager(rm_url, ca_bundle)
    if app_id is None:
        snapshot = _read_queue(rm, local, planned_conf, queue, user)
    else:
        snapshot = _read_application(rm, local, app_id, queue)
        snapshot = replace(snapshot, conf=overlaid(snapshot.conf, conf), user=user or snapshot.user)
    image = dataproc.detect(snapshot.conf, os.environ if local.keys else None)
    return without_secrets(replace(snapshot, taken_at=time.time(), dataproc_image=image))


def read_whole_cluster(rm_url: str, since: int, ca_bundle: PathLike | None) -> tuple[Cluster, list[Listed], list[Note]]:
    """Return the cluster as it is now, every application that it remembers, and notes on what it does not."""
    rm, local = _resource_manager(rm_url, ca_bundle)
    cluster = read_cluster(rm, local=local.keys, fair_xml=local.fair_xml)
    return replace(cluster, applications=()), *list_applications(rm, since)


def _resource_manager(rm_url: str | Sequence[str], ca_bundle: PathLike | None) -> tuple[Endpoint, LocalConf]:
    """Return the ResourceManager, and this machine's configuration if it is that same cluster's."""
    given = list(rm_url) if isinstance(rm_url, list | tuple) else [rm_url]
    if isinstance(rm_url, str) and "@" not in rm_url:  # a password may hold a comma
        given = list(rm_url.split(","))
    places = {_place(url) for url in given}
    local = local_conf(os.environ)
    try:
        configured = {_place(url): url for url in resource_manager_urls(local.keys, {})}
    except SourceError:
        configured = {}
    if places.isdisjoint(configured):
        configured, local = {}, LocalConf()
    urls = [*map(str, given), *(url for place, url in configured.items() if place not in places)]
    return Endpoint("the ResourceManager", urls, access_for(local.keys, ca_bundle=ca_bundle)), local


def _place(url: object) -> tuple[str, int | None]:
    base = parse_address(url).base
    return host_of(base), urlsplit(base).port


def _read_queue(rm: Endpoint, local: LocalConf, conf: dict[str, str], queue: str | None, user: str | None) -> Snapshot:
    cluster = read_cluster(rm, local=local.keys, fair_xml=local.fair_xml, queue=queue or queue_of(conf))
    assumed = [note("built-in-defaults")]
    if user is None and (user := login_name()):
        assumed.append(note("login-user", user=user))
    if queue is None:
        cluster, queue = with_placement(cluster, local, queue_of(conf), user)
    cluster = with_new_queue(cluster, {**fair_keys(local.fair_xml)[0], **local.keys}, queue)
    if cluster.scheduler == "capacity":
        QueueTree(cluster).leaf(queue)
    return Snapshot(
        source="description",
        conf=conf,
        user=user,
        queue=queue,
        cluster=cluster,
        missing=tuple(map(failed, local.problems)),
        assumed=tuple(assumed),
    )


def _read_application(rm: Endpoint, local: LocalConf, app_id: str, queue: str | None) -> Snapshot:
    try:
        app = rm.get(f"/ws/v1/cluster/apps/{app_id}", type=dict[str, _Application]).get("app")
    except Refused as refusal:
        if refusal.status != 404:
            raise
        rm.get("/ws/v1/cluster/info")  # any web server says 404
        app = None
    if app is None:
        raise SourceError(
            f"The ResourceManager at {rm.url} knows no {app_id}. If it ended long ago, give ta.load its event log."
        )
    queue = queue or app.queue
    cluster_read = in_background(lambda: read_live(rm, None, local=local, app_id=app_id, queue=queue))
    known = {"spark.master": "yarn", "spark.app.name": app.name, "spark.yarn.queue": app.queue}
    if app.unmanaged_application:
        known["spark.yarn.unmanagedAM.enabled"] = "true"
    messages = (app.state in ENDED and last_words(rm, app_id)) or diagnostic_lines(app.diagnostics or "")
    snapshot = Snapshot(source="application", conf=known, app_id=app_id, user=app.user, queue=queue, messages=messages)
    try:
        snapshot = _read_spark(_proxy(rm, app_id, app), app_id, snapshot)
    except SourceError as error:
        snapshot = replace(snapshot, missing=(failed(error),), assumed=(note("built-in-defaults"),))
    reading = cluster_read.result()
    return replace(snapshot, cluster=reading.cluster, missing=(*reading.missing, *snapshot.missing))


def _proxy(rm: Endpoint, app_id: str, app: _Application) -> Endpoint:
    if "SPARK" not in app.application_type.upper():
        raise SourceError(f"{app_id} is not a Spark application, so only its queue was read.")
    if app.state in ENDED:
        raise SourceError(
            f"{app_id} has ended, and its Spark UI with it. For its settings and stages, "
            "give ta.load its event log or History Server address."
        )
    if app.state != "RUNNING":
        raise SourceError(f"{app_id} has not started, so its settings cannot be read. Give them as conf={{...}}.")
    # The ResourceManager writes this address from its configuration, which may name a separate proxy.
    # An unmanaged application writes its own.
    tracking_url = (app.tracking_url or "").rstrip("/")
    configured = not app.unmanaged_application and tracking_url.endswith(f"/proxy/{app_id}")
    return rm.beneath("the Spark UI", f"/proxy/{app_id}", also=[tracking_url] if configured else [])


def _read_spark(ui: Endpoint, app_id: str, snapshot: Snapshot) -> Snapshot:
    path = f"/api/v1/applications/{app_id}"
    attempt = next(iter(ui.get(path, type=replies.Application).attempts), replies.Attempt())
    if attempt.attempt_id:  # only in cluster mode
        path += f"/{attempt.attempt_id}"
    conf = dict(ui.get(f"{path}/environment", type=replies.Environment).spark_properties)
    reading = read_live(None, ui, local=LocalConf(), app_id=app_id, attempt=attempt.attempt_id)
    version = attempt.app_spark_version or None
    return with_latest_settings(
        replace(snapshot, conf=conf, spark_version=version, workload=reading.workload, missing=reading.missing)
    )
