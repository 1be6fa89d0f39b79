"""What a body's wait records of the signal that it is for."""

from ...sdk.values import JsonObject, Value


def unfit_for_wait(asked: JsonObject, data: Value) -> str | None:
    """Why the wait cannot take the data. This needs none of the application's code."""
    import jsonschema_rs

    schema = asked.get("schema", {})
    validator = jsonschema_rs.Draft202012Validator(schema, validate_formats=False, offline=True)
    fault = next(iter(validator.iter_errors(data)), None)
    return fault and f"{'.'.join(map(str, fault.instance_path))}: {fault.message}".removeprefix(
        ": "
    )
