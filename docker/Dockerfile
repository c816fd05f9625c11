# From the repository's root:
#   docker build -f docker/Dockerfile -t rl-tuner .
#   docker run --rm -it --shm-size 1g -v rl-tuner:/studies rl-tuner run cartpole
# That image runs on a CPU, and on CUDA 13, which needs NVIDIA's driver 580 or later.
# `--build-arg DEVICE=cuda12` needs driver 525 or later, and `DEVICE=cpu` leaves CUDA out.
FROM python:3.11-slim-bookworm

# g++ builds the kernels that compiled training runs on. tini reaps Ray's orphans as PID 1.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ tini \
    && rm -rf /var/lib/apt/lists/*

# A layer of its own, as it is by far the largest. Pinned, because the same seed gives the same
# result only with the same PyTorch.
ARG DEVICE=cuda
ARG TORCH=torch==2.13.0
RUN case "$DEVICE" in \
        cuda) backend=cu130 ;; \
        cuda12) backend=cu126 ;; \
        cpu) backend=cpu ;; \
        *) echo "DEVICE is cuda, cuda12 or cpu, not $DEVICE" >&2; exit 2 ;; \
    esac \
    && if [ $backend = cu130 ]; then pip install --no-cache-dir "$TORCH"; else \
        pip install --no-cache-dir uv==0.13.15 \
        && uv pip install --system --no-cache --compile-bytecode --torch-backend $backend "$TORCH" \
        && pip uninstall --yes uv; \
    fi

COPY pyproject.toml README.md /src/
COPY search_spaces /src/search_spaces
COPY trainables /src/trainables
COPY tuner /src/tuner
COPY docker/node.py /opt/node.py
# Without ~/ray_bootstrap_config.yaml, Ray's dashboard asks cloud metadata addresses who hosts it.
RUN pip install --no-cache-dir /src \
    && chmod 644 /opt/node.py \
    && useradd --create-home --uid 1000 tuner \
    && echo '{}' > /home/tuner/ray_bootstrap_config.yaml \
    && install -d -o tuner -g tuner /studies

# `tuner` sets these for itself, but a node that `ray start` brings up needs them too.
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled: \
    RAY_CHDIR_TO_TRIAL_DIR=0 \
    AWS_EC2_METADATA_DISABLED=true

# The list of the folders that this user wrote must outlive the container.
ENV TUNER_HOME=/studies

USER 1000
WORKDIR /studies
ENTRYPOINT ["tini", "--", "tuner"]
CMD ["--help"]
