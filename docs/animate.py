"""Makes the README's animation."""

from pathlib import Path

from PIL import Image, ImageDraw

from engine.bundle import open_bundle
from engine.forecaster import Forecaster
from engine.generator import GuidedGenerator
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.performer import perform
from engine.picture.colour import BACKGROUND
from engine.pose import FPS
from engine.runtimes.onnx import OnnxRuntime

lexicon, runtime = Lexicon(open_bundle("lexicon")), OnnxRuntime()
generator = GuidedGenerator(open_bundle("signer"), runtime)
pictures = []
for moment in perform(
    Planner(lexicon).plan("HELLO MOMMY PLEASE"), Forecaster(lexicon.bundle, runtime)
):
    frame = Image.fromarray(generator.step(moment.pose[None], [moment.cue], [None])[0][0])
    picture = Image.new("RGB", frame.size, BACKGROUND)
    picture.paste(frame, mask=frame)
    ImageDraw.Draw(picture).text((20, 16), moment.cue.gloss or "", "white", font_size=32)
    pictures.append(picture)
pictures[0].save(
    Path(__file__).with_name("signing.webp"),
    append_images=pictures[1:],
    save_all=True,
    duration=round(1000 / FPS),
    quality=80,
    kmax=1,
)
