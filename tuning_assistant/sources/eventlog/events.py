"""The parts of JsonProtocol's events that are read. Every field that some version lacks has a default."""

from typing import Any

from msgspec import Raw, Struct, field

_ACRONYMS = {"id": "ID", "ids": "IDs", "rdd": "RDD", "jvm": "JVM", "gc": "GC", "cpu": "CPU", "of": "of"}


def _title(name: str) -> str:
    """`stage_attempt_id` is "Stage Attempt ID"."""
    return " ".join(_ACRONYMS.get(word, word.capitalize()) for word in name.split("_"))


class _Titled(Struct, rename=_title, frozen=True, gc=False):
    pass


class Named(_Titled, frozen=True):
    event: str


class LogStart(_Titled, frozen=True):
    spark_version: str | None = None


class ApplicationStart(_Titled, frozen=True):
    app_id: str | None = None
    user: str | None = None
    timestamp: int = 0


class ApplicationEnd(_Titled, frozen=True):
    timestamp: int = 0


class EnvironmentUpdate(_Titled, frozen=True):
    spark_properties: dict[str, str] = {}


class _ExecutorInfo(_Titled, frozen=True):
    host: str = ""
    total_cores: int = 0
    profile_id: int = field(default=0, name="Resource Profile Id")


class ExecutorChange(_Titled, frozen=True):
    executor_id: str
    timestamp: int = 0
    executor_info: _ExecutorInfo | None = None  # when added
    removed_reason: str | None = None


class _BlockManagerId(_Titled, frozen=True):
    executor_id: str = ""


class BlockManagerAdded(_Titled, frozen=True):
    block_manager_id: _BlockManagerId = _BlockManagerId()
    timestamp: int = 0


class _Amount(_Titled, frozen=True):
    amount: float = 0


class ProfileAdded(_Titled, frozen=True):
    id: int = field(name="Resource Profile Id")
    executor_resource_requests: dict[str, _Amount] = {}
    task_resource_requests: dict[str, _Amount] = {}


class Properties(Struct, frozen=True):
    description: str | None = field(default=None, name="spark.job.description")
    group: str | None = field(default=None, name="spark.jobGroup.id")
    pool: str | None = field(default=None, name="spark.scheduler.pool")
    query_id: int | None = field(default=None, name="spark.sql.execution.id")


class _StageName(_Titled, frozen=True):
    stage_id: int
    stage_name: str = ""


class JobStart(_Titled, frozen=True):
    job_id: int
    submission_time: int | None = None
    stage_ids: list[int] = []
    stage_infos: list[_StageName] = []
    properties: Properties | None = None


class _JobResult(_Titled, frozen=True):
    result: str = ""


class JobEnd(_Titled, frozen=True):
    job_id: int
    completion_time: int | None = None
    job_result: _JobResult = _JobResult()


class _StorageLevel(_Titled, frozen=True):
    use_disk: bool = False
    use_memory: bool = False


class RddScope(Struct, frozen=True):
    name: str = ""  # the plan's operator, or the method, that made the RDD


class _RddInfo(_Titled, frozen=True):
    rdd_id: int
    name: str = ""
    scope: str = ""  # JSON, in a string
    number_of_partitions: int = 0
    storage_level: _StorageLevel = _StorageLevel()


class _Accumulable(_Titled, frozen=True):
    id: int
    name: str | None = None
    value: Any = None


class StageInfo(_Titled, frozen=True):
    stage_id: int
    stage_attempt_id: int = 0
    stage_name: str = ""
    number_of_tasks: int = 0
    rdd_info: list[_RddInfo] = []
    parent_ids: list[int] | None = None
    submission_time: int | None = None
    completion_time: int | None = None
    failure_reason: str | None = None
    accumulables: list[_Accumulable] = []
    profile_id: int = field(default=0, name="Resource Profile Id")


class StageChange(_Titled, frozen=True):
    stage_info: StageInfo
    properties: Properties | None = None


class _EndReason(_Titled, frozen=True):
    reason: str = "Success"
    class_name: str = ""
    description: str | None = None
    loss_reason: str | None = None
    message: str | None = None


class _TaskInfo(_Titled, frozen=True):
    task_id: int
    launch_time: int
    finish_time: int
    index: int = 0
    executor_id: str = ""
    locality: str = "ANY"


class _Input(_Titled, frozen=True):
    bytes_read: int = 0
    records_read: int = 0


class _Output(_Titled, frozen=True):
    bytes_written: int = 0


class _ShuffleRead(_Titled, frozen=True):
    fetch_wait_time: int = 0
    remote_bytes_read: int = 0
    local_bytes_read: int = 0
    total_records_read: int = 0


class _ShuffleWrite(_Titled, frozen=True):
    shuffle_bytes_written: int = 0
    shuffle_records_written: int = 0
    shuffle_write_time: int = 0


class _TaskMetrics(_Titled, frozen=True):
    executor_run_time: int = 0
    executor_cpu_time: int = 0
    executor_deserialize_time: int = 0
    jvm_gc_time: int = 0
    result_size: int = 0
    peak_execution_memory: int = 0
    memory_bytes_spilled: int = 0
    disk_bytes_spilled: int = 0
    input_metrics: _Input = _Input()
    output_metrics: _Output = _Output()
    shuffle_read_metrics: _ShuffleRead = _ShuffleRead()
    shuffle_write_metrics: _ShuffleWrite = _ShuffleWrite()


class ExecutorMetrics(Struct, frozen=True, gc=False):
    JVMHeapMemory: int = 0
    JVMOffHeapMemory: int = 0
    DirectPoolMemory: int = 0
    OnHeapExecutionMemory: int = 0
    OnHeapStorageMemory: int = 0
    ProcessTreeJVMRSSMemory: int = 0
    ProcessTreePythonRSSMemory: int = 0
    ProcessTreeOtherRSSMemory: int = 0


class TaskEnd(_Titled, frozen=True):
    stage_id: int
    task_info: _TaskInfo
    stage_attempt_id: int = 0
    task_end_reason: _EndReason = _EndReason()
    task_metrics: _TaskMetrics = _TaskMetrics()
    task_executor_metrics: ExecutorMetrics | None = None


class StageExecutorMetrics(_Titled, frozen=True):
    executor_id: str
    executor_metrics: ExecutorMetrics


class _PlanMetric(Struct, rename="camel", gc=False):
    name: str
    accumulator_id: int
    metric_type: str = ""


class PlanInfo(Struct, rename="camel"):
    node_name: str = ""
    simple_string: str = ""
    children: "list[PlanInfo]" = []
    metadata: dict[str, str] = {}
    metrics: list[_PlanMetric] = []


class QueryChange(Struct, rename="camel"):
    execution_id: int
    time: int | None = None
    description: str = ""
    # An adaptive query logs its plan again and again, and only the last is decoded.
    physical_plan_description: Raw = Raw(b'""')
    spark_plan_info: Raw = Raw()
    modified_configs: dict[str, str] | None = None  # from Spark 3.3
    accum_updates: list[tuple[int, int]] = []
    error_message: str | None = None  # from Spark 3.4
