# From the repository's root:
#   docker build -f deploy/Dockerfile -t shotscribe:cpu .
#   docker build -f deploy/Dockerfile -t shotscribe:cuda --build-arg TORCH_BACKEND=cu130 .
# PyTorch's CUDA wheels carry their own libraries, so both images share a base. The host supplies the driver,
# which for CUDA 13 must be version 580 or later.

FROM python:3.11-slim-bookworm AS build
ARG TORCH_BACKEND=cpu
RUN pip install --no-cache-dir "uv==0.9.*" && python -m venv --without-pip /opt/venv
ENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_TORCH_BACKEND=$TORCH_BACKEND
WORKDIR /build
COPY pyproject.toml constraints.txt ./
# Speech runs on CTranslate2, which needs CUDA 12's cuBLAS whichever CUDA PyTorch is built for.
RUN uv pip install --requirements pyproject.toml --extra postgres --constraints constraints.txt \
    && if [ "$TORCH_BACKEND" != cpu ]; then uv pip install --constraints constraints.txt nvidia-cublas-cu12; fi
COPY . .
RUN uv pip install --no-deps .

# The build fails if any model can't be fetched, the search encoder among them. A CUDA image gets the vlm preset too.
ENV HF_HOME=/opt/models
WORKDIR /trial
RUN shotscribe download --stages all \
    && if [ "$TORCH_BACKEND" != cpu ]; then shotscribe download --model vlm; fi \
    && chmod -R a+rX /opt/models

# The image runs offline, so try it that way.
ENV HF_HUB_OFFLINE=1
RUN shotscribe download --stages all \
    && shotscribe sample sample.mp4 \
    && shotscribe annotate sample.mp4 --stages all --device cpu

FROM python:3.11-slim-bookworm
RUN apt-get update && apt-get install --yes --no-install-recommends ffmpeg && rm -r /var/lib/apt/lists
RUN useradd --uid 10001 --create-home shotscribe && install -d -o shotscribe /data /scratch
COPY --from=build /opt/venv /opt/venv
COPY --from=build /opt/models /opt/models
ENV PATH=/opt/venv/bin:$PATH \
    HF_HOME=/opt/models \
    HF_HUB_OFFLINE=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility,video \
    SHOTSCRIBE_SCRATCH=/scratch \
    SHOTSCRIBE_METRICS_HOST=0.0.0.0 \
    SHOTSCRIBE_METRICS_PORT=9464
USER 10001
WORKDIR /data
EXPOSE 9464
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/healthz', timeout=5)"]
CMD ["celery", "--quiet", "-A", "worker", "worker"]
