"""The papers' generators by name, and what can be varied in them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from engine.errors import GlosscastError

Adversarial = Literal["vanilla", "least-squares", "hinge", "wgan-gp", "none"]
# What each row of Cui et al.'s Table I goes without. Without `features` the loss is on pixels.
ABLATIONS = ("sequence", "progress", "label", "roi-loss", "features", "roi-module")

_TINY, _DEEP = [2, 2, 6, 2], [2, 2, 18, 2]
SYNTHSL: dict[str, tuple[str, int, dict[str, Any]]] = {
    "swin-t": ("swin-generator", 96, {"depths": _TINY}),
    "swin-s": ("swin-generator", 96, {"depths": _DEEP}),
    "swin-b": ("swin-generator", 128, {"depths": _DEEP}),
    "swin-t-notp": ("swin-generator", 96, {"depths": _TINY, "variant": "notp"}),
    "swin-t-res": ("swin-generator", 96, {"depths": _TINY, "variant": "res"}),
    "unet": ("unet-generator", 64, {}),
    "resnet": ("resnet-generator", 64, {}),
}
MODELS = ("guided", "cui", *SYNTHSL)


@dataclass(frozen=True)
class Design:
    """Where a value is None, it is the paper's."""

    model: str = "guided"
    width: float = 1
    side: int | None = None
    batch: int | None = None
    rate: float | None = None
    adversarial: Adversarial = "vanilla"
    without: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise GlosscastError(f"there is no model {self.model}; choose from {', '.join(MODELS)}")
        changed = [f.name for f in fields(self)[1:] if getattr(self, f.name) != f.default]
        if self.model == "guided" and changed:
            raise GlosscastError(
                f"--{changed[0]} is for the papers' models; choose one with --model"
            )
        if self.model == "cui" and "adversarial" in changed:
            raise GlosscastError("cui has no discriminator")
        check_ablations(self.without, ABLATIONS if self.model == "cui" else ("features",))
        if self.pixels % 32 or not 64 <= self.pixels <= 1024:
            raise GlosscastError(
                f"the side is a multiple of 32 from 64 to 1024, unlike {self.side}"
            )

    @property
    def pixels(self) -> int:
        return self.side or (160 if self.model == "cui" else 256)

    def scaled(self, channels: int) -> int:
        """Swin's heads have 32 channels, and a narrow one has a single head."""
        step = 32 if self.model.startswith("swin") and self.width * channels > 32 else 4
        return max(round(self.width * channels / step), 1) * step

    def network(self, labels: int = 1) -> dict[str, Any]:
        """As a manifest describes it."""
        if self.model == "cui":
            options = {"labels": labels, "width": self.width, "ablations": list(self.without)}
            architecture, output = "cui-synthesiser", "picture next_memory"
        else:
            architecture, channels, options = SYNTHSL[self.model]
            options, output = options | {"channels": self.scaled(channels)}, "picture"
        return {
            "architecture": architecture,
            "options": {"side": self.pixels} | options,
            "output": output,
        }


def check_ablations(asked: Sequence[str], offered: Sequence[str]) -> None:
    if unknown := set(asked) - set(offered):
        raise GlosscastError(f"this model can go without {', '.join(offered)}; not {min(unknown)}")
