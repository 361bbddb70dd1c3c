FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates nodejs python3-venv \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv /opt/python \
    && /opt/python/bin/pip install --no-cache-dir pandas==3.1.2 matplotlib==3.11.2 openpyxl==3.1.5 python-calamine==0.11.0
ENV PATH=/opt/python/bin:/usr/bin:/bin
