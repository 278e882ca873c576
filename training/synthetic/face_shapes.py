"""MediaPipe's face weights as a character's own morph targets."""

from engine.pose import FACE_NAMES

# Mixes of the VALID library's shapes. In the first table, * stands for the side.
_SIDED = {
    "browDown*": {"*browDown_h": 1.2, "**browDown_h": 0.8},
    "browOuterUp*": {"**browUp_h": 1.5, "*browUp_h": 0.6},
    "cheekSquint*": {"*squint_h": 0.6},
    "eyeBlink*": {"*eyeClose_h": 1.0},
    "eyeSquint*": {"*lowLid_h": 0.5},
    "eyeWide*": {"*eyeOpen_h": 0.9},
    "jaw*": {"*jaw_h": 1.0},
    "mouth*": {"*lipSide_h": 1.0, "*jaw_h": 0.4},
    "mouthDimple*": {"*lipCorner_h": 0.4},
    "mouthFrown*": {"*mouthSad_h": 1.0},
    "mouthLowerDown*": {"*lipDown_h": 0.6},
    "mouthPress*": {"MPB_Up_h": 0.3, "MPB_Down_h": 0.3},
    "mouthSmile*": {"*smileClose_h": 0.6, "*smileOpen_h": 0.3},
    "mouthStretch*": {"*lipCorner_h": 0.5, "*lipDown_h": 0.2},
    "mouthUpperUp*": {"*lipUp_h": 0.35},
    "noseSneer*": {"*disgust_h": 0.8},
}
_MIXES = {
    "browInnerUp": {"RbrowUp_h": 1.0, "LbrowUp_h": 1.0, "Rsad_h": 0.3, "Lsad_h": 0.3},
    "cheekPuff": {"Rblow_h": 0.7, "Lblow_h": 0.7},
    "jawForward": {"JawFront_h": 1.0},
    "jawOpen": {"MouthOpen_h": 1.0, "AE_AA_h": 0.25, "RlipUp_h": 0.3, "LlipUp_h": 0.3},
    "mouthClose": {"MPB_Up_h": 0.6, "MPB_Down_h": 0.6},
    "mouthFunnel": {"UH_OO_h": 0.5, "SH_CH_h": 0.4},
    "mouthPucker": {"Kiss_h": 0.8},
    "mouthRollLower": {"FV_h": 0.6, "MPB_Down_h": 0.7},
    "mouthRollUpper": {"MPB_Up_h": 1.0},
    "mouthShrugLower": {"Chin_h": 0.8},
    "mouthShrugUpper": {"RlipUp_h": 0.1, "LlipUp_h": 0.1},
} | {
    name.replace("*", side): {shape.replace("*", side[0]): share for shape, share in mix.items()}
    for name, mix in _SIDED.items()
    for side in ("Left", "Right")
}


def shares(target: str) -> list[float]:
    """How much of a morph target each face weight uses. ARKit's names are MediaPipe's own."""
    # The lower teeth repeat the jaw's shapes under a prefix.
    target = target.rpartition(".")[2].removeprefix("t_")
    return [1.0 if name == target else _MIXES.get(name, {}).get(target, 0.0) for name in FACE_NAMES]
