"""The JSON messages of the protocol. docs/protocol.md explains them."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

MOST_BYTES = 256 * 1024
MOST_POSES = 60  # in one message
VIDEO_HEADER = ">?I"  # whether it is a keyframe, and the frame's number; for `struct`
VIDEO_FPS = 30

Id = Annotated[str, Field(min_length=1, max_length=128)] | int
Item = TypeVar("Item")
# Listing every fault of a long list would hold up the server.
Items = Annotated[list[Item], Field(fail_fast=True)]
OnUnknown = Literal["error", "spell", "skip"]


class Strict(BaseModel):
    # A misspelt option must not be ignored.
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class GlossItem(Strict):
    gloss: str
    markers: Items[str] = []
    speed: float | None = None
    duration: float | None = None
    progress: Items[float] | None = None
    pause: float = 0


Glosses = str | Items[str | GlossItem]


class Phrase(Strict):
    glosses: Glosses
    speed: float = 1
    on_unknown: OnUnknown = "error"
    left_handed: bool = False


class Sign(Phrase):
    """Queues glosses. It ends in exactly one of done, cancelled and error."""

    type: Literal["sign"] = "sign"
    id: Id
    interrupt: bool = False
    urgent: bool = False
    catch_up: bool = False


class Poses(Strict):
    """Queues poses, one a frame. It ends as a `Sign` does."""

    type: Literal["poses"] = "poses"
    id: Id
    poses: Annotated[Items[Items[float]], Field(max_length=MOST_POSES)]
    interrupt: bool = False


class Cancel(Strict):
    type: Literal["cancel"] = "cancel"
    id: Id


class Watch(Strict):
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
    queue: int = Field(description="The requests ahead of this one")
    delay: float = Field(description="About how many seconds until it starts")


class GlossEvent(BaseModel):
    type: Literal["gloss_start", "gloss_end"]
    id: Id
    index: int
    gloss: str
    time: float = Field(description="Seconds on the video's clock")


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
    gloss: str = ""
    number: int = Field(0, description="Changes with each gloss, even one that is repeated")
    time: float = Field(0, description="Of the first frame that this holds for")
    queue: int = Field(0, description="The requests that have not ended")
    delay: int = Field(0, description="About how many seconds they will take")
    degraded: bool = False
    lexicon: str
    signer: str
    background: str


class Render(Phrase):
    """The body of POST /v1/render."""

    format: Literal["mp4", "gif", "vtt"] = "mp4"
    lexicon: str = ""
    signer: str = ""
    background: str = ""


class TokenRequest(Strict):
    """The body of POST /v1/tokens."""

    channel: str = "main"
    seconds: Annotated[int, Field(ge=1, le=30 * 24 * 3600)] = 3600


Command = Annotated[Sign | Poses | Cancel | Watch, Field(discriminator="type")]
Reply = Annotated[Accepted | GlossEvent | Ended | Error | Status, Field(discriminator="type")]
COMMANDS: TypeAdapter[Command] = TypeAdapter(Command)
REPLIES: TypeAdapter[Reply] = TypeAdapter(Reply)


def explain(error: ValidationError) -> str:
    problem = error.errors()[-1]
    # The rest of the location names the types that were tried.
    noise = {"sign", "cancel", "watch", "GlossItem", "str", "int", "constrained-str"}
    parts = [part for part in map(str, problem["loc"]) if "[" not in part and part not in noise]
    return f"{'.'.join(dict.fromkeys(parts)) or 'message'}: {problem['msg']}"


def json_schema() -> dict[str, Any]:
    """Any message fits the whole; `$defs` has Command and Reply for one direction."""
    sides, schema = TypeAdapter.json_schemas(
        [("Command", "validation", COMMANDS), ("Reply", "serialization", REPLIES)]
    )
    for definition in schema["$defs"].values():
        # Python fills it in, and the wire must carry it.
        if "type" in definition["properties"]:
            definition["required"] = sorted({"type", *definition.get("required", ())})
    schema["$defs"] |= {name: side for (name, _), side in sides.items()}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Glosscast channel messages",
        "anyOf": [{"$ref": f"#/$defs/{name}"} for name, _ in sides],
    } | schema
