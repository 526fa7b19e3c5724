# The models of Omni-MMSI-R. Needs the `paper` extra, and a GPU in practice.
asr:
  backend: openai-whisper
  model: openai/whisper-large-v3
speaker:
  model: speechbrain/spkrec-ecapa-voxceleb
people:
  detector: Ultralytics/YOLOv8/yolov8l.pt
  appearance: kaiyangzhou/osnet/osnet_x1_0_msmt17_combineall_256x128_amsgrad_ep150_stp60_lr0.0015_b64_fb10_softmax_labelsmooth_flip_jitter.pth
  frame_size: 1280
reasoning:
  model: Qwen/Qwen2.5-Omni-7B
  depth: 2-step
  prior_weight: 0
  # LLaMA-Factory's defaults: 2 frames a second, at most 128, of about 256 x 256 pixels.
  fps: 2
  max_frames: 128
  frame_size: 336
temporal:
  frames: 96
  captioner: null  # Qwen describes the frames too.
