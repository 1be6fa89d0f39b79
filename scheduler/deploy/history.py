"""The history of each workflow's deployments. An entry is written in the commit that it tells of.

Versions are numbered from 1. A rollback makes no new version, but deploys an earlier one again, and
each version knows the one that it replaced. So a second rollback goes further back, and a version
that was rolled back is not returned to by accident.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from ...engine.errors import NotFound, Refusal
from ...nodes.sdk.moments import iso
from ...store.records import Records
from ...store.rows import Change
from ..plans import Deployment
from ..services import Services

Action = Literal["deployed", "rolled back", "activated", "deactivated", "undeployed"]


class HistoryEntry(Struct, frozen=True, rename="camel"):
    action: Action
    version: int
    version_id: Annotated[str | None, Meta(description="n8n's own id of that version.")]
    hash: str
    timezone: str
    at: str
    by: Annotated[str | None, Meta(description="Null if it is from before histories were kept.")]
    source: Annotated[str | None, Meta(description="The file, or the address of n8n.")] = None
    replaced: Annotated[int | None, Meta(description="The version that was there before.")] = None
    changes: list[str] = []


HISTORIES = Records("deployment history", HistoryEntry)
"""Under each workflow's id, by their place in its history."""

DRAFTS_LEFT_OUT = Records("drafts left out", str)
"""By workflow id, n8n's id of the last draft that was passed over for the published version. Once
the workflow is switched off there, n8n gives that draft as if there were nothing else."""


class History:
    """Of one workflow, as of the last refresh of the deployments."""

    def __init__(self, services: Services, workflow_id: str) -> None:
        self._id = workflow_id
        self._records = HISTORIES.under(workflow_id)
        self.entries = [each for _, each in sorted(self._records.all(services.store).items())]
        """Oldest first."""
        self._stored = len(self.entries)
        self.deployment = services.deployments.by_id.get(workflow_id)
        if self.deployment and not self.entries:  # format 1 kept no history
            self.add("deployed", self.deployment, None)

    @property
    def versions(self) -> dict[int, HistoryEntry]:
        """The entry with which each version first came."""
        return {each.version: each for each in self.entries if each.action == "deployed"}

    def earlier_version(self, number: int | None) -> HistoryEntry:
        """That one, or else the one that the deployed version replaced."""
        versions = self.versions
        if number is not None:
            if number not in versions:
                raise NotFound(f"{self._id!r} has no version {number}. It has 1 to {len(versions)}")
            return versions[number]
        if self.deployment is None:
            raise Refusal(f"{self._id!r} is not deployed, so say which version to bring back")
        if (replaced := versions[self.deployment.version].replaced) is None:
            raise Refusal(f"{self._id!r} has no version before {self.deployment.version}")
        return versions[replaced]

    def add(
        self,
        action: Action,
        deployment: Deployment,
        by: str | None,
        source: str | None = None,
        changes: Sequence[str] = (),
    ) -> None:
        """`deployment` is what the action leaves."""
        entry = HistoryEntry(
            action,
            deployment.version,
            deployment.version_id,
            deployment.hash,
            deployment.timezone,
            iso(deployment.at),
            by,
            source,
            changes=list(changes),
        )
        if self.entries and action in ("deployed", "rolled back"):
            entry = structs.replace(entry, replaced=self.entries[-1].version)
        self.entries.append(entry)

    def changes(self) -> list[Change]:
        """Commit them with a change of the deployments, whose edition guards them too."""
        added = enumerate(self.entries[self._stored :], self._stored)
        return [self._records.put(f"{place:09}", entry) for place, entry in added]
