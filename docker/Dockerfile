# The image of every step, and of the chart's MLflow server. Build it with `mindx image build`.
FROM python:3.11.14-slim-bookworm AS base
ENV PATH=/opt/venv/bin:/usr/local/bin:/usr/bin:/bin

FROM base AS dependencies
# cpu or cuda. PyPI's torch is the CUDA build, and brings the CUDA libraries with it.
ARG VARIANT=cpu
ENV PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/venv
COPY docker/requirements.txt /build/
RUN if [ "$VARIANT" = cpu ]; then \
      pip install --no-deps --index-url https://download.pytorch.org/whl/cpu \
        --constraint /build/requirements.txt torch; \
    fi
RUN pip install --requirement /build/requirements.txt
COPY docker/extra.txt /build/
RUN pip install --requirement /build/requirements.txt --requirement /build/extra.txt

FROM base
COPY --from=dependencies /opt/venv /opt/venv
COPY components/mindx /opt/venv/lib/python3.11/site-packages/mindx
RUN chmod -R a+rX /opt/venv/lib/python3.11/site-packages/mindx \
    && python -m compileall -q /opt/venv/lib/python3.11/site-packages/mindx
# Only /tmp need be writable, and any user id works.
ENV HOME=/tmp USER=mindx PYTHONUNBUFFERED=1 MLFLOW_DISABLE_TELEMETRY=true
# Keeps glibc from handing back, and faulting in again, the memory of every batch.
ENV MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=536870912
# Where clusters mount the NVIDIA driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
WORKDIR /tmp
CMD ["python", "-m", "mindx.steps", "--help"]
