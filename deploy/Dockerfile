# From the repository's root:
#   docker build -f deploy/Dockerfile --target service -t pagebandit-service .
#   docker build -f deploy/Dockerfile --target trainer -t pagebandit-trainer .
FROM python:3.12-slim AS source
RUN pip install --no-cache-dir uv && uv venv /opt/pagebandit
ENV VIRTUAL_ENV=/opt/pagebandit UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml README.md LICENSE deploy/trainer-only.txt ./
COPY pagebandit pagebandit

FROM source AS service-packages
RUN uv pip install --excludes trainer-only.txt .

FROM source AS trainer-packages
RUN uv pip install ".[parquet]"

FROM python:3.12-slim AS base
RUN useradd --uid 10001 --create-home pagebandit && install -d -o pagebandit -m 700 /data
ENV PATH=/opt/pagebandit/bin:$PATH PAGEBANDIT_DATA_DIR=/data PAGEBANDIT_LOG_FORMAT=json
ENTRYPOINT ["pagebandit"]

FROM base AS trainer
# For `backup` and `restore`.
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-client \
    && rm -rf /var/lib/apt/lists/*
COPY --from=trainer-packages /opt/pagebandit /opt/pagebandit
USER 10001
CMD ["train"]

FROM base AS service
COPY --from=service-packages /opt/pagebandit /opt/pagebandit
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["serve", "--host", "0.0.0.0"]
