# From the repository's root:
#   docker build -f docker/Dockerfile -t rl-tuner .
#   docker run --rm -it --shm-size 1g -v rl-tuner:/studies rl-tuner run cartpole
FROM python:3.11-slim-bookworm

# g++ builds the kernels that compiled training runs on.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*

# A layer of its own, as it is by far the largest. On Linux this build runs on CPU and CUDA alike.
RUN pip install --no-cache-dir torch==2.13.0

COPY pyproject.toml README.md /src/
COPY search_spaces /src/search_spaces
COPY trainables /src/trainables
COPY tuner /src/tuner
RUN pip install --no-cache-dir /src \
    && useradd --create-home --uid 1000 tuner \
    && install -d -o tuner -g tuner /studies

USER tuner
WORKDIR /studies
ENTRYPOINT ["tuner"]
CMD ["--help"]
