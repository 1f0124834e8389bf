"""Kyuubi: one user's defaults on the server, and a JDBC URL that brings up an engine with the plan."""

import hashlib
import re
import shlex
from collections.abc import Mapping
from urllib.parse import quote

import javaproperties

from tuning_assistant.export.contents import comment
from tuning_assistant.export.formats import export_format
from tuning_assistant.export.formats.spark_defaults import property_value
from tuning_assistant.export.launch import DEPLOY_MODE, Launch, heading, launch
from tuning_assistant.model.kyuubi import setting
from tuning_assistant.model.kyuubi.engines import Gateway
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.render import sentences
from tuning_assistant.spark.catalog import Effect, effect_of
from tuning_assistant.spark.kyuubi_values import (
    DO_AS,
    EVEN_POOL,
    POOL_NAME,
    POOL_POLICY,
    POOL_SIZE,
    POOL_WINS,
    SESSION_TIMEOUT,
    SHARE_LEVEL,
    SUBDOMAIN,
    THRESHOLD,
)

_SERVER_WIDE = (THRESHOLD, SESSION_TIMEOUT)
_HOW_TO_END = (
    "The old one may be serving other people, so leave it to end by itself: it does once its last connection has been "
    "closed for kyuubi.session.engine.idle.timeout (30 min by default)."
)
_SHELL_SPECIALS = re.compile(r"""([$`;&|<>()"'])""")


@export_format("kyuubi", label="Kyuubi", file_name="kyuubi.txt")
def kyuubi_settings(prediction: Prediction) -> str:
    planned = launch(prediction, keep=lambda key: key != DEPLOY_MODE, for_kyuubi=True)
    notes = [*filter(None, [sentences.engines(prediction)]), *planned.notes]
    notes += [EVEN_POOL] * (
        prediction.changes.get(POOL_SIZE) not in (None, "-1", "0", "1") and POOL_POLICY not in planned.conf
    )
    plan = _Plan(prediction, planned.conf)
    sections = [heading(prediction, notes), plan.user_defaults(), plan.connection()]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


class _Plan:
    def __init__(self, prediction: Prediction, conf: dict[str, str]) -> None:
        self.prediction, self.conf = prediction, conf
        gateway = Gateway(prediction.snapshot)
        self.engine = gateway.engine
        self.today_level = gateway.today[SHARE_LEVEL]
        self.sharing = prediction.sharing.settings if prediction.sharing else gateway.today
        self.needs_new_engine = any(effect_of(key) is not Effect.NOW for key in prediction.changes)
        # At the other levels an engine is named after a group or the server, not after whoever connects.
        self.is_personal = self.today_level in ("USER", "CONNECTION")
        user = ((self.engine and self.engine.user) or prediction.snapshot.user) if self.is_personal else None
        self.user = user if user and user.isprintable() else "YOUR_USER"

    def user_defaults(self) -> list[str]:
        lines = comment(
            "Either for all of this user's connections: add these to kyuubi-defaults.conf, then restart the server "
            "or run kyuubi-admin refresh config userDefaultsConf."
        )
        if not self.is_personal:
            lines += comment(f"At share level {self.today_level}, the connection that starts the engine sizes it.")
        changes, was_pooled = self.prediction.changes, int(Gateway(self.prediction.snapshot).today[POOL_SIZE]) > 0
        # An engine is found by its name, which a pool's size and policy leave as it is.
        if {SHARE_LEVEL, SUBDOMAIN, POOL_NAME} & {*changes} or was_pooled != (int(self.sharing[POOL_SIZE]) > 0):
            lines += comment(f"The next connection then starts a new engine. {_HOW_TO_END}")
        elif self.prediction.changes and self.today_level != "CONNECTION":
            lines += comment(f"They reach only a new engine. {_HOW_TO_END}")
        for key in filter(self.conf.__contains__, _SERVER_WIDE):
            lines += comment(f"{key} is set for the whole server here, which must be restarted for it.")
        for key, value in self.conf.items():
            name = key if key in _SERVER_WIDE else f"___{self.user}___.{key}"
            line = f"{javaproperties.escape(name)}={property_value(value)}"
            # The file's loader drops these backslashes. They keep a line harmless if it is pasted with the command.
            lines.append(_SHELL_SPECIALS.sub(r"\\\1", line))
        return lines

    def connection(self) -> list[str]:
        server_side = "The server's file is the place for {}, so the URL leaves it out."
        in_url = (
            Launch(self._todays_engine() | self.conf, ())
            .without(lambda key, _: key in (DO_AS, *_SERVER_WIDE), server_side)
            .without(
                lambda key, value: bool(
                    re.search("[;=]", key + value)
                ),  # the driver decodes the URL before it splits it
                "A URL cannot carry {}, for its ; or =. Only the user's defaults can.",
            )
        )
        conf, notes = dict(in_url.conf), list(in_url.notes)
        pooled = int(self.sharing[POOL_SIZE]) > 0 and (
            self.sharing[POOL_WINS] == "true" or SUBDOMAIN not in self.sharing
        )
        name_key = POOL_NAME if pooled else SUBDOMAIN  # a subdomain would turn the pool off
        if self.sharing[SHARE_LEVEL] == "CONNECTION":
            notes.insert(0, "At share level CONNECTION, every connection gets a new engine.")
        elif self.needs_new_engine and not self.prediction.changes.get(name_key):
            conf[name_key] = f"tuned-{hashlib.sha256(ascii(sorted(conf.items())).encode()).hexdigest()[:6]}"
            fresh = f"The fresh {'pool name' if pooled else 'subdomain'} starts a new engine."
            notes.insert(0, f"{fresh} Until the old one ends, it keeps its share of the queue.")
        text = [
            "Or for one connection, with the URL in quotes, since a shell would cut it at a semicolon.",
            *notes,
            "The server drops keys on its ignore list, and refuses those on its restrict list.",
            "This is Hive's beeline. Kyuubi's own is called kyuubi-beeline from 1.10.",
        ]
        return [*comment(" ".join(text)), f"beeline -n {shlex.quote(self.user)} -u {shlex.quote(_url(conf))}"]

    def _todays_engine(self) -> dict[str, str]:
        """Return the keys that lead to it, since they may have come from the old URL."""
        keys = {**self.sharing, POOL_NAME: setting(self.prediction.snapshot.conf, POOL_NAME) or ""}
        usual = {SHARE_LEVEL: "USER", POOL_SIZE: "-1", POOL_WINS: "false", SUBDOMAIN: "", POOL_NAME: ""}
        return {key: keys[key] for key, value in usual.items() if keys.get(key, value) != value}


def _url(conf: Mapping[str, str]) -> str:
    """Kyuubi's keys follow the `?`, and Spark's the `#`."""

    def pairs(mark: str, *, kyuubi: bool) -> str:
        chosen = [f"{key}={value}" for key, value in conf.items() if key.startswith("kyuubi.") == kyuubi]
        return mark + ";".join(quote(pair, safe="=/:,", errors="replace") for pair in chosen) if chosen else ""

    return f"jdbc:hive2://YOUR_KYUUBI_HOST:10009/default{pairs('?', kyuubi=True)}{pairs('#', kyuubi=False)}"
