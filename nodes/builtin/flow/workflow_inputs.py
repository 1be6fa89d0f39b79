"""The inputs that a node gives a sub-workflow, in the types that the sub-workflow declares."""

from ...sdk.conversion import convert
from ...sdk.parameters import Fields, Verbatim
from ...sdk.values import JsonObject, Value, is_object, to_json


class _Input(Fields, frozen=True):
    id: Verbatim = ""
    display_name: Verbatim = ""
    type: Verbatim = None
    removed: bool = False


class WorkflowInputs(Fields, frozen=True):
    value: Value = None
    schema: list[_Input] = []
    attempt_to_convert_types: bool = False
    convert_fields_to_string: bool = False

    def added_to(self, json: Value) -> Value:
        values: JsonObject = dict(self.value) if is_object(self.value) else {}
        if not (values or self.schema):
            return json
        strict = not self.attempt_to_convert_types
        for each in self.schema:
            if each.id in values and (each.type != "string" or self.convert_fields_to_string):
                subject = f"The input {each.id!r}"
                values[each.id] = convert(values[each.id], str(each.type), subject, strict=strict)
        removed = {each.display_name for each in self.schema if each.removed}
        fields = (json if is_object(json) else {}) | values
        return to_json({name: value for name, value in fields.items() if name not in removed})
