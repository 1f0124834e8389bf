"""What other settings and other executors would do to the work that was seen."""

from tuning_assistant.model.work.growth import Growth
from tuning_assistant.model.work.memory import Memory
from tuning_assistant.model.work.replayer import Replayer
from tuning_assistant.model.work.results import CAVEAT, Capacity, Moment, Runtime, Usage
from tuning_assistant.model.work.stages.plans import StagePlan

__all__ = ["CAVEAT", "Capacity", "Growth", "Memory", "Moment", "Replayer", "Runtime", "StagePlan", "Usage"]
