"""Nodes at which a run starts."""

from ....engine.workflow import Node

TYPES: dict[str, list[str]] = {
    "n8n-nodes-base.manualTrigger": ["trigger:ManualTrigger"],
    "n8n-nodes-base.start": ["trigger:ManualTrigger"],
    "n8n-nodes-base.scheduleTrigger": ["schedule:ScheduleTrigger"],
    "n8n-nodes-base.cron": ["cron:CronTrigger"],
    "n8n-nodes-base.interval": ["cron:IntervalTrigger"],
    "n8n-nodes-base.executeWorkflowTrigger": ["called:ExecuteWorkflowTrigger"],
    "n8n-nodes-base.errorTrigger": ["called:ErrorTrigger"],
    "n8n-nodes-base.n8nTrigger": ["lifecycle:N8nTrigger"],
    "n8n-nodes-base.workflowTrigger": ["lifecycle:WorkflowTrigger"],
}

MANUAL_TRIGGERS = ("n8n-nodes-base.manualTrigger", "n8n-nodes-base.start")
ERROR_TRIGGER = "n8n-nodes-base.errorTrigger"
SUB_WORKFLOW_TRIGGER = "n8n-nodes-base.executeWorkflowTrigger"

_OTHERWISE_NAMED = ("webhook", "cron", "interval", "start", "emailReadImap")


def is_trigger(node: Node) -> bool:
    """By n8n's naming, so that it holds for types that stepfold does not have."""
    name = node.type.rpartition(".")[2]
    return name.lower().endswith("trigger") or name in _OTHERWISE_NAMED
