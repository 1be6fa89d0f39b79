"""Keeps the secrets that an attempt has used out of what it stores."""

from typing import Any

from .values import is_array, is_object

MASK = "********"
MIN_SECRET_LENGTH = 8


class Secrets:
    def __init__(self) -> None:
        self._secrets: set[str] = set()

    def add(self, secret: str) -> None:
        if len(secret) >= MIN_SECRET_LENGTH:
            self._secrets.add(secret)

    def mask(self, value: Any) -> Any:
        """A JSON value with each secret replaced."""
        if not self._secrets:
            return value
        if is_object(value):
            return {self.mask(key): self.mask(each) for key, each in value.items()}
        if is_array(value):
            return [self.mask(each) for each in value]
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, MASK)
        return value
