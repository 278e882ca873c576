"""The JSON messages of a channel's websocket. docs/protocol.md explains them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

MOST_BYTES = 256 * 1024

Id = Annotated[str, Field(min_length=1, max_length=128)] | int


class Command(BaseModel):
    # A misspelt option must not be ignored.
    model_config = ConfigDict(extra="forbid", strict=True)


class GlossItem(Command):
    gloss: str
    markers: list[str] = []
    speed: float | None = None
    duration: float | None = None
    progress: list[float] | None = None
    pause: float = 0


class Sign(Command):
    type: Literal["sign"] = "sign"
    id: Id
    glosses: str | list[str | GlossItem]
    speed: float = 1
    interrupt: bool = False
    on_unknown: Literal["error", "spell", "skip"] = "error"
    left_handed: bool = False


class Cancel(Command):
    type: Literal["cancel"] = "cancel"
    id: Id


class Watch(Command):
    """Asks for a `Status` now and at each change, whoever sent the glosses."""

    type: Literal["watch"] = "watch"


class Planned(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    gloss: str
    how: Literal["sign", "spell", "skip"] = Field(alias="as")
    markers: list[str] | None = None


class Accepted(BaseModel):
    type: Literal["accepted"] = "accepted"
    id: Id
    plan: list[Planned]


class GlossEvent(BaseModel):
    type: Literal["gloss_start", "gloss_end"]
    id: Id
    index: int
    gloss: str
    time: float


class Ended(BaseModel):
    type: Literal["done", "cancelled"]
    id: Id


class Error(BaseModel):
    type: Literal["error"] = "error"
    id: Id | None = None
    code: str
    message: str
    suggestions: list[str] = []


class Status(BaseModel):
    type: Literal["status"] = "status"
    gloss: str
    degraded: bool


Reply = Accepted | GlossEvent | Ended | Error | Status
COMMANDS: TypeAdapter[Sign | Cancel | Watch] = TypeAdapter(
    Annotated[Sign | Cancel | Watch, Field(discriminator="type")]
)
REPLIES: TypeAdapter[Reply] = TypeAdapter(Annotated[Reply, Field(discriminator="type")])
