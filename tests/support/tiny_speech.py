"""Random-weight checkpoints of the speech models, in their published file layouts."""

from pathlib import Path

ECAPA_SIZES = {"channels": [32, 32, 32, 32, 96], "attention_channels": 16, "lin_neurons": 24}
HYPERPARAMS = """\
n_mels: 80
pretrained_path: speechbrain/spkrec-ecapa-voxceleb
out_n_neurons: 7205

compute_features: !new:speechbrain.lobes.features.Fbank
    n_mels: !ref <n_mels>

mean_var_norm: !new:speechbrain.processing.features.InputNormalization
    norm_type: sentence
    std_norm: False

embedding_model: !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
    input_size: !ref <n_mels>
    channels: {channels}
    kernel_sizes: [5, 3, 3, 3, 1]
    dilations: [1, 2, 3, 4, 1]
    attention_channels: {attention_channels}
    lin_neurons: {lin_neurons}

modules:
    compute_features: !ref <compute_features>
    mean_var_norm: !ref <mean_var_norm>
    embedding_model: !ref <embedding_model>

pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables:
        embedding_model: !ref <embedding_model>
"""


def paper_overrides(folder: Path) -> dict[str, object]:
    return {"asr.model": str(tiny_whisper(folder / "whisper")), "speaker.model": str(tiny_ecapa(folder / "ecapa"))}


def tiny_whisper(folder: Path) -> Path:
    """large-v3's vocabulary and features in Transformers' layout. Its short context keeps decoding quick."""
    import torch
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
    halves = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    config = WhisperConfig(
        vocab_size=51866, num_mel_bins=128, d_model=16, max_target_positions=24, init_std=0.3, **halves
    )
    torch.manual_seed(0)
    model = WhisperForConditionalGeneration(config)
    model.save_pretrained(folder)
    (folder / "generation_config.json").write_text('{"alignment_heads": [[1, 0]]}')
    return _marked(folder)


def tiny_ecapa(folder: Path, sizes=ECAPA_SIZES) -> Path:
    import torch

    # Through the back end, which clears away what importing SpeechBrain leaves in sys.modules.
    from operators.speaker.ecapa_backend import ECAPA_TDNN

    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    torch.save(ECAPA_TDNN(80, **sizes).state_dict(), folder / "embedding_model.ckpt")
    (folder / "hyperparams.yaml").write_text(HYPERPARAMS.format(**sizes))
    return _marked(folder)


def _marked(folder: Path) -> Path:
    (folder / "RANDOM_WEIGHTS").touch()
    return folder
