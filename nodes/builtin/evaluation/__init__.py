"""Nodes that try a workflow on the rows of a data set, and score its answers."""

EVALUATION_TRIGGER = "n8n-nodes-base.evaluationTrigger"

TYPES: dict[str, list[str]] = {
    "n8n-nodes-base.evaluation": ["node:Evaluation"],
    EVALUATION_TRIGGER: ["trigger:EvaluationTrigger"],
}
