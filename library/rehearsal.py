"""What an application gets from a rehearsal."""

from dataclasses import dataclass
from pathlib import Path

from ..engine.errors import Refusal, errors_about
from ..engine.workflow import Workflow
from ..nodes.loading.workflow_file import read_workflows
from ..scheduler import Rehearsed, report_of


@dataclass(frozen=True, repr=False)
class Rehearsal:
    """It is true if no run differs, and its text is the report. So a test can simply assert it."""

    runs: list[Rehearsed]
    """Each has `id`, `same` and `differences`, as in the JSON of `stepfold rehearse`."""

    def __bool__(self) -> bool:
        return all(run.same for run in self.runs)

    def __repr__(self) -> str:
        return "\n".join(report_of(self.runs))


def workflow_at(path: Path) -> Workflow:
    try:
        with errors_about(path):
            files = read_workflows(path.read_bytes(), path.stem)
    except OSError as error:
        raise Refusal(f"{path}: cannot read it: {error.strerror}") from None
    if len(files) > 1:
        raise Refusal(f"{path} holds {len(files):,} workflows, and a rehearsal is of one")
    return files[0].workflow
