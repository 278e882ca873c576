"""The engine's errors, as the protocol gives them."""

from clients.messages import Error, Id
from engine.errors import GlosscastError, UnknownGlossError


def error_reply(error: GlosscastError, request_id: Id | None = None) -> Error:
    suggestions = error.suggestions if isinstance(error, UnknownGlossError) else []
    return Error(id=request_id, code=error.code, message=str(error), suggestions=suggestions)
