"""`python -m exporters.trt`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from engine.bundle import open_bundle
from engine.command_line import LexiconOption, SignerOption, new_app, run
from engine.errors import GlosscastError

app = new_app()


@app.command()
def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="Gets a folder for each bundle.")],
    signer: SignerOption = None,
    lexicon: LexiconOption = None,
    backend: Literal["tensorrt", "tensorrt-rtx", "torch-tensorrt"] | None = None,
) -> None:
    """Copy a signer and a lexicon, with fp16 TensorRT plans for their networks."""
    from exporters.plans import add_plans

    bundles = open_bundle("lexicon", lexicon), open_bundle("signer", signer)
    if bundles[0].name == bundles[1].name:
        raise GlosscastError(f"the lexicon and the signer are both named {bundles[0].name}")
    for bundle in bundles:
        add_plans(bundle, output / bundle.name, backend)
    print(
        f"python -m server --lexicon {output / bundles[0].name} --signer {output / bundles[1].name}"
    )


if __name__ == "__main__":
    run(app)
