"""Nodes that reshape lists of items."""

TYPES: dict[str, list[str]] = {
    "n8n-nodes-base.aggregate": ["aggregate:Aggregate"],
    "n8n-nodes-base.crypto": ["crypto:Crypto"],
    "n8n-nodes-base.dateTime": ["date_time:DateTime", "date_time_v1:DateTimeV1"],
    "n8n-nodes-base.executionData": ["execution_data:ExecutionData"],
    "n8n-nodes-base.itemLists": ["item_lists:ItemLists"],
    "n8n-nodes-base.limit": ["limit:Limit"],
    "n8n-nodes-base.removeDuplicates": ["remove_duplicates:RemoveDuplicates"],
    "n8n-nodes-base.renameKeys": ["rename_keys:RenameKeys"],
    "n8n-nodes-base.sort": ["sort:Sort"],
    "n8n-nodes-base.splitOut": ["split_out:SplitOut"],
    "n8n-nodes-base.summarize": ["summarize:Summarize"],
}
