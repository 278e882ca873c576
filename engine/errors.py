"""Errors whose message is written for the user."""


class GlosscastError(Exception):
    """Bad input or a missing requirement. The message names the cause."""

    code = "bad_request"


class UnknownGlossError(GlosscastError):
    code = "unknown_gloss"

    def __init__(self, message: str, suggestions: list[str]) -> None:
        super().__init__(f"{message} (try {', '.join(suggestions)})" if suggestions else message)
        self.suggestions = suggestions


class SetupError(GlosscastError):
    """Something that the machine lacks, which no other input would mend."""


class LimitError(GlosscastError):
    code = "limit"


class ForbiddenError(GlosscastError):
    code = "forbidden"


class UnavailableError(GlosscastError):
    """Worth trying again."""

    code = "unavailable"
