"""The kinds of control. Each reads its value from a prediction and writes a move into the draft."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from tuning_assistant.errors import SettingError
from tuning_assistant.model import demand, yarn
from tuning_assistant.model.prediction import Prediction
from tuning_assistant.notebook.dashboard.draft import Draft
from tuning_assistant.notebook.dashboard.stops import admin_steps
from tuning_assistant.spark.catalog import INT_MAX
from tuning_assistant.spark.settings import Settings, spelled
from tuning_assistant.units import MIB, parse_bytes, respell_size, spell_size

NO_LIMIT = "no limit"
_LEAST_MB = 256  # nobody means a heap or an overhead below this


class Control:
    """A slider over `stops`, which always include today's value, or a list of `choices`."""

    kind = "slider"
    help = ""

    def __init__(
        self, today: Prediction, key: str, label: str, stops: Sequence[float] = (), choices: Sequence[str] = ()
    ) -> None:
        self.today, self.key, self.label, self.choices = today, key, label, list(choices)
        self.stops = sorted({*stops, self.value(today)})
        self.visible: Callable[[Prediction], bool] = lambda _: True
        self.hint: Callable[[Prediction], str] = lambda _: ""

    def value(self, prediction: Prediction) -> float:
        raise NotImplementedError

    def move(self, draft: Draft, text: str) -> None:
        """Apply a dragged or typed value; an empty one means today's."""
        raise NotImplementedError

    def spell(self, value: float) -> str:
        return f"{value:.10g}"

    def text(self, prediction: Prediction) -> str:
        return self.spell(self.value(prediction))

    def changed(self, prediction: Prediction) -> bool:
        return self.text(prediction) != self.text(self.today)

    def layout(self) -> dict[str, Any]:
        return {
            "id": self.key,
            "kind": "choice" if self.choices else self.kind,
            "label": self.label,
            "help": f"{self.help} ({self.key})" if self.help else self.key,
            "stops": self.choices or [self.spell(stop) for stop in self.stops],
            "today": self.text(self.today),
            "today_stop": self.stops.index(self.value(self.today)),
        }

    def state(self, prediction: Prediction) -> dict[str, Any]:
        value = self.value(prediction)
        return {
            "text": self.text(prediction),
            "stop": min(range(len(self.stops)), key=lambda index: abs(self.stops[index] - value)),
            "changed": self.changed(prediction),
            "hint": self.hint(prediction),
        }


class SparkControl(Control):
    """A Spark setting. `read` gives the value in effect, which may follow from other settings."""

    def __init__(
        self,
        today: Prediction,
        key: str,
        label: str,
        stops: Sequence[float] = (),
        read: Callable[[Settings], int] | None = None,
        spell: Callable[[int], str] = str,
    ) -> None:
        self.read = read or (lambda settings: settings.integer(key))
        self._spell = spell
        super().__init__(today, key, label, stops)

    def value(self, prediction: Prediction) -> float:
        return self.read(prediction.settings)

    def spell(self, value: float) -> str:
        return self._spell(int(value))

    def changed(self, prediction: Prediction) -> bool:
        return self.key in prediction.changes

    def move(self, draft: Draft, text: str) -> None:
        draft.spark.pop(self.key, None)
        if not text:
            return
        untouched = draft.settings(self.today.settings)
        change = spelled({self.key: text})
        if self.read(untouched.changed(change)) != self.read(untouched):
            draft.spark |= change


class Size(SparkControl):
    """A bare number is read as the screen shows sizes, and not as Spark would: `2` of memory is 2g, and `512` is
    512m.
    """

    def move(self, draft: Draft, text: str) -> None:
        if re.fullmatch(r"\d{1,5}(\.\d{1,3})?", text):
            is_gib = not self.key.startswith("spark.sql.") and float(text) < _LEAST_MB
            text = spell_size(round(float(text) * 1024) * (MIB if is_gib else 1024))
        elif parse_bytes(text, None) is None:
            text = respell_size(text) or text
        super().move(draft, text)


class Switch(SparkControl):
    kind = "switch"

    def __init__(self, today: Prediction, key: str, label: str) -> None:
        super().__init__(
            today, key, label, read=lambda settings: settings.flag(key), spell=lambda on: str(bool(on)).lower()
        )


class DynamicSwitch(Switch):
    """Turns dynamic allocation on or off, and adds the settings that Spark needs in order to start that way."""

    def move(self, draft: Draft, text: str) -> None:
        was_on = draft.settings(self.today.settings).flag(self.key)
        super().move(draft, text)
        if draft.settings(self.today.settings).flag(self.key) == was_on:
            return
        # Each mode gets back the counts that it had.
        counts = (demand.INSTANCES, demand.MINIMUM, demand.INITIAL, demand.MAXIMUM, demand.TRACKING)
        leaving = {key: draft.spark.pop(key) for key in counts if key in draft.spark}
        draft.spark, draft.set_aside, draft.pushed = draft.spark | draft.set_aside, leaving, {}
        if self.key not in draft.spark:
            return
        settings = draft.settings(self.today.settings)
        if not settings.flag(self.key):
            draft.spark.setdefault(demand.INSTANCES, str(max(self.today.grant.executors, 1)))
            return
        if not demand.can_release_executors(settings):
            draft.spark[demand.TRACKING] = "true"
        if (initial := demand.initial_executors(settings)) > settings.integer(demand.MAXIMUM):
            draft.spark[demand.MAXIMUM] = str(initial)


class DynamicCount(SparkControl):
    """Minimum, initial or maximum executors. One pushes the others along, since Spark refuses them out of order."""

    def __init__(self, today: Prediction, key: str, label: str, stops: Sequence[float]) -> None:
        read = demand.initial_executors if key == demand.INITIAL else None
        super().__init__(today, key, label, stops, read, lambda count: NO_LIMIT if count == INT_MAX else str(count))

    def move(self, draft: Draft, text: str) -> None:
        """Moving back restores the counts that this control pushed, unless another count has been moved since."""
        counts = (demand.MINIMUM, demand.INITIAL, demand.MAXIMUM, demand.INSTANCES)
        before = draft.pushed.get(self.key, {key: draft.spark[key] for key in counts if key in draft.spark})
        draft.pushed = {self.key: before}
        draft.spark = {key: value for key, value in draft.spark.items() if key not in counts} | before
        self._push(draft, text)

    def _push(self, draft: Draft, text: str) -> None:
        today = self.today.settings
        if self.key == demand.INITIAL:
            draft.spark.pop(demand.INSTANCES, None)
        if text.lower() == NO_LIMIT and self.key == demand.MAXIMUM:
            draft.spark[self.key] = None
            return
        super().move(draft, text)
        settings = draft.settings(today)
        count = settings.integer(self.key, 0) if self.key in draft.spark else self.read(settings)
        if self.key == demand.INITIAL and text.isdecimal():  # the other counts may hide a lower one
            count = int(text)
        if count > settings.integer(demand.MAXIMUM):
            draft.spark[demand.MAXIMUM] = str(count)
        if self.key == demand.MINIMUM:
            return
        draft.spark |= {key: str(count) for key in (demand.MINIMUM, demand.INITIAL) if settings.integer(key, 0) > count}
        if settings.integer(demand.INSTANCES, 0) > count:  # it acts as a second initial count
            draft.spark |= {demand.INSTANCES: None, demand.INITIAL: str(count)}


class Workers(Control):
    def value(self, prediction: Prediction) -> float:
        return yarn.worker_count(prediction.cluster) if prediction.cluster else 0

    def move(self, draft: Draft, text: str) -> None:
        if text and not (text.isdecimal() and len(text) < 10):
            raise SettingError(f"Workers={text[:40]!r} is not a whole number. Write, say, 4.")
        draft.workers = int(text) if text else None


class DataScale(Control):
    def value(self, prediction: Prediction) -> float:
        return prediction.data_scale

    def spell(self, value: float) -> str:
        return super().spell(value) + "×"

    def move(self, draft: Draft, text: str) -> None:
        if not (typed := re.fullmatch(r"[x×]? ?(\d{1,5}(?:\.\d{1,3})?) ?[x×]?", text.lower() or "1")):
            raise SettingError(f"{text[:40]!r} is not a number of times. Write, say, 10.")
        draft.data_scale = float(typed[1])


class Growing(Control):
    ALL = "all tables"

    def value(self, prediction: Prediction) -> float:
        return 0

    def text(self, prediction: Prediction) -> str:
        return ", ".join(prediction.growing) or self.ALL

    def move(self, draft: Draft, text: str) -> None:
        draft.growing = () if text in ("", self.ALL) else tuple(text.split(", "))


class AdminControl(Control):
    """One of the scheduler's settings."""

    def __init__(self, today: Prediction, setting: yarn.Control) -> None:
        self.setting = setting
        choices = list(dict.fromkeys([*setting.choices, setting.value])) if setting.high is None else []
        super().__init__(today, setting.key, setting.label, [round(each, 6) for each in admin_steps(setting)], choices)
        if setting.assumed:
            self.hint = lambda prediction: "" if self.key in prediction.yarn else "Assumed: set it if you know it."

    def value(self, prediction: Prediction) -> float:
        try:
            return float(self.text(prediction).removesuffix(self.setting.suffix))
        except ValueError:  # a choice, or a value that only typing can give, such as an absolute capacity
            return self.setting.high or 0

    def text(self, prediction: Prediction) -> str:
        return prediction.yarn.get(self.key, self.setting.value)

    def spell(self, value: float) -> str:
        return super().spell(value) + self.setting.suffix

    def move(self, draft: Draft, text: str) -> None:
        draft.yarn.pop(self.key, None)
        if text and (text != self.setting.value or self.setting.assumed):
            draft.yarn[self.key] = text


class KyuubiControl(Control):
    """The share level, as a choice, or the pool size, as a slider on which 1 means no pool."""

    def value(self, prediction: Prediction) -> float:
        return 0 if self.choices else float(self.text(prediction))

    def text(self, prediction: Prediction) -> str:
        assert prediction.sharing
        setting = prediction.sharing.settings[self.key]
        return setting if self.choices else str(max(int(setting), 1))

    def move(self, draft: Draft, text: str) -> None:
        draft.spark.pop(self.key, None)
        if text:
            draft.spark[self.key] = text
