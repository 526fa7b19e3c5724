# From the repository's root: docker build -f cluster/Dockerfile -t omni-mmsi .
# One image serves the head, CPU nodes and GPU nodes: PyTorch's wheels bring CUDA, and the node brings the driver,
# which must be 580 or later for their CUDA 13.
FROM python:3.11-slim-bookworm

# libgl1, libglib2.0-0: OpenCV, which ultralytics imports.
# gcc, libc6-dev: Triton compiles Whisper's word-timing kernels at run time.
# wget: KubeRay's health probes. openssh-client, rsync: Ray's VM launcher.
# Debian keeps only a package's latest version, so a pin would break at the next security update.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev libgl1 libglib2.0-0 openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /app
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY jobs jobs
COPY operators operators
COPY mmsi mmsi
# No virtual environment: Ray's launchers use login shells, which reset PATH.
RUN pip install --no-cache-dir -c constraints.txt '.[cuda,mlflow,paper,serve]'

RUN useradd --create-home --uid 1000 mmsi \
    && install -d -o mmsi -g mmsi /models /home/mmsi/.ray
USER 1000:1000
WORKDIR /home/mmsi

ENV HOME=/home/mmsi \
    HF_HOME=/models/huggingface \
    MMSI_CACHE=/models/mmsi \
    HF_HUB_DISABLE_TELEMETRY=1 \
    RAY_USAGE_STATS_ENABLED=0 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PYTHONUNBUFFERED=1

CMD ["mmsi", "--help"]
