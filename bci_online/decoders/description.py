"""A model in words."""

from bci_online.decoders.model import Model

METHODS = {  # how a methods paragraph names each decoder
    "windowed-sp-mdm": "windowed SP-MDM, a weighted sum over bands and windows of 0.5 s of the "
    "log-Euclidean distances to the source people's class means",
    "csp-lda": "common spatial patterns with shrinkage LDA",
    "sp-mdm": "the minimum mean Riemannian distance to the source people's class means (SP-MDM)",
    "mdm": "the minimum Riemannian distance to the class means (MDM)",
    "tangent": "logistic regression in the tangent space",
    "spd-mani-net": "SPD-Mani-Net (Peng et al., 2023)",
    "spd-mani-net-reg": "SPD-Mani-Net with inter-subject regularisation (Peng et al., 2023)",
    "none": "a ridge classifier in the tangent space",
}


def described(model: Model) -> list[tuple[str, str]]:
    """Say what the model was trained on and what it needs."""
    (low, high), (start, end) = model.features.bands[0], model.features.window
    source, target = model.source, model.target
    trained_on, calibration = "nobody", "none yet"
    if source is not None:
        n_people, n_files = len(source.counts), len(model.origin.get("files", ()))
        trained_on = (
            f"{n_people} {'person' if n_people == 1 else 'people'}, "
            f"{source.pick(source.counts).sum():.0f} trials, {n_files} file{'s' * (n_files != 1)}"
        )
    if target is not None:
        calibration = f"{len(target.trials)} {model.calibration} trials"
    needs = "all" if source and not source.any_cap else "any two or more"
    rows = [
        ("Decoder", model.decoder),
        ("Classes", ", ".join(model.classes)),
        (
            "Also knows",
            ", ".join(n for n in (source.classes if source else ()) if n not in model.classes),
        ),
        ("Channels", ", ".join(model.channels)),
        ("Needs", f"{needs} of these channels, at a rate above {2 * high:g} Hz"),
        ("Band", f"{low:g}-{high:g} Hz, causal Butterworth of order {model.features.order}"),
        ("Epoch", f"{start:g}-{end:g} s after the cue"),
        ("Trained on", trained_on),
        ("People", ", ".join(model.origin.get("people", ()))),
        ("Credit", model.origin.get("credit", "")),
        ("Calibration", calibration),
        ("Learnt from", f"{model.learnt.n_trials} labeled trials" if model.learnt else ""),
        ("Rest", "known, for self-paced use" if model.rest else ""),
        ("Participant", model.participant),
    ]
    return [(name, text) for name, text in rows if text]
