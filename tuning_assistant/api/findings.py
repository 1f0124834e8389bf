"""The answer to tuner.diagnose and ta.explain."""

from collections.abc import Sequence
from typing import Any, overload

from tuning_assistant.advice.diagnosis import Diagnosis, Found
from tuning_assistant.api.json import attributes_json
from tuning_assistant.render import findings


class Finding:
    """
    >>> finding = tuner.diagnose()[0]
    >>> finding.id, finding.severity
    ('memory-full-vcores-idle', 'warning')
    >>> tuner.what_if(finding.changes, yarn=finding.yarn)
    """

    def __init__(self, found: Found) -> None:
        self._found, problem = found, found.problem
        self.id = found.id
        self.severity: str = problem.severity  # "info", "warning" or "critical"
        self.title = problem.title
        self.evidence = problem.evidence
        self.fix = problem.fix
        self.changes = dict(problem.changes)  # Spark's settings
        self.yarn = dict(problem.yarn)  # an administrator's
        self.example = problem.example  # code, where no setting is the fix
        self.gain_seconds = found.saved_seconds  # predicted for the changes; None where they are not predicted
        self.seconds = found.seconds  # the run time spent on what it points at
        self.location = problem.location

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes, in the types that `json.dumps` takes."""
        return attributes_json(self)

    def __repr__(self) -> str:
        return findings.finding_text(self._found)

    def _repr_html_(self) -> str:
        return findings.finding_html(self._found)


class Findings(Sequence[Finding]):
    """Findings, the most valuable first.

    >>> [finding.id for finding in tuner.diagnose()]
    """

    def __init__(self, diagnosis: Diagnosis) -> None:
        self._diagnosis = diagnosis
        self._findings = [Finding(found) for found in diagnosis.found]
        self.skipped = dict(diagnosis.skipped)  # by rule: the data that it needs
        self.caveats = findings.gaps(diagnosis)  # what is missing from the run's record

    @overload
    def __getitem__(self, index: int) -> Finding: ...
    @overload
    def __getitem__(self, index: slice) -> list[Finding]: ...
    def __getitem__(self, index: int | slice) -> Finding | list[Finding]:
        return self._findings[index]

    def __len__(self) -> int:
        return len(self._findings)

    def __repr__(self) -> str:
        return findings.findings_text(self._diagnosis)

    def _repr_html_(self) -> str:
        return findings.findings_html(self._diagnosis)
