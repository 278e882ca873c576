"""Makes the README's animation."""

from pathlib import Path

from PIL import Image, ImageDraw

from engine.bundle import built_in, open_bundle
from engine.forecaster import Forecaster
from engine.generator import load_generator
from engine.lexicon import Lexicon
from engine.notation.planner import Planner
from engine.performer import perform
from engine.picture.background_names import USUAL_BACKGROUND
from engine.rates import FPS
from engine.runtimes.onnx import OnnxRuntime

STEP = 360  # pixels from one signer to the next
lexicon, runtime = Lexicon(open_bundle("lexicon")), OnnxRuntime()
generators = [load_generator(open_bundle("signer", name), runtime) for name in built_in("signer")]
plan, pictures = Planner(lexicon).plan("HELLO MOMMY PLEASE"), []
for moment in list(perform(plan, Forecaster(lexicon.bundle, runtime)))[::2]:
    picture = Image.new("RGB", (STEP * len(generators) + 60, 480), USUAL_BACKGROUND)
    for place, generator in enumerate(generators):
        frame = Image.fromarray(generator.step(moment.pose[None], [moment.cue], [None])[0][0])
        picture.paste(frame, (STEP * place - 80, 0), frame)
    ImageDraw.Draw(picture).text((20, 16), moment.cue.gloss or "", "white", font_size=32)
    pictures.append(picture)
pictures[0].save(
    Path(__file__).with_name("signing.webp"),
    append_images=pictures[1:],
    save_all=True,
    duration=round(2000 / FPS),
    quality=80,
    kmax=1,
)
