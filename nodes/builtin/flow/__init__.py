"""Nodes that set, route, join, repeat and pause."""

TYPES: dict[str, list[str]] = {
    "n8n-nodes-base.compareDatasets": ["compare_datasets:CompareDatasets"],
    "n8n-nodes-base.executeWorkflow": ["execute_workflow:ExecuteWorkflow"],
    "n8n-nodes-base.filter": ["branch:Filter"],
    "n8n-nodes-base.if": ["branch:If"],
    "n8n-nodes-base.merge": ["merge_v1:MergeV1", "merge:Merge"],
    "n8n-nodes-base.messageAnAgent": ["message_agent:MessageAnAgent"],
    "n8n-nodes-base.noOp": ["no_op:NoOp"],
    "n8n-nodes-base.set": ["set_v1:SetV1", "edit_fields:EditFields"],
    "n8n-nodes-base.splitInBatches": ["loop:LoopOverItems"],
    "n8n-nodes-base.stopAndError": ["stop_and_error:StopAndError"],
    "n8n-nodes-base.switch": ["switch:Switch"],
    "n8n-nodes-base.wait": ["wait:Wait"],
}
