# Two targets: `api`, which has no torch, and `worker`.
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY app app
COPY worker worker
COPY migrations migrations
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels .

FROM python:3.11-slim AS base
RUN useradd --uid 10001 --create-home forgetd && install -d -o forgetd -g forgetd /data /cache /models
ENV FORGETD_DATA_DIR=/data FORGETD_MODEL_ROOTS=/models HF_HOME=/cache PYTHONUNBUFFERED=1
WORKDIR /home/forgetd

FROM base AS worker
# On a GPU, Triton compiles a launcher in C when it first runs.
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
COPY constraints.txt /opt/constraints.txt
# torch gets a layer of its own, so that a change to forgetd does not download it again.
RUN pip install --no-cache-dir --constraint /opt/constraints.txt torch
COPY --from=build /wheels /opt/wheels
RUN pip install --no-cache-dir --constraint /opt/constraints.txt "$(echo /opt/wheels/*.whl)[worker,s3]"
USER forgetd
CMD ["forgetd", "worker"]

FROM base AS api
COPY --from=build /wheels /opt/wheels
RUN pip install --no-cache-dir "$(echo /opt/wheels/*.whl)[s3]"
USER forgetd
EXPOSE 8000
CMD ["forgetd", "serve", "--host", "0.0.0.0", "--port", "8000"]
